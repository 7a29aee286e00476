"""Which paths are bags, told by their content, and which files a bag's folder holds."""

import os
import re
from contextlib import suppress
from pathlib import Path

import yaml

from wa_rectify.errors import InputError

ARCHIVES = {
    "a zip": rb"PK\x03\x04",
    "a gzip": rb"\x1f\x8b\x08",
    "a bzip2": rb"BZh\d1AY&SY",
    "an xz": rb"\xfd7zXZ\0",
    "a 7z": rb"7z\xbc\xaf\x27\x1c",
    "an lz4": rb"\x04\x22\x4d\x18",
    "a tar": rb"(?s).{257}ustar(\0| {2}\0)",
}
_STORAGES = {
    "ros1": rb"#ROS(BAG|RECORD|LOG) V",
    "mcap": rb"\x89MCAP",
    "sqlite": rb"SQLite format 3\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
}
_SUFFIX = re.compile(r"\.(bag|mcap|db3)(\.active|\.zstd?)?$", re.IGNORECASE)
_METADATA = "metadata.yaml"
# ROS 1 puts the time at which each part began before its number.
_PART = re.compile(r"(_?\d{4}(-\d\d){5})?_(\d+)$")


def bag_and_topic(name: str) -> tuple[Path, str] | None:
    """Splits BAG:TOPIC. The topic is empty if none is given. Returns None if `name` is not a bag.

    An archive counts as one, so that it is refused by name. FFmpeg would play any JPEGs that it finds in it.
    """
    parts = None if os.path.lexists(name) else re.fullmatch(r"(.+):/?([\w/]+)", name)
    path = Path(re.sub(r"(?<=\.db3)-(wal|shm|journal)$", "", parts[1] if parts else name))
    path = path.parent if path.name == _METADATA else path
    with suppress(OSError, ValueError):
        if os.path.lexists(path / _METADATA) or (_storage_files(path) if path.is_dir() else _is_packed(path)):
            return path, f"/{parts[2]}" if parts else ""
    return None


def format_of(path: Path) -> str | None:
    """A key of `_STORAGES` or of `ARCHIVES`."""
    with path.open("rb") as file:
        head = file.read(512)
    return next((name for name, magic in (_STORAGES | ARCHIVES).items() if re.match(magic, head)), None)


def files_of(path: Path) -> tuple[list[Path], list[str]]:
    """A bag's files in order, and the names of those that its metadata lists in vain.

    A recorder that is killed writes no metadata, so that serves only to tell a bag's files from others.
    """
    if not path.is_dir():
        return [path], []
    listed, by_stem = _listed_names(path), {}
    # If a recorder is killed while it compresses a file, the original is the whole one.
    for file in sorted(_storage_files(path), key=lambda file: file.suffix not in (".zstd", ".zst")):
        by_stem[file.name.removesuffix(".zstd").removesuffix(".zst")] = file
    files = sorted(by_stem.values(), key=lambda file: _series_and_part(file.name))
    listed_series = {_series_and_part(name)[0] for name in listed}
    if own := [file for file in files if _series_and_part(file.name)[0] in listed_series]:
        found = {_series_and_part(file.name) for file in own}
        return own, [name for name in listed if _series_and_part(name) not in found]
    if not files:
        raise InputError(f"The bag {path} has no .mcap or .db3 file. Copy its whole folder.")
    if len({_series_and_part(file.name)[0] for file in files}) > 1:
        raise InputError(f"The folder {path} holds several bags. Give one of them, such as {files[0]}.")
    return files, []


def _is_packed(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name) or (path.is_file() and format_of(path)))


def _storage_files(folder: Path) -> list[Path]:
    files = []
    for file in folder.iterdir():
        with suppress(OSError):
            is_visible = file.is_file() and not file.name.startswith(".")
            if is_visible and (_SUFFIX.search(file.name) or format_of(file) in ("ros1", "mcap")):
                files.append(file)
    return files


def _listed_names(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, TypeError, KeyError, yaml.YAMLError):
        metadata = yaml.safe_load((folder / _METADATA).read_bytes())
        return [Path(name).name for name in metadata["rosbag2_bagfile_information"]["relative_file_paths"]]
    return []


def _series_and_part(name: str) -> tuple[tuple[str, str], int]:
    suffix, stem = _SUFFIX.search(name), _SUFFIX.sub("", name)
    part = _PART.search(stem)
    return (_PART.sub("", stem), suffix[1] if suffix else ""), int(part[3]) if part else -1
