"""The records of MCAP files and ROS 1 bags, read in turn. rosbags needs the index, which is written last."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple, TypeAlias

from wa_rectify.errors import InputError
from wa_rectify.io.bags.storage import Channel

_MAX_HEADER_BYTES = 1 << 24


class Declaration(NamedTuple):
    """Says which topic the messages with this number belong to."""

    number: int
    channel: Channel


class Message(NamedTuple):
    number: int
    logged_ns: int
    offset: int
    size: int


class Chunk(NamedTuple):
    """More records. Its size reaches past the end of the file if it was cut off."""

    offset: int
    size: int
    compression: str
    crc: int = 0


Record: TypeAlias = Declaration | Message | Chunk


class McapRecords:
    """By https://mcap.dev/spec. A record that is cut short raises EOFError, and nonsense ValueError."""

    START = 8
    _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6

    def __init__(self, last_bytes: bytes) -> None:
        self.is_closed = last_bytes.endswith(b"\x89MCAP0\r\n")
        self._kinds: dict[int, str] = {}

    def __call__(self, stream: IO[bytes], end: int) -> Iterator[Record]:
        while stream.tell() < end:
            opcode, size = _unpack(stream, "<BQ")
            after = stream.tell() + size
            # After a power cut, a file may end in zeros.
            if not opcode or (after > end and opcode != self._CHUNK):
                raise EOFError
            if opcode == self._FOOTER:
                return
            if opcode == self._SCHEMA:
                (number,) = _unpack(stream, "<H")
                self._kinds[number] = _sized(stream).decode()
            elif opcode == self._CHANNEL:
                number, schema = _unpack(stream, "<HH")
                topic, encoding = _sized(stream).decode(), _sized(stream).decode()
                yield Declaration(number, Channel.of(topic, self._kinds.get(schema, ""), encoding))
            elif opcode == self._MESSAGE:
                number, _, logged_ns, _ = _unpack(stream, "<HIqq")
                yield Message(number, logged_ns, stream.tell(), max(0, after - stream.tell()))
            elif opcode == self._CHUNK:
                crc, compression = _unpack(stream, "<QQQI")[3], _sized(stream).decode()
                (size,) = _unpack(stream, "<Q")
                yield Chunk(stream.tell(), size, compression, crc)
            stream.seek(min(after, end))


class Ros1Records:
    """By http://wiki.ros.org/Bags/Format/2.0. It raises as `McapRecords` does."""

    START = len("#ROSBAG V2.0\n")
    _MESSAGE, _BAG_HEADER, _CHUNK, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"

    def __init__(self) -> None:
        self.is_closed = False

    def __call__(self, stream: IO[bytes], end: int) -> Iterator[Record]:
        while stream.tell() < end:
            fields, (size,) = _fields(_sized(stream)), _unpack(stream, "<I")
            opcode, offset = fields.get("op"), stream.tell()
            if opcode is None or (offset + size > end and opcode != self._CHUNK):
                raise EOFError
            number = int.from_bytes(fields.get("conn", b""), "little")
            if opcode == self._BAG_HEADER:
                if b"Encryptor" in fields.get("encryptor", b"").replace(b"NoEncryptor", b""):
                    raise InputError("it is encrypted. Run: rosbag decrypt")
                self.is_closed = 0 < int.from_bytes(fields.get("index_pos", b""), "little") <= end
            elif opcode == self._CONNECTION:
                kind = _fields(stream.read(size)).get("type", b"").decode()
                yield Declaration(number, Channel.of(fields.get("topic", b"").decode(), kind, "ros1"))
            elif opcode == self._MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields.get("time", b"").ljust(8, b"\0")[:8])
                yield Message(number, seconds * 10**9 + nanoseconds, offset, size)
            elif opcode == self._CHUNK:
                # The recorder fills in a chunk's size when it has finished that chunk.
                size = size if size or self.is_closed else end - offset + 1
                yield Chunk(offset, size, fields.get("compression", b"").decode().replace("none", ""))
            stream.seek(min(offset + size, end))


def _unpack(stream: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _exactly(stream, struct.calcsize(layout)))


def _sized(stream: IO[bytes]) -> bytes:
    (size,) = _unpack(stream, "<I")
    if size > _MAX_HEADER_BYTES:
        raise ValueError
    return _exactly(stream, size)


def _exactly(stream: IO[bytes], size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _fields(header: bytes) -> dict[str, bytes]:
    fields, offset = {}, 0
    while offset < len(header):
        end = offset + 4 + int.from_bytes(header[offset : offset + 4], "little")
        name, _, value = header[offset + 4 : end].partition(b"=")
        fields[name.decode()], offset = value, end
    return fields
