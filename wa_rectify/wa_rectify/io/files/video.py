"""Reading video files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer

from wa_rectify.arrays import MAX_PIXELS, Array, check_size
from wa_rectify.errors import InputError
from wa_rectify.io.files.container import (
    PIXEL_LIMIT,
    avoid_decoder_deadlock,
    damage_error,
    has_stated_rate,
    open_container,
    tagged_pixel_aspect,
    video_tracks,
)
from wa_rectify.io.files.filming_time import tagged_time, timecode_s
from wa_rectify.io.files.sound import SOUND_RATE_HZ, as_audio_frames, has_playable_sound, sound_blocks
from wa_rectify.io.files.video_packets import decode_frames, scan, stamp_s
from wa_rectify.io.frames.colour import from_video_frame
from wa_rectify.io.frames.yuv import Frame, as_bgr

_DEFAULT_RATE = Fraction(25)
# Decoding this much video costs about as much as seeking to a key frame.
_MIN_SEEK_S = 4.0
_MAX_SOUND_DRIFT_S = 0.1
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class TimedFrame(NamedTuple):
    """A decoded frame and its time. Colour conversion waits until the frame is used."""

    seconds: float
    frame: av.VideoFrame


class Video:
    """One track of a video file, whose time starts at its first frame. `rate_hz` replaces its stamps.

    Opening it reads every packet, without decoding. So the length and rate are the real ones, and a
    file that was cut short is refused before any slow work.
    """

    def __init__(self, path: Path, track: int = 0, rate_hz: float | None = None) -> None:
        self.path, self.paths, self.track, self._is_retimed = path, [path], track, rate_hz is not None
        self.notes: list[str] = []
        self._index = self._find_track()
        with self._open() as (container, stream):
            first = next(decode_frames(container, stream), None)
            if first is None:
                raise damage_error(
                    self.path, f"it has no whole frame of up to {MAX_PIXELS // 10**6} million pixels"
                )
            check_size(first.width, first.height, str(path))
            self._stored_size = first.width, first.height
            self.first_stamp_s = stamp_s(container, first) or 0.0
            self._rotation = _ROTATIONS.get(round(first.rotation / 90) % 4)
            height, width = self.image(TimedFrame(0.0, first)).shape[:2]
            self.size: tuple[int, int] = width, height
            aspect, is_on_side = tagged_pixel_aspect(stream), round(first.rotation / 90) % 2
            self.pixel_aspect = 1 / aspect if aspect and is_on_side else aspect
            rate = stream.guessed_rate or stream.codec_context.framerate or _DEFAULT_RATE
            self.has_rate = self._is_retimed or has_stated_rate(container, stream)
            tags = {**stream.metadata, **container.metadata}
            has_sound_track = bool(container.streams.audio)
        with self._open() as (container, stream):
            timing = scan(
                path, container, stream, Fraction(rate.numerator, rate.denominator), self.first_stamp_s
            )
        self.rate, self.frame_count, self.duration_s, self._times_s = timing
        self.can_seek = len(self._times_s) > 0
        self.filmed_at, self.timecode_s = tagged_time(tags, path), timecode_s(tags, self.rate)
        own_s = self.duration_s
        if rate_hz is not None:
            self._retime(rate_hz)
        if has_sound_track and abs(self.duration_s - own_s) > _MAX_SOUND_DRIFT_S:
            has_sound_track = False
            self.notes.append(f"The sound of {path} is left out, since it does not fit that rate.")
        self.has_sound = has_sound_track and has_playable_sound(path)
        if has_sound_track and not self.has_sound:
            self.notes.append(f"The sound of {path} is empty or cannot be decoded, so it is left out.")

    def __str__(self) -> str:
        return str(self.path)

    def images_at(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each of the increasing `times_s`, until the video ends."""
        frames: Iterator[TimedFrame] = iter(())
        current = upcoming = image = None
        previous_s = 0.0
        for seconds in times_s:
            if current is None or (self.can_seek and seconds - previous_s > _MIN_SEEK_S):
                frames = self.timed_frames(seconds)
                current, upcoming, image = next(frames), next(frames, None), None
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
        while self.can_seek and back_s < start_s:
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

    def sound(self, start_s: float = 0.0) -> Iterator[av.AudioFrame]:
        """Gapless stereo from `start_s` to the video's end, with silence wherever the file has no sound."""
        return as_audio_frames(self.sound_blocks(start_s, round((self.duration_s - start_s) * SOUND_RATE_HZ)))

    def sound_blocks(self, start_s: float, count: int) -> Iterator[Array]:
        can_seek = self.can_seek and start_s > _MIN_SEEK_S
        return sound_blocks(self.path, self.first_stamp_s + start_s, max(count, 0), can_seek)

    def _find_track(self) -> int:
        with open_container(self.path) as container:
            tracks, previews = video_tracks(container)
            self.track_count = len(tracks)
            if not tracks:
                raise InputError(f"{self.path} holds no pictures. Give an image or a video.")
            if not 0 <= self.track < len(tracks):
                raise InputError(f"{self.path} has too few video tracks: {len(tracks)}. Choose one of those.")
            if previews and not self.track:
                sizes = ", ".join(f"{own.codec_context.width}×{own.codec_context.height}" for own in previews)
                self.notes.append(f"{self.path} also holds a small preview ({sizes}), which is left out.")
            return tracks[self.track].index

    def _retime(self, rate_hz: float) -> None:
        if not 0.001 <= rate_hz <= 10_000:
            raise InputError(f"{self.path} cannot have a rate of {rate_hz:g} Hz. Give its frames a second.")
        self.rate = Fraction(rate_hz).limit_denominator(1001)
        self.duration_s = float((len(self._times_s) if self.can_seek else self.frame_count) / self.rate)

    def _decode_from(self, from_s: float) -> Iterator[TimedFrame]:
        if not self._is_retimed:
            yield from self._decode_by_stamps(from_s)
            return
        number = min(int(from_s * self.rate), len(self._times_s) - 1) if from_s else 0
        for index, timed in enumerate(self._decode_by_stamps(self._times_s[number] if number else 0.0)):
            if number and not index:  # The seek has landed on an earlier key frame.
                number = int(np.searchsorted(self._times_s, timed.seconds - 1e-6))
            yield TimedFrame(float((number + index) / self.rate), timed.frame)

    def _decode_by_stamps(self, from_s: float) -> Iterator[TimedFrame]:
        with self._open() as (container, stream):
            if from_s:
                container.seek(
                    int((self.first_stamp_s + from_s) / float(stream.time_base or 1)), stream=stream
                )
            period_s, last_s, shift_s = 1 / float(self.rate), -1 / float(self.rate), -self.first_stamp_s
            for frame in decode_frames(container, stream):
                own_s = stamp_s(container, frame)
                seconds = last_s + period_s if own_s is None else own_s + shift_s
                if seconds < last_s - 1:  # The clock starts again where two recordings were joined.
                    shift_s, seconds = shift_s + last_s + period_s - seconds, last_s + period_s
                last_s = seconds
                yield TimedFrame(seconds, frame)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with open_container(self.path) as container:
            stream = next(stream for stream in container.streams.video if stream.index == self._index)
            if stream.codec_context is None:
                raise damage_error(self.path, "its codec is unknown")
            stream.codec_context.options = dict(PIXEL_LIMIT)
            yield container, avoid_decoder_deadlock(stream)
