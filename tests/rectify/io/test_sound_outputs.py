"""Sound in files and streams. The camera flashes and beeps at the same moments."""

import threading
import time
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import count

import av
import numpy as np
import pytest

from rectify.io.test_sphere_tags import WHOLE, canvas, mapping_of
from support.live import until
from wa_rectify import InputError
from wa_rectify.io.codecs.encoders import open_encoder
from wa_rectify.io.codecs.muxer import Sound
from wa_rectify.io.files.sound import SOUND_RATE_HZ, as_audio_frames
from wa_rectify.io.files.video_writer import VIDEO_SUFFIXES, write_planes
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.io.sinks.microphone import Cameras, Heard, Microphone
from wa_rectify.io.sinks.network_sink import NetworkSink
from wa_rectify.io.sinks.output_process import Delivery, OutputWriter
from wa_rectify.io.sinks.outputs import LiveOutputs
from wa_rectify.io.sinks.pacer import Pacer
from wa_rectify.io.sinks.sound_pacer import SoundPacer
from wa_rectify.io.sinks.video_file import record_video
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import EncoderOptions, OutputOptions, SoundOptions
from wa_rectify.runtime.runtime import Runtime
from wa_rectify.runtime.threads import start_thread

RATE_HZ, PERIOD_S = 25, 0.4


def flash(index):
    return np.full((32, 64, 3), 255 * (index % 10 == 5), np.uint8)


def beeps(start, end, rate_hz=SOUND_RATE_HZ):
    times_s = np.arange(start, end) / rate_hz
    return (0.5 * np.sin(6000 * times_s) * ((times_s - 0.2) % PERIOD_S < 0.04)).astype(np.float32)


def onsets(times_s, is_on):
    on_s = np.asarray(times_s)[is_on]
    return on_s[np.diff(on_s, prepend=-1) > 0.1]


def played(container, seconds=np.inf):
    """The times of the flashes and of the beeps, and of every sample."""
    flashes_s, times_s, samples = [], [], []
    for frame in container.decode():
        if isinstance(frame, av.VideoFrame):
            flashes_s += [frame.time] * bool(frame.to_ndarray(format="gray").mean() > 128)
        else:
            times_s.append(frame.time + np.arange(frame.samples) / frame.sample_rate)
            samples.append(frame.to_ndarray()[0])
            if times_s[-1][0] - times_s[0][0] > seconds:
                break
    times_s = np.concatenate(times_s)
    return onsets(flashes_s, slice(None)), onsets(times_s, np.abs(np.concatenate(samples)) > 0.3), times_s


def assert_in_step(flashes_s, beeps_s):
    assert len(flashes_s) >= 2 and len(beeps_s) >= 2
    assert np.median(np.abs(flashes_s[:, None] - beeps_s).min(axis=1)) < 0.08


@contextmanager
def filming(has_sound=True, delay_frames=0):
    """A camera with a telephone's sound, and a picture that shows it `delay_frames` later."""
    camera, picture, done = Source("left", "left"), Source("view", "view"), threading.Event()

    def film():
        start_s, captures = time.monotonic(), []
        for index in count(1):
            if done.wait(start_s + index / RATE_HZ - time.monotonic()):
                return
            captures.append(Capture.of(flash(index)))
            frame = av.AudioFrame.from_ndarray(
                beeps(320 * index - 320, 320 * index, 8000)[None], "flt", "mono"
            )
            frame.sample_rate, captures[-1].sound = 8000, [frame] * has_sound
            camera.deliver(captures[-1])
            if index > delay_frames:
                picture.deliver(captures[-1 - delay_frames])

    with closing(Runtime(lambda status: None)) as runtime:
        runtime.on_stop(done.set)
        start_thread("camera", film)
        yield runtime, picture, Cameras([camera])


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
@pytest.mark.parametrize(("sound_s", "expected_s"), [(9, [0.2, 0.6, 1.0]), (0.7, [0.2, 0.6])])
def test_a_files_sound_is_in_step_and_as_long_as_its_video(tmp_path, suffix, sound_s, expected_s):
    starts = range(0, round(sound_s * SOUND_RATE_HZ), 700)
    sound = as_audio_frames(np.stack([beeps(start, start + 700)] * 2) for start in starts)
    path, frames = tmp_path / f"out{suffix}", enumerate(to_planes(flash(index)) for index in range(30))
    write_planes(path, frames, Fraction(RATE_HZ), sound=sound)
    with av.open(str(path)) as container:
        flashes_s, beeps_s, times_s = played(container)
    assert flashes_s == pytest.approx([0.2, 0.6, 1.0], abs=0.002)
    assert beeps_s == pytest.approx(expected_s, abs=0.002)
    assert times_s[-1] == pytest.approx(1.2, abs=0.025)


