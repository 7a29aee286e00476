"""What a live encoder is told, and what it gives."""

from typing import NamedTuple


class Encoding(NamedTuple):
    """What `EncoderOptions` come to for one size of picture."""

    encoder: str
    size: tuple[int, int]
    rate_hz: int
    bits_a_second: int
    frames_a_key: int


class CodedFrame(NamedTuple):
    slot: int
    """Its time, in frames."""
    data: bytes
    """Annex B. A key frame has the headers, so a container can begin at any."""
    is_key: bool
