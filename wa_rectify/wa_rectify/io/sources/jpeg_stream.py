"""The JPEGs in a stream of bytes. Cameras get boundaries and lengths wrong, so only JPEG markers count."""

import re
import time
from collections.abc import Callable, Iterator

from wa_rectify.io.connection import PATIENCE_S

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8\xff", b"\xff\xd9"
MAX_PICTURE_BYTES = 64 << 20
_SOI, _EOI, _SOS = 0xD8, 0xD9, 0xDA
_START = re.compile(rb"\xff\xd8\xff")
# In a scan, 0xFF is also followed by a stuffed zero, by the number of a restart, or by more fill.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


class NoJpegError(Exception):
    """Bytes keep coming, and they hold no JPEG."""


def split_jpegs(read: Callable[[], bytes]) -> Iterator[bytes]:
    """Each as soon as its last byte is read. One whose end marker is missing is given too."""
    buffer = _Buffer(read)
    while (start := buffer.find(_START, 0)) is not None:
        del buffer.data[:start]
        end, has_scan = _end_of_jpeg(buffer)
        if has_scan:
            yield bytes(buffer.data[:end])
            buffer.deadline_s = time.monotonic() + 2 * PATIENCE_S
        del buffer.data[:end]


class _Buffer:
    def __init__(self, read: Callable[[], bytes]) -> None:
        self.data, self._read = bytearray(), read
        self.deadline_s = time.monotonic() + 2 * PATIENCE_S

    def fill(self, size: int) -> bool:
        """False if the stream ends first."""
        while len(self.data) < size:
            if len(self.data) > MAX_PICTURE_BYTES or time.monotonic() > self.deadline_s:
                raise NoJpegError
            if not (more := self._read()):
                return False
            self.data += more
        return True

    def find(self, pattern: re.Pattern[bytes], start: int) -> int | None:
        while not (match := pattern.search(self.data, start)):
            # A marker may lie across two reads.
            start = max(start, len(self.data) - 2)
            if not self.fill(len(self.data) + 1):
                return None
        return match.start()


def _end_of_jpeg(buffer: _Buffer) -> tuple[int, bool]:
    """Also whether it has a scan. Segments are skipped by their length, since one may hold a thumbnail."""
    offset, has_scan = 2, False
    while (marker := buffer.find(_MARKER, offset)) is not None:
        kind = buffer.data[marker + 1]
        if kind in (_SOI, _EOI):
            return marker + 2 * (kind == _EOI), has_scan
        if not buffer.fill(marker + 4):
            break
        has_scan = has_scan or kind == _SOS
        offset = marker + 2 + int.from_bytes(buffer.data[marker + 2 : marker + 4], "big")
    return len(buffer.data), has_scan
