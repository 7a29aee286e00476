"""What every file of a bag offers, whatever its format."""

import bz2
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any, NamedTuple, TypeAlias

import lz4.frame

from wa_rectify.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CUT_OFF = "was cut off, as when its recorder is killed"
DAMAGED = "is damaged"
DECOMPRESSION_ERRORS = EOFError, OSError, RuntimeError, zstd.ZstdError
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "bz2": bz2.open,
    "lz4": lz4.frame.open,
    "zstd": zstd.open,
}

ReadMessages: TypeAlias = Callable[[str, int], Iterator[tuple[int, bytes]]]
"""Gives a topic's serialized messages from a time on, in order, each with the time of its recording."""


class Channel(NamedTuple):
    topic: str
    kind: str
    encoding: str

    @classmethod
    def of(cls, topic: str, kind: str, encoding: str) -> "Channel":
        """With the names as ROS 2 writes them."""
        return cls(
            f"/{topic.lstrip('/')}", kind.replace("/", "/msg/") if kind.count("/") == 1 else kind, encoding
        )


class Storage:
    """One file. It may be read from several threads."""

    def __init__(self) -> None:
        self.channels: dict[str, Channel] = {}
        """By topic. Only those that have messages."""
        self.start_ns = self.end_ns = 0
        self.fault: str | None = None
        """Why some of its messages may be lost."""

    def reading(self) -> AbstractContextManager[ReadMessages]:
        raise NotImplementedError


def decompress(packed: IO[bytes], compression: str) -> Iterator[bytes]:
    """Piece by piece. If the data is cut short, EOFError follows all that could be had."""
    if compression not in _DECOMPRESSORS:
        raise InputError(f"it is compressed with {compression[:20]!r}, and not with zstd, lz4 or bz2")
    with _DECOMPRESSORS[compression](packed) as stream:
        while piece := stream.read1(1 << 16):
            yield piece
