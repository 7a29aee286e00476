"""Reading video files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer

from wa_rectify.arrays import MAX_PIXELS, check_size
from wa_rectify.errors import InputError
from wa_rectify.io.frames.colour import from_video_frame
from wa_rectify.io.frames.yuv import Frame, as_bgr

_IS_OLD_PYAV = int(av.__version__.split(".")[0]) < 19
# Before version 19, PyAV refuses a file whose title is not UTF-8, unless it is told not to.
LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if _IS_OLD_PYAV else {}
# With this option, FFmpeg refuses a larger frame before it allocates memory.
_PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}
# Opening also decodes a frame. But old PyAV crashes if it has options and a stream appears late, as in FLV.
_OPEN_OPTIONS = LENIENT_METADATA if _IS_OLD_PYAV else {"options": _PIXEL_LIMIT}
_DEFAULT_RATE = Fraction(25)
# Decoding this much video costs about as much as seeking to a key frame.
_MIN_SEEK_S = 4.0
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class TimedFrame(NamedTuple):
    """A decoded frame and its time. Colour conversion waits until the frame is used."""

    seconds: float
    frame: av.VideoFrame


class Video:
    """A video file, whose time starts at its first frame.

    Opening it reads every packet, without decoding. So the length and rate are the real ones, and a
    file that was cut short is refused before any slow work.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as (container, stream):
            first = next(_decode_frames(container, stream), None)
            if first is None:
                raise self._damage_error(
                    f"it has no whole frame of up to {MAX_PIXELS // 10**6} million pixels"
                )
            check_size(first.width, first.height, str(path))
            self._stored_size = first.width, first.height
            self._start_s = _stamp_s(container, first) or 0.0
            self._rotation = _ROTATIONS.get(round(first.rotation / 90) % 4)
            height, width = self.image(TimedFrame(0.0, first)).shape[:2]
            self.size: tuple[int, int] = width, height
            aspect, is_on_side = tagged_pixel_aspect(stream), round(first.rotation / 90) % 2
            self.pixel_aspect = 1 / aspect if aspect and is_on_side else aspect
            rate = stream.guessed_rate or stream.codec_context.framerate or _DEFAULT_RATE
            self.rate = Fraction(rate.numerator, rate.denominator)
        self._scan()

    def __str__(self) -> str:
        return str(self.path)

    def images_at(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each of the increasing `times_s`, until the video ends."""
        frames: Iterator[TimedFrame] = iter(())
        current = upcoming = image = None
        previous_s = -2 * _MIN_SEEK_S
        for seconds in times_s:
            if seconds - previous_s > _MIN_SEEK_S:
                frames = self.timed_frames(seconds)
                current, upcoming, image = next(frames), next(frames, None), None
            assert current is not None
            previous_s = seconds
            while upcoming and upcoming.seconds - seconds < seconds - current.seconds - 1e-6:
                current, upcoming, image = upcoming, next(frames, None), None
            # A damaged file may stamp its last frame before its first. Time 0 must still give a frame.
            if not upcoming and seconds > max(current.seconds + 0.9 / float(self.rate), 0):
                return
            image = self.image(current) if image is None else image
            yield image

    def nearest_s(self, seconds: float) -> float:
        """The time of the frame that `images_at` gives, if the rate is steady."""
        return float(round(seconds * self.rate) / self.rate)

    def timed_frames(self, start_s: float = 0.0) -> Iterator[TimedFrame]:
        """Every frame, from one at or before `start_s` to the end."""
        # In some containers, a seek lands after its target. Then seek again, further back.
        back_s = 0.0
        while self._can_seek and back_s < start_s:
            frames = self._decode_from(start_s - back_s)
            if (first := next(frames, None)) and first.seconds <= start_s:
                yield first
                yield from frames
                return
            back_s = 2 * back_s + 1
        yield from self._decode_from(0.0)

    def image(self, timed: TimedFrame) -> Frame:
        """Rotated as a player would show it."""
        if (timed.frame.width, timed.frame.height) != self._stored_size:
            raise InputError(f"{self.path} changes size at {timed.seconds:.1f} s. Cut it in two there.")
        image = from_video_frame(timed.frame)
        return image if self._rotation is None else cv2.rotate(as_bgr(image), self._rotation)

    def _decode_from(self, from_s: float) -> Iterator[TimedFrame]:
        with self._open() as (container, stream):
            if from_s:
                container.seek(int((self._start_s + from_s) / float(stream.time_base or 1)), stream=stream)
            period_s, last_s, shift_s = 1 / float(self.rate), -1 / float(self.rate), -self._start_s
            for frame in _decode_frames(container, stream):
                stamp_s = _stamp_s(container, frame)
                seconds = last_s + period_s if stamp_s is None else stamp_s + shift_s
                if seconds < last_s - 1:  # The clock starts again where two recordings were joined.
                    shift_s, seconds = shift_s + last_s + period_s - seconds, last_s + period_s
                last_s = seconds
                yield TimedFrame(seconds, frame)

    def _scan(self) -> None:
        times, end_s, self.frame_count = [], 0.0, 0
        with self._open() as (container, stream):
            unit_s = float(stream.time_base or 1)
            for packet in container.demux(stream):
                # MPEG-TS also marks the first packet after a gap as corrupt.
                if packet.is_corrupt and container.format.name != "mpegts":
                    raise self._damage_error("it is cut short")
                self.frame_count += packet.size > 0
                if packet.pts is not None:
                    times.append(packet.pts * unit_s)
                    end_s = max(end_s, times[-1] + (packet.duration or 0) * unit_s)
            declared_s, is_elementary = _declared_duration_s(container, stream), container.duration is None
        steps_s = np.diff(np.unique(times))
        # A file with a variable frame rate often declares its clock rate instead, such as 1000 Hz.
        if len(steps_s) and abs(np.median(steps_s) * float(self.rate) - 1) > 0.15:
            self.rate = Fraction(1 / np.median(steps_s)).limit_denominator(1001) or self.rate
        period_s = 1 / float(self.rate)
        has_stamps = len(steps_s) + 1 == self.frame_count and bool(times)
        self._can_seek = has_stamps and not is_elementary
        self.duration_s = max(times) - self._start_s + period_s if has_stamps else self.frame_count * period_s
        if times and declared_s > max(end_s, max(times) + period_s) + 3 * period_s:
            raise self._damage_error(f"it is cut short at {self.duration_s:.1f} s of {declared_s:.1f} s")

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            # Without "file:", FFmpeg takes the text before a colon for a protocol.
            with av.open(f"file:{self.path}", "r", **_OPEN_OPTIONS) as container:
                # FFmpeg would draw a text file as the frames of a terminal.
                if not container.streams.video or container.format.name == "tty":
                    raise InputError(f"{self.path} holds no pictures. Give an image or a video.")
                stream = container.streams.video[0]
                if stream.codec_context is None:
                    raise self._damage_error("its codec is unknown")
                stream.codec_context.options = dict(_PIXEL_LIMIT)
                yield container, avoid_decoder_deadlock(stream)
        except av.FFmpegError as error:
            raise self._damage_error(str(error.strerror).lower()) from None

    def _damage_error(self, cause: str) -> InputError:
        return InputError(
            f"Cannot read {self.path} as an image or a video: {cause}. If it is one, copy it again, "
            "or try to save what is left of it with: ffmpeg -i DAMAGED repaired.mp4"
        )


def avoid_decoder_deadlock(stream: av.VideoStream) -> av.VideoStream:
    """The threads of FFmpeg 7.1's H.265 decoder can deadlock, so it gets only one."""
    decoder = stream.codec_context
    if decoder and decoder.name == "hevc" and av.library_versions["libavcodec"] < (62,):
        decoder.thread_count = 1
    return stream


def tagged_pixel_aspect(stream: av.VideoStream) -> float | None:
    """A pixel's width over its height. A tag of 1:1 is ignored, since many encoders always write that."""
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    return aspect if aspect != 1 and 0.25 <= aspect <= 4 else None


def _decode_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """A recording may begin between key frames, with packets that cannot be decoded."""
    begun = False
    for packet in container.demux(stream):
        try:
            for frame in stream.decode(packet):
                begun = True
                yield frame
        except av.FFmpegError:
            if begun:
                raise


def _stamp_s(container: InputContainer, frame: av.VideoFrame) -> float | None:
    # AVI stores no presentation times, and FFmpeg's guesses at them come out shuffled.
    stamp = frame.dts if container.format.name == "avi" else frame.pts
    return None if stamp is None else float(stamp * (frame.time_base or 0))


def _declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The video stream's duration in the header, or 0. The container's duration may be that of the audio."""
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    if "mp4" in container.format.name:
        return float((stream.duration or 0) * (stream.time_base or 0))
    if match := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
    return 0.0
