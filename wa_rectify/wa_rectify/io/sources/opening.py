"""From addresses to running sources: streams, devices, GStreamer pipelines and recordings."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat

import av

from wa_rectify.errors import InputError
from wa_rectify.io import address
from wa_rectify.io.address_words import TOPIC_PREFIX
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.cut_source import CutSource
from wa_rectify.io.sources.gst_camera import pipeline_captures
from wa_rectify.io.sources.network_camera import device_captures, device_options, network_captures
from wa_rectify.io.sources.readers import Reader
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import DecoderOptions
from wa_rectify.runtime.runtime import Runtime

_STILL_RATE_HZ = 10


def open_sources(
    runtime: Runtime,
    addresses: Mapping[str, CameraAddress],
    options: DecoderOptions,
    open_recordings: Callable[[list[CameraAddress]], Recordings] = Recordings,
    open_topic: Callable[[str, str], Source] | None = None,
) -> list[Source]:
    """A source for each camera name, in order. The recordings among them play in step, in a loop.

    Cameras at one location share one connection and one decoder.
    """
    recorded = {name: own for name, own in addresses.items() if own.is_recording}
    sources = [*play(runtime, open_recordings(list(recorded.values())), list(recorded))] if recorded else []
    for location in dict.fromkeys(own.location for own in addresses.values() if not own.is_recording):
        cutouts = {name: own.cutout for name, own in addresses.items() if own.location == location}
        if not location.startswith(TOPIC_PREFIX):
            connect = partial(_one_camera, _connector(location, options))
            (whole,) = Reader(runtime, address.redact(location), [" and ".join(cutouts)], connect).sources
        elif open_topic:
            whole = open_topic(next(iter(cutouts)), location.removeprefix(TOPIC_PREFIX))
        else:
            raise InputError(f"Only a node can read {location}. Use a launch file, or record a bag.")
        is_whole = len(cutouts) == 1 and not any(cutouts.values())
        sources += [whole] if is_whole else [CutSource(name, whole, own) for name, own in cutouts.items()]
    return sorted(sources, key=lambda source: list(addresses).index(source.name))


def play(runtime: Runtime, recordings: Recordings, names: Sequence[str], once: bool = False) -> list[Source]:
    """In real time, or slower if need be: no frame is skipped."""
    recordings.require_rate()
    files = " and ".join(dict.fromkeys(map(str, recordings.files)))
    sources = Reader(runtime, files, names, partial(_paced, recordings), can_pause=True, once=once).sources
    for source, lens in zip(sources, recordings.lenses, strict=True):
        source.known_lens = lens
    return sources


def _connector(text: str, options: DecoderOptions) -> Callable[[], Iterator[Capture]]:
    if address.is_pipeline(text):
        return partial(pipeline_captures, text)
    if address.is_url(text):
        return partial(network_captures, address.Url.parse(text, address.CAMERA_SCHEMES), options)
    return partial(device_captures, *device_options(text), options.decoder)


def _one_camera(connect: Callable[[], Iterator[Capture]]) -> Iterator[list[Capture]]:
    return ([capture] for capture in connect())


def _paced(recordings: Recordings) -> Iterator[list[Capture]]:
    period_s = 1 / float(recordings.rate if recordings.videos else _STILL_RATE_HZ)
    due_s = time.monotonic()
    sounds = [_in_slices(recordings.sound(camera), period_s) for camera in range(len(recordings.files))]
    for frames in recordings.frames() if recordings.videos else repeat(recordings.first()):
        due_s = max(due_s + period_s, time.monotonic())
        time.sleep(max(0, due_s - time.monotonic()))
        now_ns = time.time_ns()
        captures = [Capture.of(frame, now_ns) for frame in frames]
        for capture, aspect, sound in zip(captures, recordings.pixel_aspects, sounds, strict=True):
            capture.pixel_aspect, capture.sound = aspect, next(sound, ())
        yield captures


def _in_slices(sound: Iterator[av.AudioFrame], period_s: float) -> Iterator[Sequence[av.AudioFrame]]:
    """For each picture, the sound since the one before."""
    pictures = 0
    heard: list[av.AudioFrame] = []
    for frame in sound:
        while (frame.time or 0) + frame.samples / frame.sample_rate > pictures * period_s:
            yield heard
            pictures, heard = pictures + 1, []
        heard.append(frame)
    yield heard
