"""Puts coded video into a container, with sound beside it as AAC."""

from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from wa_rectify.arrays import Array
from wa_rectify.io.files.sound import SOUND_RATE_HZ, as_audio_frames, silence

_BITS_A_SECOND = 128_000


class Sound(NamedTuple):
    start: int
    """In samples from the video's time 0."""
    samples: Array
    """Of shape (2, n). A gap after the previous `Sound` is filled with silence."""


class Muxer:
    """A container's tracks are fixed at its first packet. It has sound if some was added by then."""

    def __init__(self, container: OutputContainer, wait_frames: int = 0, earliest: int = 0) -> None:
        """It holds back up to `wait_frames` while no sound has come.

        Sound before the sample `earliest` is dropped. Only some containers take a negative time.
        """
        self._container = container
        self._wait_frames, self._earliest = wait_frames, earliest
        self._held: list[av.Packet] = []
        self._pending: list[Array] = []
        self._position: int | None = None
        self._end = 0
        self._stream: av.AudioStream | None = None
        self.has_begun = self._has_failed = False

    @property
    def is_without_sound(self) -> bool:
        """Whether it is too late to add any."""
        return self.has_begun and self._stream is None

    def add_sound(self, sound: Sound | None) -> None:
        """It is written with the next video."""
        if sound is None or self.is_without_sound:
            return
        if self._position is None:
            self._position = self._end = min(sound.start, 0)
        self._pending += [*silence(sound.start - self._end), sound.samples]
        self._end = sound.start + sound.samples.shape[1]

    def mux(self, video: list[av.Packet]) -> None:
        self._held += video
        if self._held and (self.has_begun or self._pending or len(self._held) > self._wait_frames):
            self._write()

    def close(self) -> None:
        """Before the container is closed. After a failure it writes nothing, or it would connect again."""
        if self._has_failed:
            return
        if self._held or self.has_begun:
            self._write()
        if self._stream:
            self._mux_sound(self._stream.encode())

    def _write(self) -> None:
        self._has_failed = True
        if self._pending and not self.has_begun:
            self._stream = self._container.add_stream("aac", SOUND_RATE_HZ, layout="stereo")
            self._stream.codec_context.bit_rate = _BITS_A_SECOND
        self.has_begun, video, self._held = True, self._held, []
        self._container.mux(video)
        if self._stream and self._position is not None:
            blocks, self._pending = [block for block in self._pending if block.size], []
            for frame in as_audio_frames([np.hstack(blocks)] if blocks else []):
                frame.pts, self._position = self._position, self._position + frame.samples
                self._mux_sound(self._stream.encode(frame))
        self._has_failed = False

    def _mux_sound(self, packets: list[av.Packet]) -> None:
        self._container.mux([packet for packet in packets if (packet.pts or 0) >= self._earliest])
