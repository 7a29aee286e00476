"""Drawing an image, or a whole video, as fast as the machine can."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from wa_rectify.cli.destination import sound_camera
from wa_rectify.cli.terminal import counted, say, working
from wa_rectify.io.bags.topic import BagTopic
from wa_rectify.io.files.image_file import IMAGE_SUFFIXES, write_image
from wa_rectify.io.files.tags import Tags
from wa_rectify.io.files.video_writer import write_planes
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.io.frames.yuv import Frame, Yuv, as_bgr
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.samples import Sampler
from wa_rectify.options.video import RunOptions
from wa_rectify.runtime.prefetch import prefetched
from wa_rectify.views.canvas import Canvas
from wa_rectify.views.sphere import Sphere

Draw: TypeAlias = Callable[[Sequence[Frame], Frame | None, float | None], Frame]
"""From each input's frame, the buffer to draw into, and the frames' time in seconds."""


def write_output(
    sampler: Sampler,
    draw: Draw,
    size: tuple[int, int],
    path: Path,
    options: RunOptions,
    task: str,
    canvas: Canvas | None = None,
) -> None:
    """`canvas` describes what `draw` draws, if that is a view."""
    recordings = sampler if isinstance(sampler, Recordings) else None
    tags = Tags(canvas, recordings.filmed_at if recordings else datetime.now().astimezone())
    if canvas and canvas.projection == "equirectangular" and not Sphere.of(canvas, size):
        say(f"{path} gets no 360° tags, since its padding goes beyond the sphere. Change its size or crop.")
    if recordings and path.suffix.lower() not in IMAGE_SUFFIXES:
        _write_video(recordings, draw, size, path, options, task, tags)
        return
    with working(task):
        write_image(path, as_bgr(draw(sampler.first(), None, None)), tags=tags)
    origin = ", from the first frame" if recordings and recordings.videos else ""
    say(f"Wrote {path} ({size[0]}×{size[1]}{origin}).")


def _write_video(
    recordings: Recordings,
    draw: Draw,
    size: tuple[int, int],
    path: Path,
    options: RunOptions,
    task: str,
    tags: Tags,
) -> None:
    """Decoding, drawing and encoding run at the same time."""
    start_s, rate = time.perf_counter(), float(recordings.rate)
    limit = max(1, round(options.seconds * rate)) if options.seconds else None
    pictures = prefetched(
        (tick, to_planes(draw(frames, Yuv.for_encoder(*size), tick / rate)))
        for tick, frames in enumerate(islice(recordings.frames(), limit))
    )
    camera = sound_camera(recordings, options)
    sound = None if camera is None else recordings.sound(camera)
    with closing(counted(pictures, task, min(recordings.frame_count, limit or sys.maxsize))) as planes:
        count = write_planes(path, planes, recordings.rate, options.bitrate_kbps, sound, tags)
    speed = count / (time.perf_counter() - start_s)
    heard = "" if camera is None else f", with the sound of {recordings.names[camera]}"
    say(f"Wrote {path} ({count} frames at {rate:.4g} Hz, made at {speed:.0f} a second){heard}.")
    for video, unused_s in zip(recordings.videos, recordings.left_out_s(), strict=True):
        if unused_s > 2 / video.rate and count != limit:
            say(f"The last {unused_s:.1f} s of {video} are left out, since another video ends sooner.")
        if isinstance(video, BagTopic) and (faults := list(video.dropped.values())):
            say(f"Frames dropped from {video}: {len(faults)}. {faults[0]}")
