"""Live pictures into one video file, which plays however the run ends."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime, timezone
from fractions import Fraction
from functools import partial
from itertools import chain, count
from pathlib import Path

import av

from wa_rectify.errors import InputError
from wa_rectify.io.files.sound import WAIT_FOR_SOUND_S
from wa_rectify.io.files.tags import Tags
from wa_rectify.io.files.video_writer import Footage, encode_into, x264_options
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.io.sinks.microphone import NO_CAMERAS, Cameras, Microphone, filmed_s
from wa_rectify.io.sinks.pacer import Pacer
from wa_rectify.io.sinks.segments import syncing
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import EncoderOptions
from wa_rectify.runtime.runtime import Runtime
from wa_rectify.runtime.threads import executor
from wa_rectify.views.canvas import Canvas

# Each half second is a whole fragment or cluster, so no index is needed at the end.
_FRAGMENTED_MP4 = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "500000"}
_MATROSKA = {"cluster_time_limit": "500"}


def record_video(
    runtime: Runtime,
    picture: Source,
    path: Path,
    options: EncoderOptions,
    cameras: Cameras = NO_CAMERAS,
    canvas: Callable[[], Canvas | None] = lambda: None,
) -> Future[int]:
    """Until the runtime stops, which a failure here also makes it do. The result is the count of frames.

    `canvas` is asked once, at the first picture.
    """
    pacer = Pacer(options.stream_rate_hz, Microphone(runtime.health, cameras, options))
    picture.listen(lambda capture: pacer.offer(to_planes(capture.frame()), filmed_s(capture)))
    slots = pacer.slots(lambda: not runtime.stopping.is_set())
    writer = executor("video file", 1)
    writing = writer.submit(_write, path, slots, options, canvas, partial(runtime.health.ok, "video"))
    writer.shutdown(wait=False)
    writing.add_done_callback(lambda _: runtime.stopping.set())
    return writing


def _write(
    path: Path,
    slots: Footage,
    options: EncoderOptions,
    canvas: Callable[[], Canvas | None],
    say: Callable[[str], None],
) -> int:
    if (first := next(slots, None)) is None:
        raise InputError(f"No picture came, so {path} was not written. Check the cameras.")
    tags, rate = Tags(canvas(), datetime.now(timezone.utc)), Fraction(options.stream_rate_hz)
    target = Path(os.path.realpath(path))
    muxer = {"flush_packets": "1", **(_MATROSKA if path.suffix.lower() == ".mkv" else _FRAGMENTED_MP4)}
    codec = x264_options(options.bitrate_kbps) | {"tune": "zerolatency", "g": str(options.frames_a_key)}
    try:
        if target.exists():
            names = (target.with_stem(f"{target.stem}.{number}") for number in count(1))
            kept = target.rename(next(name for name in names if not os.path.lexists(name)))
            say(f"The earlier {path} is now {kept}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
        with syncing(target):
            return encode_into(target, chain([first], slots), rate, muxer, codec, tags, WAIT_FOR_SOUND_S)
    except (OSError, av.FFmpegError) as error:
        raise InputError(
            f"Cannot go on writing {path}: {error.strerror}. What was filmed so far is kept. Check the disk."
        ) from None
