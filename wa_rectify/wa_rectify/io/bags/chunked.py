"""MCAP files and ROS 1 bags: by their own index, or by one that we make if theirs is missing."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.bags.records import Chunk, Declaration, McapRecords, Message, Ros1Records
from wa_rectify.io.bags.storage import (
    CUT_OFF,
    DAMAGED,
    DECOMPRESSION_ERRORS,
    Channel,
    ReadMessages,
    Storage,
    decompress,
)

# Recorders close a chunk at about a megabyte, or after one larger message.
_MAX_CHUNK_BYTES = 1 << 30
_NOT_COMPRESSED = -1


class IndexedFile(Storage):
    """A whole file, read by rosbags. Damage raises any exception."""

    def __init__(self, open_reader: Callable[[], Any]) -> None:
        super().__init__()
        self._open_reader = open_reader
        with open_reader() as reader:
            channels = (_channel_of(connection) for connection in reader.connections if connection.msgcount)
            self.channels = {channel.topic: channel for channel in channels}
            self.start_ns, self.end_ns = reader.start_time, reader.end_time

    @contextmanager
    def reading(self) -> Iterator[ReadMessages]:
        with self._open_reader() as reader:
            yield partial(self._messages, reader)

    def _messages(self, reader: Any, topic: str, start_ns: int) -> Iterator[tuple[int, bytes]]:
        connections = [own for own in reader.connections if _channel_of(own) == self.channels[topic]]
        # Start 1 ns early, because old rosbags skips a chunk that ends exactly at the start.
        for _, logged_ns, data in reader.messages(connections, start_ns - 1 if start_ns > 1 else None):
            if logged_ns >= start_ns:
                yield logged_ns, data


class ScannedFile(Storage):
    """Every whole message of a file, found in one pass."""

    def __init__(self, path: Path, records: McapRecords | Ros1Records) -> None:
        super().__init__()
        self._path, self._records = path, records
        self._chunks: list[Chunk] = []
        self._declared: dict[int, Channel] = {}
        self._found: dict[int, array[int]] = defaultdict(lambda: array("q"))
        with path.open("rb") as file:
            self._size = file.seek(0, 2)
            file.seek(records.START)
            self._scan(file, self._size, _NOT_COMPRESSED)
        if not records.is_closed:
            self.fault = CUT_OFF
        self._index: dict[str, Array] = {}
        """For each topic, rows of time, chunk, offset and size."""
        self.channels = {own.topic: own for number, own in self._declared.items() if number in self._found}
        for topic, channel in self.channels.items():
            parts = [self._found.pop(n, ()) for n, own in self._declared.items() if own == channel]
            rows = np.concatenate([np.array(part, np.int64) for part in parts]).reshape(-1, 4)
            self._index[topic] = rows[np.argsort(rows[:, 0], kind="stable")]
        self.start_ns = min((int(rows[0, 0]) for rows in self._index.values()), default=0)
        self.end_ns = max((int(rows[-1, 0]) for rows in self._index.values()), default=0)

    @contextmanager
    def reading(self) -> Iterator[ReadMessages]:
        with self._path.open("rb") as file:
            yield partial(self._messages, file)

    def _messages(self, file: IO[bytes], topic: str, start_ns: int) -> Iterator[tuple[int, bytes]]:
        unpacked = lru_cache(2)(lambda chunk: BytesIO(self._unpack(file, self._chunks[chunk])))
        rows = self._index[topic]
        for row in rows[np.searchsorted(rows[:, 0], start_ns) :]:
            logged_ns, chunk, offset, size = row.tolist()
            stream = file if chunk == _NOT_COMPRESSED else unpacked(chunk)
            stream.seek(offset)
            yield logged_ns, stream.read(size)

    def _scan(self, stream: IO[bytes], end: int, chunk: int, is_nested: bool = False) -> None:
        try:
            for record in self._records(stream, end):
                if isinstance(record, Declaration):
                    self._declared.setdefault(*record)
                elif isinstance(record, Message):
                    self._found[record.number].extend([record.logged_ns, chunk, record.offset, record.size])
                elif not is_nested:
                    self._scan_chunk(stream, record)
        except InputError:
            raise
        except (EOFError, ValueError):
            self.fault = DAMAGED

    def _scan_chunk(self, file: IO[bytes], chunk: Chunk) -> None:
        if chunk.compression:
            data = self._unpack(file, chunk)
            self._chunks.append(chunk)
            self._scan(BytesIO(data), len(data), len(self._chunks) - 1, is_nested=True)
        elif not chunk.crc or self._unpack(file, chunk):
            file.seek(chunk.offset)
            self._scan(file, min(chunk.offset + chunk.size, self._size), _NOT_COMPRESSED, is_nested=True)

    def _unpack(self, file: IO[bytes], chunk: Chunk) -> bytes:
        """Of a chunk that is cut off, its beginning. Of one that is damaged, nothing."""
        file.seek(chunk.offset)
        packed, data = file.read(min(chunk.size, self._size, _MAX_CHUNK_BYTES)), bytearray()
        is_cut_off = chunk.offset + chunk.size > self._size
        try:
            for piece in decompress(BytesIO(packed), chunk.compression) if chunk.compression else [packed]:
                data += piece
                if len(data) > _MAX_CHUNK_BYTES:
                    raise EOFError
            is_whole = not chunk.crc or zlib.crc32(data) == chunk.crc
        except DECOMPRESSION_ERRORS:
            is_whole = False
        if is_whole or is_cut_off:
            return bytes(data)
        self.fault = DAMAGED
        return b""


def _channel_of(connection: Any) -> Channel:
    return Channel.of(
        connection.topic, connection.msgtype, getattr(connection.ext, "serialization_format", "ros1")
    )
