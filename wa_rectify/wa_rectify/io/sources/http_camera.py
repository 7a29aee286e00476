"""What an HTTP camera answers with: MJPEG, one picture a request, or a video for FFmpeg."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPResponse, IncompleteRead
from types import SimpleNamespace
from typing import Any

import av
import cv2

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.files.container import PIXEL_LIMIT, tagged_pixel_aspect
from wa_rectify.io.files.image_file import decoded
from wa_rectify.io.frames.colour import from_video_frame
from wa_rectify.io.http_client import HttpClient
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.jpeg_stream import (
    END_OF_IMAGE,
    MAX_PICTURE_BYTES,
    START_OF_IMAGE,
    NoJpegError,
    split_jpegs,
)
from wa_rectify.io.sources.packets import receive_packets

POLL_HZ = 10
_HEAD_BYTES = 512
_MAX_BAD_PICTURES = 10
_JPEG = re.compile(rb"[\0\s -~]*\xff\xd8\xff")
_OTHER_PICTURE = re.compile(rb"\x89PNG|BM....\0\0\0\0|RIFF....WEBP", re.DOTALL)
_PLAYLIST = re.compile(rb"#EXTM3U|<MPD\b|\Av=0\s")
_TEXT = re.compile(rb"[\s -~\x80-\xfe]*")
_PAGE = re.compile(rb"<(!doctype html|html|head|body|script|meta|form)\b", re.IGNORECASE)
_ADVICE = "Give the URL of the camera's stream or snapshot, which its manual names."


class Reply:
    """A response's body, told by its first bytes, since cameras often give a wrong Content-Type."""

    def __init__(self, response: HTTPResponse) -> None:
        self._response, self.close = response, response.close
        content_type = response.headers.get("Content-Type", "").lower()
        self._is_multipart, has_length = "multipart" in content_type, response.length is not None
        self._is_snapshot = has_length and content_type.startswith("image/")
        if self._is_multipart:
            response.length = None
        self._unread = head = b""
        while len(head) < _HEAD_BYTES and not _JPEG.match(head) and (more := self.read(_HEAD_BYTES)):
            head += more
        self._unread, self._head = head, head[:_HEAD_BYTES]
        self._is_jpeg = bool(_JPEG.match(head))
        if self._is_jpeg and self._is_snapshot:
            # The JPEG's own end counts, since the length may be too short.
            response.length = None
        self._is_other_picture = bool(_OTHER_PICTURE.match(head))
        self._is_text = not self._is_jpeg and bool(_TEXT.fullmatch(self._head))
        is_playlist = self._is_text and bool(_PLAYLIST.search(self._head))
        # A stream may begin in the middle of a picture.
        is_mjpeg = self._is_multipart or ("jpeg" in content_type and not self._is_text)
        self.has_pictures = self._is_jpeg or self._is_other_picture or is_mjpeg
        self.is_video = not self.has_pictures and (is_playlist or not self._is_text)
        self.needs_url = is_playlist or has_length
        """FFmpeg must make its own requests to follow a playlist, or to seek in a file."""

    def read(self, size: int = 1 << 16) -> bytes:
        """What has arrived. It waits only if nothing has."""
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        try:
            return self._response.read1(size)
        except IncompleteRead:
            return b""

    def pictures(self) -> Iterator[bytes]:
        if self._is_other_picture:
            data = bytearray()
            while len(data) < MAX_PICTURE_BYTES and (more := self.read()):
                data += more
            yield bytes(data)
        elif self.has_pictures:
            for jpeg in split_jpegs(self.read):
                yield jpeg
                # What follows a photograph in its file is a preview or a gain map.
                if self._is_snapshot:
                    return

    def fault(self, url: Url) -> InputError:
        """Why it gives no picture."""
        if not self._head:
            return InputError(f"{url} answers with nothing. Is the camera still starting? {_ADVICE}")
        if self._is_text and _PAGE.search(self._head):
            return InputError(
                f"{url} answers with an HTML web page, such as its login or its viewer, and not with a "
                f"picture. {_ADVICE}"
            )
        if self._is_multipart or self._is_jpeg:
            return InputError(f"{url} answers, but with no whole JPEG picture. Set it to MJPEG, or use RTSP.")
        found = "text" if self._is_text else "data of an unknown format"
        return InputError(f"{url} answers with {found}, which is not a picture or a video. {_ADVICE}")


def picture_captures(client: HttpClient, first: Reply, url: Url) -> Iterator[Capture]:
    decoder, bad_count = _PictureDecoder(str(url)), 0
    packets = _packets(client, first, url)
    with closing(receive_packets(packets, packets.close)) as received:
        for (packet, arrival_ns), _ in received:
            if capture := decoder.capture(packet, arrival_ns):
                bad_count = 0
                yield capture
            elif (bad_count := bad_count + 1) >= _MAX_BAD_PICTURES:
                raise InputError(
                    f"The pictures of {url} are damaged, cut short or too large to decode. "
                    "Lower the camera's resolution or quality."
                )


def _packets(client: HttpClient, reply: Reply, url: Url) -> Generator[av.Packet, None, None]:
    """A camera that ends its reply after one picture is asked again."""
    asked_s = time.monotonic()
    while True:
        count = 0
        with closing(reply):
            try:
                for picture in reply.pictures():
                    packet, count = av.Packet(len(picture)), count + 1
                    packet.update(picture)
                    packet.is_keyframe = True
                    yield packet
            except NoJpegError:
                count = 0
        if not count:
            raise reply.fault(url)
        if count > 1:
            return
        time.sleep(max(0, asked_s + 1 / POLL_HZ - time.monotonic()))
        asked_s = time.monotonic()
        reply = Reply(client.get())


class _PictureDecoder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lenient, self._strict = (av.CodecContext.create("mjpeg", "r") for _ in range(2))
        self._lenient.options = dict(PIXEL_LIMIT)
        self._strict.options = {**PIXEL_LIMIT, "err_detect": "explode"}

    def capture(self, packet: av.Packet, arrival_ns: int) -> Capture | None:
        data = bytes(packet)
        if not data.startswith(START_OF_IMAGE):
            image = decoded(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION, self._name)
            return None if image is None else Capture.of(image, arrival_ns)
        # Some cameras leave out the end marker. Only decoding tells that from a picture that was cut short.
        decoder = self._lenient if data.endswith(END_OF_IMAGE) else self._strict
        with suppress(av.FFmpegError):
            for frame in decoder.decode(packet):
                tags: Any = SimpleNamespace(sample_aspect_ratio=None, codec_context=decoder)
                capture = Capture(partial(from_video_frame, frame), arrival_ns)
                capture.pixel_aspect = tagged_pixel_aspect(tags)
                return capture
        return None