def paced(seconds, clock=1.0, burst_s=0.128, is_lost=lambda time_s: False, first_delay_s=0):
    """The track, when each sample's value is the time at which it was heard, plus 1."""
    pacer, sent, track, jitter = SoundPacer(RATE_HZ), 0, [], np.random.default_rng(0)
    for slot in range(seconds * RATE_HZ):
        now_s = slot / RATE_HZ
        pacer.note_picture(slot, now_s + jitter.uniform(0, 0.01) - first_delay_s * (slot < 5))
        ready = round(now_s // burst_s * burst_s * clock * SOUND_RATE_HZ)
        samples, sent = 1 + np.arange(sent, ready) / clock / SOUND_RATE_HZ, ready
        heard = [Heard(now_s, np.stack([samples] * 2))] if samples.size and not is_lost(now_s) else []
        sound = pacer.take(slot, heard)
        assert sound.start == sum(map(len, track))
        track.append(sound.samples[0])
    track = np.concatenate(track)
    assert len(track) / SOUND_RATE_HZ == pytest.approx(seconds, abs=burst_s + 0.1)
    return track, np.abs(track - 1 - np.arange(len(track)) / SOUND_RATE_HZ)[track > 0]


@pytest.mark.parametrize("burst_s", [0.02, 0.128, 1.0])
def test_sound_that_comes_in_bursts_plays_with_no_gap(burst_s):
    track, errors_s = paced(8, burst_s=burst_s)
    assert errors_s.max() < 0.045
    assert np.allclose(np.diff(track[2 * SOUND_RATE_HZ :]) * SOUND_RATE_HZ, 1)


@pytest.mark.parametrize("clock", [0.99, 1.01])
def test_sound_that_drifts_is_padded_or_trimmed(clock):
    track, errors_s = paced(20, clock)
    assert errors_s.max() < 0.06 and np.mean(track > 0) > 0.97


def test_a_slow_start_does_not_leave_the_sound_behind():
    track, errors_s = paced(3, burst_s=0.02, first_delay_s=1.5)
    assert errors_s.max() < 0.045 and track[SOUND_RATE_HZ:].all()


def test_sound_that_stops_is_silence_and_comes_back_in_step():
    track, errors_s = paced(6, is_lost=lambda time_s: 2 < time_s < 4)
    assert errors_s.max() < 0.045
    assert not track[2 * SOUND_RATE_HZ + 2000 : 4 * SOUND_RATE_HZ].any() and track[-SOUND_RATE_HZ:].all()


@pytest.mark.parametrize(("choice", "levels"), [("auto", [0.1]), ("c", [0.2]), ("a", []), ("none", [])])
def test_one_camera_is_heard(choice, levels):
    cameras = Cameras([Source(name, name) for name in "abc"], [0, -0.5, 0])
    microphone = Microphone(Runtime(lambda status: None).health, cameras, SoundOptions(sound=choice))
    for index, source in enumerate(cameras.sources):
        capture = Capture.of(flash(0))
        capture.sound = list(as_audio_frames([np.full((2, 99), index / 10, np.float32)] * bool(index)))
        source.deliver(capture)
    heard = microphone.take()
    assert [piece.samples.mean() for piece in heard] == pytest.approx(levels)
    assert microphone.has_sound == (choice != "none")
    if choice == "auto":
        assert time.monotonic() - heard[0].end_s == pytest.approx(0.5, abs=0.2)


def test_an_unknown_camera_is_named():
    with pytest.raises(InputError, match=r"called lft\. Set sound to left, right, auto or none"):
        SoundOptions(sound="lft").sound_cameras(["left", "right"])


def test_a_live_file_is_a_sphere_before_it_is_closed_and_has_sound_only_if_a_camera_has(tmp_path):
    paths, options = (
        [tmp_path / f"out{suffix}" for suffix in VIDEO_SUFFIXES],
        EncoderOptions(stream_rate_hz=25),
    )
    view = canvas(WHOLE, size="64x32")
    with filming(delay_frames=4) as (runtime, picture, cameras):
        writers = [record_video(runtime, picture, path, options, cameras, lambda: view) for path in paths]
        writers.append(record_video(runtime, picture, tmp_path / "mute.mp4", options))
        time.sleep(1.7)
        assert [mapping_of(path) for path in paths] == [[0] * 7] * 3
    assert all(writer.result() > 25 for writer in writers)
    for path in paths:
        with av.open(str(path)) as container:
            assert "creation_time" in container.metadata and mapping_of(path)
            assert_in_step(*played(container)[:2])
    with av.open(str(tmp_path / "mute.mp4")) as container:
        assert not container.streams.audio


def watch(url):
    with suppress(av.FFmpegError):
        return av.open(url, container_options={"analyzeduration": "1", "fpsprobesize": "0"}, timeout=9)


def test_a_stream_and_its_recording_carry_the_sound(server, tmp_path):
    url, folder = server.url("rtmp", "live/a"), tmp_path / "segments"
    options = OutputOptions(
        stream=url, record=str(folder), segment_s=1, stream_rate_hz=RATE_HZ, keyframe_s=0.2
    )
    with filming() as (runtime, picture, cameras):
        LiveOutputs(runtime, picture, options, cameras=cameras)
        with until(lambda: watch(url)) as viewer:
            assert_in_step(*played(viewer, 1.3)[:2])
        until(lambda: list(folder.glob("000003*")))
    with av.open(str(sorted(folder.glob("*.ts"))[1])) as segment:
        start_s = float(segment.streams.video[0].start_time * segment.streams.video[0].time_base)
        flashes_s, beeps_s, times_s = played(segment)
    assert_in_step(flashes_s, beeps_s)
    # What came too late for the first segment begins the second.
    assert times_s[0] < start_s


class FileSink(NetworkSink):
    """A file shows exactly what has been sent so far."""

    def __init__(self, path):
        super().__init__(None)
        self.path = path

    @contextmanager
    def open(self):
        with av.open(str(self.path), "w", "flv", container_options={"flush_packets": "1"}) as container:
            yield container


def test_a_stream_with_no_sound_has_a_silent_track_that_holds_no_picture_back(tmp_path):
    sink, pacer = FileSink(tmp_path / "sent.flv"), Pacer(120, always_has_sound=True)
    pacer.offer(to_planes(flash(0)))
    encoder = open_encoder(encoding := EncoderOptions(stream_rate_hz=120).encoding_for(64, 32))
    with closing(OutputWriter(sink)) as writer:
        for sent, (slot, planes, sound) in zip(range(1, 9), pacer.slots(lambda: True), strict=False):
            writer.write(Delivery(encoding, encoder.encode(planes, slot), sound))
            with av.open(str(sink.path)) as container:
                frames = list(container.decode())
                assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
            assert sum(isinstance(frame, av.VideoFrame) for frame in frames) == sent
    assert not any(frame.to_ndarray().any() for frame in frames if isinstance(frame, av.AudioFrame))


def test_an_hour_with_no_video_ends_the_output_and_keeps_no_sound(tmp_path):
    encoding, sink = EncoderOptions().encoding_for(64, 32), FileSink(tmp_path / "sent.flv")
    frames, samples = open_encoder(encoding).encode(to_planes(flash(0)), 0), np.zeros((2, 4800), np.float32)
    with closing(OutputWriter(sink)) as writer:
        writer.write(Delivery(encoding, frames, Sound(0, samples)))
        writer.write(Delivery(encoding, [], Sound(3600 * SOUND_RATE_HZ, samples)))
    with av.open(str(sink.path)) as container:
        assert max(frame.time for frame in container.decode(audio=0)) == pytest.approx(0.1, abs=0.05)
