"""A camera's topic in a ROS 1 or ROS 2 bag, read with no ROS."""

import re
from collections.abc import Container, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.bags.paths import bag_and_topic as bag_and_topic
from wa_rectify.io.bags.reader import Bag, Messages
from wa_rectify.io.frames.messages import OUR_PICTURES, decompressed, info_topic, stamp_ns, to_frame, to_lens
from wa_rectify.io.frames.yuv import Frame

_DECODERS = {"sensor_msgs/msg/Image": to_frame, "sensor_msgs/msg/CompressedImage": decompressed}
_SAME_CLOCK_NS = 10**9
_MAX_GAP_S = 0.5
_MIN_SEEK_FRAMES = 20
_MAX_BAD_AT_START = 30
_MAX_NAMED_TYPES = 12
_DERIVED = re.compile(f"{OUR_PICTURES.pattern}|depth", re.IGNORECASE)


def cameras_in(name: str) -> list[str]:
    """Expands a bag with no topic into BAG:TOPIC for each camera. Any other name is returned as it is."""
    path, topic = bag_and_topic(name) or (None, "")
    if path is None or topic:
        return [name]
    topics = [topic for topic in _topics(Bag(path), _DECODERS) if not _DERIVED.search(topic)]
    # If a camera was recorded on several topics, take the least processed one.
    rawest_last = sorted(topics, key=lambda topic: ("/image_raw" in topic, -len(topic)))
    by_camera = {info_topic(topic): topic for topic in rawest_last}
    return [f"{path}:{topic}" for topic in sorted(by_camera.values())] or [name]


def messages_of_type(path: Path, topic: str, kind: str) -> Iterator[Any]:
    """With no topic, those of the only one that has this type."""
    bag = Bag(path)
    topics = _topics(bag, [kind])
    if (topic not in topics) if topic else len(topics) != 1:
        raise _no_such_topic(bag, kind, topic, topics)
    # This pass finds any damage before the first message is handed out.
    bag.survey(lambda messages: sum(1 for _ in messages(topic or topics[0], 0)))
    with bag.reading() as messages:
        yield from (message for _, message in messages(topic or topics[0], 0))


class BagTopic:
    """Its time starts at its first frame, which was taken at `origin_s` on the recorder's clock."""

    def __init__(self, path: Path, topic: str) -> None:
        self.path = path
        self.dropped: dict[int, str] = {}
        """The error of each skipped frame, by frame number."""
        self._bag = Bag(path)
        topics = _topics(self._bag, _DECODERS)
        # As in the nodes, the compressed topic is used if the raw one is missing.
        forms = [form for form in (topic, f"{topic}/compressed") if form in topics]
        if not forms:
            raise _no_such_topic(self._bag, "image", topic, topics)
        self.topic = forms[0]
        self._logged_ns, stamps_ns, lags_ns, info = self._bag.survey(self._survey)
        with self._bag.reading() as messages:
            self.size = self._first_size(messages)
        self.lens = to_lens(info, f"{path}:{info_topic(self.topic)}", self.topic)
        self.notes = self._bag.notes
        """What the user should know of the bag, such as that it was cut off. Its topics share these."""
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
        with self._bag.reading() as read:
            for seconds in times_s:
                index = int(np.searchsorted(midpoints_s, seconds))
                last = int(np.searchsorted(self.times_s, seconds + max_gap_s, "right")) - 1
                if index - cursor > _MIN_SEEK_FRAMES:
                    start_ns = int(self._logged_ns[index])
                    cursor = int(np.searchsorted(self._logged_ns, start_ns)) - 1
                    messages = read(self.topic, start_ns)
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

    def _survey(self, messages: Messages) -> tuple[Array, Array, list[int], Any]:
        """The times of recording, the stamps, how late each camera's first frame came, and the CameraInfo."""
        firsts = (first for other in _topics(self._bag, _DECODERS) for first in islice(messages(other, 0), 1))
        lags_ns = [ns - stamp_ns(message) for ns, message in firsts]
        if not (rows := [(ns, stamp_ns(message)) for ns, message in messages(self.topic, 0)]):
            raise InputError(
                f"No message of {self} can be read. Each is damaged, or not of the standard type."
            )
        logged_ns, stamps_ns = np.array(rows, np.int64).T
        has_info = info_topic(self.topic) in _topics(self._bag, ["sensor_msgs/msg/CameraInfo"])
        infos = (info for _, info in messages(info_topic(self.topic), 0))
        return logged_ns, stamps_ns, lags_ns, next(infos, None) if has_info else None

    def _first_size(self, messages: Messages) -> tuple[int, int]:
        for number, (_, message) in enumerate(islice(messages(self.topic, 0), _MAX_BAD_AT_START)):
            if (frame := self._decode(number, message)) is not None:
                return frame.shape[1], frame.shape[0]
        raise InputError(self.dropped[0])

    def _decode(self, number: int, message: Any) -> Frame | None:
        try:
            return _DECODERS[message.__msgtype__](message, f"Frame {number} of {self}")
        except InputError as error:
            self.dropped[number] = str(error)
            return None


def _topics(bag: Bag, kinds: Container[str]) -> list[str]:
    return sorted(topic for topic, kind in bag.kinds.items() if kind in kinds)


def _no_such_topic(bag: Bag, kind: str, topic: str, topics: list[str]) -> InputError:
    if topics:
        advice = f"Give one as {bag.path}:{topics[0]}. It has {', '.join(topics)}."
    elif kinds := sorted(set(bag.kinds.values())):
        advice = f"It has none. Its messages are of the types {', '.join(kinds[:_MAX_NAMED_TYPES])}."
    else:
        advice = "It has no whole message at all."
    fault = f"The bag {bag.path} has no {kind} topic {topic or 'chosen'}."
    return InputError(" ".join([fault, advice, *bag.notes]))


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
