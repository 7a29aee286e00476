"""Puts H.264 that was encoded elsewhere into a container."""

from contextlib import closing
from fractions import Fraction
from io import BytesIO

import av
from av.container import OutputContainer

from wa_rectify.io.codecs.encoding import CodedFrame


class H264Track:
    """A container's video, whose time starts at the key frame `first`."""

    def __init__(self, container: OutputContainer, first: CodedFrame, rate_hz: int) -> None:
        self._first_slot, self._time_base = first.slot, Fraction(1, rate_hz)
        with closing(av.open(BytesIO(first.data), "r", "h264")) as template:
            # Without `opaque`, PyAV may open an encoder, whose headers then replace these.
            self._stream = container.add_stream_from_template(template.streams.video[0], opaque=True)

    def packet(self, frame: CodedFrame) -> av.Packet:
        packet = av.Packet(frame.data)
        packet.stream, packet.is_keyframe, packet.time_base = self._stream, frame.is_key, self._time_base
        packet.pts = packet.dts = frame.slot - self._first_slot
        packet.duration = 1
        return packet
