"""The messages of a ROS 1 or ROS 2 bag, over all its files. Whatever is whole in them is read."""

import errno
import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from io import BytesIO
from operator import itemgetter
from pathlib import Path
from tempfile import gettempdir
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

from wa_rectify.errors import InputError, WaError
from wa_rectify.io.bags.opening import open_storage
from wa_rectify.io.bags.paths import files_of
from wa_rectify.io.bags.storage import (
    DAMAGED,
    Channel,
    ReadMessages,
    Storage,
    decompress,
)

Messages: TypeAlias = Callable[[str, int], Iterator[tuple[int, Any]]]
"""Gives a topic's messages from a time on, in order, each with the time of its recording."""
_Result = TypeVar("_Result")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._storages: dict[Path, Storage] = {}
        self._unreadable: dict[Path, str] = {}
        with self._explaining():
            self._files, self._missing = files_of(path)
            self._open(use_index=True)

    @property
    def kinds(self) -> dict[str, str]:
        """The message type of each topic that has messages."""
        channels = (channel for storage in self._storages.values() for channel in storage.channels.values())
        return {channel.topic: channel.kind for channel in channels}

    @property
    def notes(self) -> list[str]:
        notes = [f"The bag {self.path} lacks its file {name}." for name in self._missing]
        notes += [f"{file} is left out: {cause}." for file, cause in self._unreadable.items()]
        start_ns = min((own.start_ns for own in self._storages.values() if own.channels), default=0)
        for file, storage in self._storages.items():
            if storage.fault and storage.channels:
                end_s = (storage.end_ns - start_ns) / 1e9
                notes.append(f"{file} {storage.fault}. What is whole in it is read, up to {end_s:.1f} s.")
            elif storage.fault:
                notes.append(f"{file} {storage.fault}.")
        return notes

    def survey(self, use: Callable[[Messages], _Result]) -> _Result:
        """For the first pass over a topic. If that finds damage behind an index, the files are scanned."""
        with self._explaining():
            try:
                with self._reading() as messages:
                    return use(messages)
            except WaError:
                raise
            except Exception:
                self._open(use_index=False)
        with self.reading() as messages:
            return use(messages)

    @contextmanager
    def reading(self) -> Iterator[Messages]:
        with self._explaining(), self._reading() as messages:
            yield messages

    @contextmanager
    def _reading(self) -> Iterator[Messages]:
        with ExitStack() as stack:
            opened = cache(lambda storage: stack.enter_context(storage.reading()))
            yield partial(_merged, list(self._storages.values()), opened)

    def _open(self, use_index: bool) -> None:
        self._storages, self._unreadable = {}, {}
        for file in self._files:
            try:
                self._storages[file] = open_storage(file, use_index)
            except InputError as error:
                self._unreadable[file] = str(error)
        if not self._storages:
            file, cause = next(iter(self._unreadable.items()))
            raise InputError(f"Cannot read {file}: {cause}.")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except WaError:
            raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(
                    f"The bag {self.path} must be unpacked or recovered in a copy, and {gettempdir()} has no "
                    "room for that. Set TMPDIR to a larger folder."
                ) from None
            cause = error.strerror or error
            raise InputError(f"Cannot read the bag {self.path}: {cause}. Check the path.") from None
        # Damage surfaces as an error of the reader, of a decompressor or of a parser.
        except Exception as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise InputError(f"Cannot read the bag {self.path}, which is damaged: {cause}.") from None


def _merged(
    storages: list[Storage], opened: Callable[[Storage], ReadMessages], topic: str, start_ns: int
) -> Iterator[tuple[int, Any]]:
    def messages_of(storage: Storage) -> Iterator[tuple[int, Any]]:
        # With this placeholder, a file is opened only when its turn comes.
        yield storage.start_ns, None
        for logged_ns, data in opened(storage)(topic, start_ns):
            if (message := _deserialized(data, storage.channels[topic])) is None:
                storage.fault = storage.fault or DAMAGED
            yield logged_ns, message

    streams = [messages_of(own) for own in storages if topic in own.channels and own.end_ns >= start_ns]
    return (item for item in heapq.merge(*streams, key=itemgetter(0)) if item[1] is not None)


def _deserialized(data: bytes, channel: Channel) -> Any:
    """None if it is damaged."""
    if channel.encoding not in ("cdr", "ros1"):
        raise InputError(f"{channel.topic} is serialized as {channel.encoding}, and not as ROS does it.")
    store = _typestore("ROS2_HUMBLE" if channel.encoding == "cdr" else "ROS1_NOETIC")
    with suppress(Exception):
        if channel.encoding == "cdr":
            # Only the metadata says that messages are compressed, and a lone file has none.
            if data[:4] == _ZSTD_MAGIC:
                data = b"".join(decompress(BytesIO(data), "zstd"))
            return store.deserialize_cdr(data, channel.kind)
        message: Any = store.deserialize_ros1(data, channel.kind)
        if channel.kind == "sensor_msgs/msg/CameraInfo":
            # ROS 1 calls its matrices D, K, R and P.
            return SimpleNamespace(
                **{name.lower(): getattr(message, name) for name in message.__dataclass_fields__}
            )
        return message
    return None


@cache
def _typestore(distribution: str) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores[distribution])
