"""Checking where a result will go, and making it."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from wa_rectify.arrays import Image
from wa_rectify.commands.terminal import counted, say, working
from wa_rectify.errors import InputError
from wa_rectify.media.ahead import ahead
from wa_rectify.media.footage import Footage
from wa_rectify.media.still import IMAGE_SUFFIXES, write_image
from wa_rectify.media.video_writer import VIDEO_SUFFIXES, write_video

YAML_SUFFIXES = (".yaml", ".yml")


def checked_output(name: str, suffixes: Sequence[str], inputs: Iterable[str | Path | None] = ()) -> Path:
    """Refuses now what would otherwise fail, or destroy an input, after the slow work."""
    if url := re.match(r"\w+://", name):
        raise InputError(f"{url[0]} addresses cannot be written to yet. Give a file name.")
    path = Path(name)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell what to write to {path}. End its name with {', '.join(suffixes)}.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Give a file name.")
        if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs if other):
            raise InputError(f"{path} is also an input, and would be lost. Choose another name.")
        folder = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path


def checked_picture_output(name: str, footage: Footage, settings_files: Iterable[str | Path | None]) -> Path:
    inputs = [*(source.path for source in footage.sources), *settings_files]
    path = checked_output(name, IMAGE_SUFFIXES + VIDEO_SUFFIXES, inputs)
    if path.suffix.lower() in VIDEO_SUFFIXES and not footage.videos:
        raise InputError(
            f"{footage.sources[0].path} is a single image, which does not make a video. "
            f"Write an image, such as {path.with_suffix('.jpg')}."
        )
    return path


def convert(footage: Footage, draw: Callable[[Sequence[Image]], Image], output: Path, task: str) -> None:
    """Draws one picture from each moment of the footage. Decoding, drawing and encoding overlap."""
    if output.suffix.lower() in IMAGE_SUFFIXES:
        with working(task):
            image = draw(footage.first())
            write_image(output, image)
        origin = ", from the first frame" if footage.videos else ""
        say(f"Wrote {output} ({image.shape[1]}×{image.shape[0]}{origin}).")
        return
    started = time.perf_counter()
    total = round(footage.duration_s * footage.rate)
    with closing(counted(ahead(map(draw, footage.frames())), task, total)) as images:
        count = write_video(output, images, footage.rate)
    speed = count / (time.perf_counter() - started)
    say(f"Wrote {output} ({count} frames at {float(footage.rate):.4g} Hz, made at {speed:.0f} a second).")
    for video in footage.videos:
        if (unused_s := video.duration_s - footage.duration_s) > 2 / video.rate:
            say(f"The last {unused_s:.1f} s of {video.path} are left out, since another video ends sooner.")
