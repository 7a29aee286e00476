"""A camera's topic in a ROS 2 bag, read with no ROS."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError, WaError
from wa_rectify.io.frames.messages import OUR_PICTURES, decompressed, info_topic, stamp_ns, to_frame, to_lens
from wa_rectify.io.frames.yuv import Frame

_DECODERS = {"sensor_msgs/msg/Image": to_frame, "sensor_msgs/msg/CompressedImage": decompressed}
_SAME_CLOCK_NS = 10**9
_MAX_GAP_S = 0.5
_MIN_SEEK_FRAMES = 20
_MAX_BAD_AT_START = 30
_DERIVED = re.compile(f"{OUR_PICTURES.pattern}|depth", re.IGNORECASE)


def bag_and_topic(name: str) -> tuple[Path, str] | None:
    """Splits BAG:TOPIC. The topic is empty if none is given. Returns None if `name` is not a bag."""
    parts = None if os.path.lexists(name) else re.fullmatch(r"(.+):/?([\w/]+)", name)
    path = Path(parts[1] if parts else name)
    path = path.parent if path.name == "metadata.yaml" else path
    if path.suffix in (".mcap", ".db3") or os.path.lexists(path / "metadata.yaml"):
        return path, f"/{parts[2]}" if parts else ""
    return None


def cameras_in(name: str) -> list[str]:
    """Expands a bag with no topic into BAG:TOPIC for each camera. Any other name is returned as it is."""
    path, topic = bag_and_topic(name) or (None, "")
    if path is None or topic:
        return [name]
    with _open_bag(path) as reader:
        topics = [topic for topic in _image_topics(reader) if not _DERIVED.search(topic)]
    # If a camera was recorded on several topics, take the least processed one.
    rawest_last = sorted(topics, key=lambda topic: ("/image_raw" in topic, -len(topic)))
    by_camera = {info_topic(topic): topic for topic in rawest_last}
    return [f"{path}:{topic}" for topic in sorted(by_camera.values())] or [name]


def messages_of_type(path: Path, topic: str, kind: str) -> Iterator[Any]:
    """With no topic, those of the only one that has this type."""
    with _open_bag(path) as reader:
        topics = sorted({own.topic for own in reader.connections if own.msgtype == kind})
        if (topic not in topics) if topic else len(topics) != 1:
            advice = (
                f"Give one as {path}:{topics[0]}. It has {', '.join(topics)}." if topics else "It has none."
            )
            raise InputError(f"The bag {path} has no {kind} topic {topic or 'chosen'}. {advice}")
        yield from (message for _, message in _messages(reader, topic or topics[0]))


class BagTopic:
    """Its time starts at its first frame, which was taken at `origin_s` on the recorder's clock."""

    def __init__(self, path: Path, topic: str) -> None:
        self.path = path
        self.dropped: dict[int, str] = {}
        """The error of each skipped frame, by frame number."""
        with _open_bag(self.path) as reader:
            topics = _image_topics(reader)
            # As in the nodes, the compressed topic is used if the raw one is missing.
            forms = [form for form in (topic, f"{topic}/compressed") if form in topics]
            self.topic = topic = forms[0] if forms else topic
            if topic not in topics:
                advice = "It has none."
                if topics:
                    advice = f"Give one as {path}:{topics[0]}. It has {', '.join(topics)}."
                raise InputError(f"The bag {path} has no image topic {topic or 'chosen'}. {advice}")
            lags_ns = [ns - stamp_ns(first) for other in topics for ns, first in _head(reader, other)]
            rows = [(ns, stamp_ns(message)) for ns, message in _messages(reader, topic)]
            self._logged_ns, stamps_ns = np.array(rows, np.int64).T
            info_name = info_topic(topic)
            self.size = self._first_size(reader)
            lenses = (to_lens(info, f"{path}:{info_name}") for _, info in _head(reader, info_name))
            self.lens = next(lenses, None)
        times_ns = _capture_times_ns(self._logged_ns, stamps_ns, lags_ns)
        self.origin_s, self.times_s = times_ns[0] / 1e9, (times_ns - times_ns[0]) / 1e9
        period_s = _period_s(self.times_s)
        self.rate = Fraction(1 / period_s).limit_denominator(100) or Fraction(1, 100)
        self.duration_s = float(self.times_s[-1]) + period_s

    def __str__(self) -> str:
        return f"{self.path}:{self.topic}"

    def images_at(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each of the increasing `times_s`, or black where the camera sent nothing.

        A corrupt frame is replaced by the next one.
        """
        midpoints_s = (self.times_s[1:] + self.times_s[:-1]) / 2
        max_gap_s = max(_MAX_GAP_S, 2 / float(self.rate))
        black = np.zeros((*self.size[::-1], 3), np.uint8)
        messages: Iterator[tuple[int, Any]] = iter(())
        image: Frame = black
        cursor = image_index = -2 * _MIN_SEEK_FRAMES
        with _open_bag(self.path) as reader:
            for seconds in times_s:
                index = int(np.searchsorted(midpoints_s, seconds))
                last = int(np.searchsorted(self.times_s, seconds + max_gap_s, "right")) - 1
                if index - cursor > _MIN_SEEK_FRAMES:
                    # Start 1 ns early, because old rosbags skips a chunk that ends exactly at the start.
                    start_ns = int(self._logged_ns[index]) - 1
                    cursor = int(np.searchsorted(self._logged_ns, start_ns)) - 1
                    messages = _messages(reader, self.topic, start_ns)
                while image_index < index and cursor < last:
                    cursor, (_, message) = cursor + 1, next(messages)
                    if cursor >= index and (frame := self._decode(cursor, message)) is not None:
                        image, image_index = frame, cursor
                is_near = image_index >= 0 and abs(self.times_s[image_index] - seconds) <= max_gap_s
                yield image if is_near else black

    def nearest_s(self, seconds: float) -> float:
        """The time of the frame that `images_at` gives."""
        after = int(np.searchsorted(self.times_s, seconds))
        return float(min(self.times_s[max(after - 1, 0) : after + 1], key=lambda own: abs(own - seconds)))

    def _first_size(self, reader: Reader) -> tuple[int, int]:
        for number, (_, message) in enumerate(_head(reader, self.topic, _MAX_BAD_AT_START)):
            if (frame := self._decode(number, message)) is not None:
                return frame.shape[1], frame.shape[0]
        raise InputError(self.dropped[0])

    def _decode(self, number: int, message: Any) -> Frame | None:
        try:
            return _DECODERS[message.__msgtype__](message, f"Frame {number} of {self}")
        except InputError as error:
            self.dropped[number] = str(error)
            return None


@contextmanager
def _open_bag(path: Path) -> Iterator[Reader]:
    with ExitStack() as stack:
        try:
            yield stack.enter_context(Reader(path))
        except WaError:
            raise
        # Damage surfaces as an error of the reader, of SQLite, of a decompressor or of a parser.
        except Exception as error:
            raise InputError(
                f"Cannot read the bag {path}: {str(error).rstrip('.')}. Check the path. If the "
                "recording was cut off, repair it with: ros2 bag reindex, or mcap recover"
            ) from None


def _image_topics(reader: Reader) -> list[str]:
    recorded = (connection for connection in reader.connections if connection.msgcount)
    return sorted({connection.topic for connection in recorded if connection.msgtype in _DECODERS})


def _capture_times_ns(logged_ns: Array, stamps_ns: Array, first_lags_ns: list[int]) -> Array:
    """The stamps on the recorder's clock. Topics that share a clock get one offset, and so stay in sync."""
    if stamps_ns[0] == 0 or (np.diff(stamps_ns) <= 0).any():
        return logged_ns
    own_ns = logged_ns[0] - stamps_ns[0]
    lag_ns = min(lag for lag in first_lags_ns if abs(lag - own_ns) < _SAME_CLOCK_NS)
    return stamps_ns + (lag_ns if abs(lag_ns) > _SAME_CLOCK_NS else 0)


def _period_s(times_s: Array) -> float:
    """The mean frame interval, without the gaps."""
    steps_s = np.diff(times_s)
    regular_s = steps_s[steps_s < 1.5 * np.median(steps_s)] if len(steps_s) else steps_s
    return max(float(regular_s.mean()), 1e-3) if len(regular_s) else 0.1


def _messages(reader: Reader, topic: str, start_ns: int | None = None) -> Iterator[tuple[int, Any]]:
    if connections := [connection for connection in reader.connections if connection.topic == topic]:
        for connection, at_ns, data in reader.messages(connections, start_ns):
            yield at_ns, _typestore().deserialize_cdr(data, connection.msgtype)


def _head(reader: Reader, topic: str, count: int = 1) -> Iterator[tuple[int, Any]]:
    return islice(_messages(reader, topic), count)


@cache
def _typestore() -> Any:
    return get_typestore(Stores.ROS2_HUMBLE)
