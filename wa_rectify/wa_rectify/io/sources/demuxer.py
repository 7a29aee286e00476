"""The pictures and sound of a live stream that FFmpeg has opened."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

import av
from av.container import InputContainer

from wa_rectify.errors import InputError
from wa_rectify.io.codecs.decoders import open_decoder
from wa_rectify.io.files.container import avoid_decoder_deadlock, tagged_pixel_aspect
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.packets import LATE_NS, receive_packets

# Over a minute of any usual codec, which covers the wait for a key frame.
_MAX_SOUND_FRAMES = 4096


def decode_captures(
    container: InputContainer,
    name: str,
    decoder: str,
    timeout_s: float = math.inf,
    on_close: Callable[[], None] = lambda: None,
) -> Iterator[Capture]:
    """It closes the container in the end, and then calls `on_close`."""

    def close() -> None:
        container.close()
        on_close()

    if not container.streams.video or not container.streams.video[0].codec_context:
        close()
        raise InputError(f"{name} sends no video that can be decoded. Set the camera to H.264 or H.265.")
    stream, yielded_ns = avoid_decoder_deadlock(container.streams.video[0]), 0
    sound: deque[av.AudioFrame] = deque(maxlen=_MAX_SOUND_FRAMES)
    with ExitStack() as stack:
        decode = None
        packets = stack.enter_context(closing(receive_packets(_demux(container, sound), close, timeout_s)))
        for (packet, arrival_ns), is_newest in packets:
            if decode is None:
                if decoder != "ffmpeg":
                    _read_tags(stream, packet)
                decode = stack.enter_context(open_decoder(stream, name, decoder))
            # A damaged packet spoils the picture only until the next key frame.
            with suppress(av.InvalidDataError):
                for capture in decode(packet, arrival_ns):
                    if is_newest or time.time_ns() - yielded_ns > LATE_NS:
                        yielded_ns, capture.pixel_aspect = time.time_ns(), tagged_pixel_aspect(stream)
                        capture.sound = [sound.popleft() for _ in range(len(sound))]
                        yield capture


def _read_tags(stream: av.VideoStream, key_frame: av.Packet) -> None:
    """Other decoders take the colour and aspect tags from FFmpeg, whose probe may have seen no frame."""
    if stream.codec_context.format is None:
        with suppress(av.FFmpegError):
            stream.codec_context.decode(key_frame)


def _demux(container: InputContainer, sound: deque[av.AudioFrame]) -> Iterator[av.Packet]:
    """The video's packets. Sound is decoded at once, from the first key frame on, so lag drops none."""
    video, has_begun = container.streams.video[0], False
    audio = [stream for stream in container.streams.audio if stream.codec_context][:1]
    for packet in container.demux(video, *audio):
        if packet.stream is video:
            has_begun = has_begun or packet.is_keyframe
            yield packet
            continue
        if has_begun and packet.size:
            with suppress(av.FFmpegError, ValueError):
                sound.extend(audio[0].decode(packet))
        # An empty packet lets the reading thread end, even if only sound comes.
        yield av.Packet()
