"""Network cameras and V4L2 devices."""

import time
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.parse import parse_qsl

import av
from av.container import InputContainer

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.connection import PATIENCE_S, explained, secure_options, unsupported_digest, wrong_protocol
from wa_rectify.io.files.container import LENIENT_METADATA
from wa_rectify.io.http_client import HttpClient
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.demuxer import decode_captures
from wa_rectify.io.sources.http_camera import Reply, picture_captures
from wa_rectify.io.sources.packets import KEY_FRAME_PATIENCE_S, report_wait
from wa_rectify.options.video import DecoderOptions

# By default, FFmpeg probes a stream for seconds before it gives the first frame.
_NO_PROBING = {"analyzeduration": "1", "fpsprobesize": "0"}
_READ_TIMEOUT_S = 3
_DEVICE_OPTIONS = {"size": "video_size", "rate": "framerate", "format": "input_format"}


def network_captures(url: Url, settings: DecoderOptions) -> Iterator[Capture]:
    """One connection's frames. It ends only with an InputError."""
    was_up = False
    try:
        connect = _connect_http if url.scheme.startswith("http") else _connect_stream
        captures = connect(url, settings)
        was_up = True
        yield from captures
    except (av.FFmpegError, OSError, EOFError, HTTPException) as error:
        raise explained(error, url, was_up=was_up) from None


def _connect_stream(url: Url, settings: DecoderOptions) -> Iterator[Capture]:
    options = secure_options(url)
    if url.scheme.startswith("rtsp"):
        container = _open_rtsp(url, options | {"rtsp_transport": settings.rtsp_transport})
    elif url.scheme.startswith("rtmp"):
        container = _open_rtmp(url, options)
    else:
        container = _open(url.secret, options)
    return decode_captures(container, str(url), settings.decoder, _READ_TIMEOUT_S)


def _open_rtsp(url: Url, options: dict[str, str]) -> InputContainer:
    try:
        # The smallest probe ends at the first packet. Any other waits a second for sound that never comes.
        return _open(url.secret, options | {"allowed_media_types": "video+audio", "probesize": "32"})
    except (av.HTTPUnauthorizedError, av.ExitError, ConnectionRefusedError):
        raise
    except av.FFmpegError:
        pass
    try:
        # Some cameras offer sound, and then refuse to set it up.
        return _open(url.secret, options | {"allowed_media_types": "video"})
    except av.InvalidDataError:
        raise wrong_protocol(url) from None


def _open_rtmp(url: Url, options: dict[str, str]) -> InputContainer:
    """A server may send nothing before a key frame, and FFmpeg loses that frame if its probe timed out."""
    start_s = time.monotonic()
    container = _open(url.secret, options)
    waited_s = time.monotonic() - start_s
    decoders = [stream.codec_context for stream in container.streams.video]
    if waited_s < PATIENCE_S or any(decoder and decoder.format for decoder in decoders):
        return container
    container.close()
    report_wait("silent", waited_s)
    return _open(url.secret, options, KEY_FRAME_PATIENCE_S)


def _connect_http(url: Url, settings: DecoderOptions) -> Iterator[Capture]:
    client = HttpClient(url)
    reply = Reply(client.get())
    if reply.has_pictures:
        return picture_captures(client, reply, url)
    try:
        if not reply.is_video:
            raise reply.fault(url)
        if reply.needs_url:
            reply.close()
            return _connect_stream(url, settings)
        # FFmpeg reads on from this reply, since some servers take only one connection.
        return decode_captures(_open(reply, {}), str(url), settings.decoder, _READ_TIMEOUT_S, reply.close)
    except Exception as error:
        reply.close()
        if isinstance(error, av.HTTPUnauthorizedError) and (fault := unsupported_digest(url, client.offered)):
            raise fault from None
        if isinstance(error, av.InvalidDataError | EOFError):
            raise reply.fault(url) from None
        raise


def _open(source: Any, options: dict[str, str], patience_s: float | None = None) -> InputContainer:
    timeouts_s = patience_s or PATIENCE_S, KEY_FRAME_PATIENCE_S + _READ_TIMEOUT_S
    # With plain `options`, old PyAV crashes on streams that appear late, as RTMP's do.
    return av.open(
        source, "r", container_options=_NO_PROBING | options, timeout=timeouts_s, **LENIENT_METADATA
    )


def device_options(text: str) -> tuple[str, dict[str, str]]:
    """Splits a name such as /dev/video0?size=1280x720&rate=30&format=mjpeg into path and FFmpeg options."""
    path, _, query = text.partition("?")
    asked = dict(parse_qsl(query, keep_blank_values=True))
    for name in asked.keys() - _DEVICE_OPTIONS.keys():
        raise InputError(f"A device has no option {name!r}. Write {path}?size=1280x720&rate=30&format=mjpeg.")
    return path, {_DEVICE_OPTIONS[name]: value for name, value in asked.items()}


def device_captures(path: str, options: dict[str, str], decoder: str) -> Iterator[Capture]:
    try:
        container = av.open(path, format="v4l2", container_options=_NO_PROBING | options)
        yield from decode_captures(container, path, decoder)
    except (av.FFmpegError, EOFError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', 'it stopped')}. Check that it is a camera and "
            "plugged in, that nothing else uses it, that you are in the group video, and its format."
        ) from None
