"""From addresses to running sources: streams, devices, GStreamer pipelines and recordings."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat

from wa_rectify.io import address
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.gst_camera import pipeline_captures
from wa_rectify.io.sources.network_camera import device_captures, device_options, network_captures
from wa_rectify.io.sources.readers import Reader
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import DecoderOptions
from wa_rectify.runtime.runtime import Runtime

_STILL_RATE_HZ = 10


def open_sources(runtime: Runtime, addresses: Mapping[str, str], options: DecoderOptions) -> list[Source]:
    """A source for each camera name, in order. The recordings among them play in step, in a loop."""
    addresses = {name: address.expand_variables(text) for name, text in addresses.items()}
    recorded = {name: text for name, text in addresses.items() if not address.is_live(text)}
    sources = play(runtime, Recordings(list(recorded.values())), list(recorded)) if recorded else []
    for name, text in addresses.items():
        if name not in recorded:
            connect = partial(_one_camera, _connector(text, options))
            sources += Reader(runtime, address.redact(text), [name], connect).sources
    return sorted(sources, key=lambda source: list(addresses).index(source.name))


def play(runtime: Runtime, recordings: Recordings, names: Sequence[str], once: bool = False) -> list[Source]:
    """In real time, or slower if need be: no frame is skipped."""
    files = " and ".join(map(str, recordings.files))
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
    for frames in recordings.frames() if recordings.videos else repeat(recordings.first()):
        due_s = max(due_s + period_s, time.monotonic())
        time.sleep(max(0, due_s - time.monotonic()))
        now_ns = time.time_ns()
        captures = [Capture.of(frame, now_ns) for frame in frames]
        for capture, aspect in zip(captures, recordings.pixel_aspects, strict=True):
            capture.pixel_aspect = aspect
        yield captures
