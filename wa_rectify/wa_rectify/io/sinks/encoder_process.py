"""The helper process of a `LiveEncoder`. It replies to each `Request` with frames or an error message."""

from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import av

from wa_rectify.errors import InputError
from wa_rectify.io.codecs import gstreamer
from wa_rectify.io.codecs.encoders import GstEncoder, X264Encoder, open_encoder
from wa_rectify.io.codecs.encoding import CodedFrame, Encoding
from wa_rectify.io.connection import PATIENCE_S
from wa_rectify.io.frames.colour import resized_planes
from wa_rectify.runtime.processes import answer_requests
from wa_rectify.runtime.shared_array import SharedArray


class Request(NamedTuple):
    """For the picture in shared memory."""

    slot: int
    shape: tuple[int, ...]
    encoding: Encoding
    needs_key_frame: bool


class _Server:
    def __init__(self, pictures: SharedArray) -> None:
        self._pictures, self._stack = pictures, ExitStack()
        self._encoder: X264Encoder | GstEncoder | None = None
        self._encoding: Encoding | None = None

    def encode(self, request: Request) -> list[CodedFrame] | str:
        encoding = request.encoding
        try:
            # A new encoder is the one way to get a key frame from every kind.
            if not self._encoder or encoding != self._encoding or request.needs_key_frame:
                self._stack.close()
                self._encoder = self._stack.enter_context(closing(open_encoder(encoding)))
                self._encoding = encoding
            planes = resized_planes(self._pictures.shaped(request.shape), encoding.size)
            return self._encoder.encode(planes, request.slot)
        except (av.FFmpegError, InputError) as error:
            self._encoder = None
            if isinstance(error, InputError):
                return str(error)
            return f"Cannot encode the video: {error.strerror}. Try a smaller stream_size."


def serve(connection: Connection) -> None:
    encoder, memory = connection.recv()
    if encoder != "ffmpeg":
        # Loading can be slow, so do it before the watchdog runs. The first frame reports any failure.
        with suppress(InputError):
            gstreamer.load_library()
    answer_requests(connection, _Server(SharedArray(memory)).encode, PATIENCE_S)
