"""Opens one file of a bag in the way that its content calls for."""

import os
import sqlite3
import weakref
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from wa_rectify.errors import InputError
from wa_rectify.io.bags.chunked import IndexedFile, ScannedFile
from wa_rectify.io.bags.paths import ARCHIVES, format_of
from wa_rectify.io.bags.records import McapRecords, Ros1Records
from wa_rectify.io.bags.sqlite import SqliteFile
from wa_rectify.io.bags.storage import (
    CUT_OFF,
    DAMAGED,
    DECOMPRESSION_ERRORS,
    Storage,
    decompress,
)


def open_storage(file: Path, use_index: bool) -> Storage:
    """An InputError holds only the cause, as the end of a sentence."""
    stats = [own.stat() for own in (file, Path(f"{file}-wal"), Path(f"{file}-journal")) if own.exists()]
    version = tuple((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats)
    return _cached_storage(file, version, use_index)


@lru_cache(maxsize=256)
def _cached_storage(file: Path, _version: object, use_index: bool) -> Storage:
    """Each camera opens the bag anew, and a file is to be scanned or unpacked only once."""
    if file.exists() and not file.is_file():
        raise InputError("it is a pipe or a device. Give a recorded file")
    kind = format_of(file)
    return _unpacked(file) if kind == "zstd" else _storage(file, kind, use_index)


def _storage(file: Path, kind: str | None, use_index: bool) -> Storage:
    if kind in ARCHIVES:
        raise InputError(f"it is {kind} archive. Unpack it, and give what it holds")
    if kind == "sqlite":
        try:
            return SqliteFile(file)
        except sqlite3.DatabaseError as error:
            raise InputError(f"its list of topics is damaged ({error})") from None
    with file.open("rb") as stream:
        head = stream.read(Ros1Records.START)
        stream.seek(max(0, file.stat().st_size - McapRecords.START))
        tail = stream.read()
    if kind not in ("mcap", "ros1"):
        raise InputError(
            "it is not a ROS 1 bag, an MCAP file or an SQLite database" if head else "it is empty"
        )
    if kind == "ros1" and head != b"#ROSBAG V2.0\n":
        raise InputError("it is a ROS 1 bag of a format before 2.0. Run: rosbag fix")
    if use_index:
        # Slow to import, and most runs read no bag.
        from rosbags import rosbag1, rosbag2

        with suppress(Exception):
            return IndexedFile(partial(rosbag1.Reader if kind == "ros1" else rosbag2.Reader, file))
    return ScannedFile(file, Ros1Records() if kind == "ros1" else McapRecords(tail))


def _unpacked(file: Path) -> Storage:
    """The copy is deleted as soon as it is open, since the program may exit with no clean-up."""
    with NamedTemporaryFile() as copy, file.open("rb") as packed:
        fault = None
        try:
            copy.writelines(decompress(packed, "zstd"))
        except OSError:
            raise
        except DECOMPRESSION_ERRORS as error:
            fault = CUT_OFF if isinstance(error, EOFError) else DAMAGED
        copy.flush()
        if fault and not format_of(Path(copy.name)):
            raise InputError(f"it {fault}, and nothing of it can be unpacked")
        kind, descriptor = format_of(Path(copy.name)), os.dup(copy.fileno())
        try:
            storage = _storage(
                Path(copy.name if kind == "sqlite" else f"/proc/self/fd/{descriptor}"), kind, False
            )
        except BaseException:
            os.close(descriptor)
            raise
    weakref.finalize(storage, os.close, descriptor)
    storage.fault = fault or storage.fault
    return storage
