"""Which files are the chapters of one recording, and in what order."""

import glob
import os
import re
from itertools import pairwise
from pathlib import Path

from wa_rectify.errors import InputError
from wa_rectify.io.files.filming_time import TIME

# GoPro's .lrv previews and .thm thumbnails are not among these.
_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|mkv|webm|avi|ts|mts|m2ts|mpe?g|flv|3gp|wmv|asf|mxf|dav|insv|360|h?26[45]|hevc|mjpe?g)"
)
# GoPro puts the chapter before the recording's number. Older models give the first chapter letters instead.
_GOPRO = re.compile(r"(G[PHXSFB])(\d\d)(\d{4}\.\w+)")
_OLD_FIRST_CHAPTERS = {"GOPR": "GP00", "GPFR": "GF00", "GPBK": "GB00"}


def is_video_set(name: str) -> bool:
    """Whether this is a folder that holds videos, or a pattern that matches some."""
    return bool(_videos_in(name))


def grouped(names: list[str]) -> list[str]:
    """Without the later chapters of a first chapter that is among `names`, as a shell's glob gives them."""
    later = {path.absolute() for name in names for path in _gopro_chapters(Path(name))[1:]}
    return [name for name in names if Path(name).absolute() not in later]


def chapter_paths(name: str) -> list[Path]:
    if paths := _videos_in(name):
        return sorted(paths, key=_order)
    if Path(name).is_dir():
        raise InputError(f"The folder {name} holds no videos. Give a video file, or a folder of chapters.")
    if _is_pattern(name):
        raise InputError(f"No video matches {name}. Check the path.")
    return _gopro_chapters(Path(name))


def naming_notes(paths: list[Path]) -> list[str]:
    """Signs that a chapter is missing, or that these are not one camera's chapters."""
    kinds = {re.sub(r"\d+", "0", _plain_name(path)) for path in paths}
    if len(kinds) > 1 or re.fullmatch(r"cam(era)?[-_ ]?0\.\w+", min(kinds), re.IGNORECASE):
        return ["Their names look like several cameras. If they are, give each file by its own name."]
    # A counter always goes up. A time in the name is no counter, and is checked as a clock.
    names = [TIME.sub("", _plain_name(path, False)) for path in paths]
    numbers = [list(map(int, re.findall(r"\d+", name))) for name in names]
    steps = [[b - a for a, b in pairwise(counter)] for counter in zip(*numbers, strict=False)]
    counter = next((own for own in steps if min(own) > 0), [])
    return [
        f"A chapter may be missing between {earlier.name} and {later.name}."
        for (earlier, later), step in zip(pairwise(paths), counter, strict=False)
        if 1 < step < 30
    ]


def _is_pattern(name: str) -> bool:
    return glob.escape(name) != name and "://" not in name and not os.path.lexists(name)


def _videos_in(name: str) -> list[Path]:
    """Hidden files are left out, and empty ones, as a recorder leaves when it is killed."""
    # Path.glob takes no absolute pattern, and finds hidden files.
    pattern = name if _is_pattern(name) else f"{glob.escape(name or '.')}/*"
    paths = map(Path, glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    return [path for path in paths if _SUFFIX.fullmatch(path.suffix.lower()) and _has_content(path)]


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _gopro(path: Path) -> tuple[str, int] | None:
    """The recording, and the number of the chapter."""
    name = path.name.upper()
    match = _GOPRO.fullmatch(_OLD_FIRST_CHAPTERS.get(name[:4], name[:4]) + name[4:])
    return (match[1] + match[3], int(match[2])) if match else None


def _gopro_chapters(path: Path) -> list[Path]:
    recording, chapter = _gopro(path) or ("", -1)
    if chapter != (0 if recording[:2] in ("GP", "GF", "GB") else 1):
        return [path]
    beside = {
        own[1]: other
        for other in _videos_in(str(path.parent))
        if (own := _gopro(other)) and own[0] == recording
    }
    return [path, *(beside[number] for number in sorted(beside) if number > chapter)]


def _plain_name(path: Path, with_suffix: bool = True) -> str:
    """A name whose natural order is the order of filming."""
    own = _gopro(path)
    return (f"{own[0][:6]}_{own[1]}" if own else path.stem.lower()) + path.suffix.lower() * with_suffix


def _order(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", f"{path.parent}/{_plain_name(path, False)}")
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
