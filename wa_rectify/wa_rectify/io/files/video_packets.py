"""A video track's packets and their stamps."""

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wa_rectify.arrays import Array
from wa_rectify.io.files.container import damage_error


class Timing(NamedTuple):
    rate: Fraction
    frame_count: int
    duration_s: float
    times_s: Array
    """Each frame's time. It is empty if the file cannot be sought by its stamps."""


def scan(
    path: Path, container: InputContainer, stream: av.VideoStream, rate: Fraction, first_s: float
) -> Timing:
    """Reads every packet. `rate` is the declared one, and `first_s` the stamp of the first whole frame."""
    stamps, end_s, frame_count, unit_s = [], 0.0, 0, float(stream.time_base or 1)
    for packet in _packets(container, stream):
        # MPEG-TS also marks the first packet after a gap as corrupt.
        if packet.is_corrupt and container.format.name != "mpegts":
            raise damage_error(path, "it is cut short")
        frame_count += packet.size > 0
        if packet.pts is not None:
            stamps.append(packet.pts * unit_s)
            end_s = max(end_s, stamps[-1] + (packet.duration or 0) * unit_s)
    times_s = np.unique(stamps) - first_s
    steps_s = np.diff(times_s)
    # A file with a variable frame rate often declares its clock rate instead, such as 1000 Hz.
    if len(steps_s) and abs(np.median(steps_s) * float(rate) - 1) > 0.15:
        rate = Fraction(1 / np.median(steps_s)).limit_denominator(1001) or rate
    period_s, declared_s = 1 / float(rate), _declared_duration_s(container, stream)
    has_stamps = len(times_s) == frame_count and bool(stamps)
    duration_s = max(stamps) - first_s + period_s if has_stamps else frame_count * period_s
    if stamps and declared_s > max(end_s, max(stamps) + period_s) + 3 * period_s:
        raise damage_error(path, f"it is cut short at {duration_s:.1f} s of {declared_s:.1f} s")
    can_seek = has_stamps and container.duration is not None
    return Timing(rate, frame_count, duration_s, times_s[(times_s > -1e-6) & can_seek])


def decode_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """A recording may begin between key frames, with packets that cannot be decoded."""
    begun = False
    for packet in _packets(container, stream):
        try:
            for frame in stream.decode(packet):
                begun = True
                yield frame
        except av.FFmpegError:
            if begun:
                raise


def stamp_s(container: InputContainer, frame: av.VideoFrame) -> float | None:
    # AVI stores no presentation times, and FFmpeg's guesses at them come out shuffled.
    stamp = frame.dts if container.format.name == "avi" else frame.pts
    return None if stamp is None else float(stamp * (frame.time_base or 0))


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    if container.format.name != "mpjpeg":
        yield from container.demux(stream)
        return
    # A saved HTTP stream ends anywhere in its last part, which FFmpeg takes for damage.
    reach = 0
    try:
        for packet in container.demux(stream):
            reach = (packet.pos or 0) + 2 * packet.size
            if not packet.is_corrupt:
                yield packet
    except av.FFmpegError:
        if reach < (container.size or 0):
            raise


def _declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The video stream's duration in the header, or 0. The container's duration may be that of the audio."""
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    if "mp4" in container.format.name:
        return float((stream.duration or 0) * (stream.time_base or 0))
    if match := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
    return 0.0
