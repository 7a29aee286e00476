import gc
from collections import deque
from contextlib import closing, suppress
from fractions import Fraction
from functools import partial
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest

from support.live import until
from support.rtsp_camera import RtspCamera
from wa_rectify.io.address import CAMERA_SCHEMES, Url
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.sources import collector, packets
from wa_rectify.io.sources.demuxer import decode_captures
from wa_rectify.io.sources.network_camera import network_captures
from wa_rectify.io.sources.packets import Backlog, ReceivedPacket
from wa_rectify.io.sources.readers import Reader
from wa_rectify.options.video import DecoderOptions, TimingOptions
from wa_rectify.runtime.runtime import Runtime

PERIOD_NS = 40_000_000
GREY = [np.full((48, 64, 3), 90, np.uint8)] * 50


def received(number, is_key):
    return ReceivedPacket(SimpleNamespace(is_keyframe=is_key, number=number), number * PERIOD_NS)


def first_frame(camera, said):
    with closing(camera), closing(Runtime(said.append)) as runtime:
        captures = partial(network_captures, Url.parse(camera.url, CAMERA_SCHEMES), DecoderOptions())
        sources = Reader(runtime, "the gate", ["gate"], lambda: zip(captures())).sources
        return collector.FrameCollector(runtime, sources, TimingOptions()).first()[0]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(collector, "_WAIT_FOR_FRAMES_S", 1.0)
    monkeypatch.setattr(packets, "_USUAL_WAIT_S", 0.1)


@pytest.mark.parametrize("delay", [{"lead": 35}, {"silent_s": 1.4}])
def test_a_camera_that_waits_for_a_key_frame_says_so_and_is_waited_for(impatient, monkeypatch, delay):
    # The open must end before a server's silence can be told from a dead link.
    monkeypatch.setattr("wa_rectify.io.sources.network_camera.PATIENCE_S", 0.4)
    said = []
    assert np.abs(first_frame(RtspCamera(GREY, **delay), said) - GREY[0].astype(int)).max() <= 2
    assert {(status.level, "waiting for a key frame" in status.message) for status in said} == {
        ("warn", True)
    }


def test_a_key_frame_that_never_comes_is_named(impatient, monkeypatch):
    monkeypatch.setattr(collector, "KEY_FRAME_PATIENCE_S", 0)
    with pytest.raises(collector.NoFramesError, match=r"is connected.*key frame interval"):
        first_frame(RtspCamera(GREY, lead=500), [])


@pytest.mark.parametrize(("frames", "taken"), [("Kpp", 0), ("ppKppppppKp", 9), ("K" + "p" * 99, 0)])
def test_a_late_decoder_skips_to_the_newest_key_frame(frames, taken):
    backlog = Backlog()
    for number, kind in enumerate(frames):
        backlog.add(received(number, kind == "K"))
    assert backlog.take(len(frames) * PERIOD_NS).packet.number == taken


@pytest.mark.parametrize(("decoding_ns", "cause"), [(PERIOD_NS // 2, None), (2 * PERIOD_NS, "lag")])
def test_after_a_stall_only_a_decoder_that_cannot_catch_up_waits_for_a_key_frame(decoding_ns, cause):
    backlog, sent, taken = Backlog(), 0, []
    for now_ns in range(5 * 10**9, 15 * 10**9, decoding_ns):
        while sent * PERIOD_NS <= now_ns:
            backlog.add(received(sent, sent == 0))
            sent += 1
        taken += [own.packet.number for own in [backlog.take(now_ns)] if own]
    assert backlog.wait_cause == cause and not backlog.packets
    assert taken == list(range(13 if cause else sent))


@pytest.mark.parametrize("taken", [1, None])
def test_a_connection_that_ends_frees_its_decoder_at_once(tmp_path, taken):
    write_video(tmp_path / "camera.mp4", GREY[:5], Fraction(25))
    gc.disable()
    try:
        captures = decode_captures(av.open(path := str(tmp_path / "camera.mp4")), "the gate", "ffmpeg")
        next(captures)
        assert has_decoder(path)
        with suppress(EOFError):
            deque(islice(captures, taken), 0)
        del captures
        until(lambda: not has_decoder(path), 10)
    finally:
        gc.enable()


def has_decoder(path):
    """Earlier tests may still be letting go of theirs."""
    streams = [thing for thing in gc.get_objects() if type(thing) is av.VideoStream]
    return any(stream.container.name == path for stream in streams)
