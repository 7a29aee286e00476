"""A video file's sound, as gapless stereo samples."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from wa_rectify.arrays import Array
from wa_rectify.io.files.container import open_container

SOUND_RATE_HZ = 48000
WAIT_FOR_SOUND_S = 0.5
"""A file's tracks are fixed when it begins, and a camera's first sound may come after its first picture."""
# A decoder needs a few packets before its output is right.
_PREROLL_S = 0.5
# Stamps jitter by less than this, and a lost packet leaves more.
_JITTER = SOUND_RATE_HZ * 15 // 1000
_SILENCE = 4096


def has_playable_sound(path: Path) -> bool:
    return next(_stamped_blocks(path, None), None) is not None


def sound_blocks(path: Path, from_s: float, count: int, can_seek: bool) -> Iterator[Array]:
    """Blocks of shape (2, n), with `count` samples in all, from the time `from_s` of the file's own clock."""
    blocks = _stamped_blocks(path, from_s - _PREROLL_S if can_seek else None)
    first = next(blocks, None)
    if can_seek and (first is None or first[0] > from_s):  # The seek may have landed late.
        first, blocks = None, _stamped_blocks(path, None)
    done, position = 0, None
    for stamp_s, block in chain([first] if first else [], blocks):
        stamped = round((stamp_s - from_s) * SOUND_RATE_HZ)
        if position is None or abs(stamped - position) > _JITTER:
            position = stamped
        start = min(max(position, done), count)
        yield from silence(start - done)
        kept = block[:, start - position :][:, : count - start] if start < count else block[:, :0]
        done, position = start + kept.shape[1], position + block.shape[1]
        if kept.size:
            yield kept
        if done == count:
            return
    yield from silence(count - done)


def silence(count: int) -> Iterator[Array]:
    for start in range(0, count, _SILENCE):
        yield np.zeros((2, min(_SILENCE, count - start)), np.float32)


def as_audio_frames(blocks: Iterable[Array]) -> Iterator[av.AudioFrame]:
    """Their stamps count the samples, from 0."""
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), format="fltp", layout="stereo")
        frame.sample_rate, frame.time_base, frame.pts = SOUND_RATE_HZ, Fraction(1, SOUND_RATE_HZ), position
        position += frame.samples
        yield frame


def _stamped_blocks(path: Path, seek_s: float | None) -> Iterator[tuple[float, Array]]:
    """The first track that can be decoded, with each block's time."""
    with open_container(path) as container:
        stream = next((stream for stream in container.streams.audio if stream.codec_context), None)
        if stream is None:
            return
        if seek_s is not None:
            with suppress(av.FFmpegError):
                container.seek(int(seek_s * av.time_base))
        next_s = shift_s = 0.0
        is_first = True
        for frame in Resampler()(chain(_decoded(container, stream), [None])):
            stamp_s = next_s if frame.time is None else frame.time + shift_s
            if stamp_s < next_s - 1 and not is_first:  # The clock starts again where recordings were joined.
                shift_s, stamp_s = shift_s + next_s - stamp_s, next_s
            next_s, is_first = stamp_s + frame.samples / SOUND_RATE_HZ, False
            yield stamp_s, stereo_block(frame)


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """A damaged packet leaves a gap."""
    if hasattr(av.stream, "Discard"):  # Then an MP4's pictures are not even read. Old PyAV lacks this.
        for other in container.streams.video:
            other.discard = av.stream.Discard.all
    for packet in container.demux(stream):
        with suppress(av.FFmpegError):
            yield from stream.decode(packet)


class Resampler:
    """To our rate, from any changing format. Mono stays mono, since FFmpeg would make it quieter."""

    def __init__(self) -> None:
        self._resampler, self._kind = av.AudioResampler(), ("", "", 0)

    def __call__(self, frames: Iterable[av.AudioFrame | None]) -> Iterator[av.AudioFrame]:
        """None flushes it."""
        for frame in frames:
            with suppress(av.FFmpegError, ValueError):
                if frame is not None and self._kind != (
                    kind := (frame.format.name, frame.layout.name, frame.sample_rate)
                ):
                    layout = "mono" if frame.layout.nb_channels == 1 else "stereo"
                    self._resampler, self._kind = av.AudioResampler("fltp", layout, SOUND_RATE_HZ), kind
                yield from self._resampler.resample(frame)


def stereo_block(frame: av.AudioFrame) -> Array:
    return np.broadcast_to(np.nan_to_num(frame.to_ndarray()).clip(-1, 1), (2, frame.samples))
