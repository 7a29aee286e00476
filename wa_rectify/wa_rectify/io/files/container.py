"""Opening a video file with PyAV, and finding its tracks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from wa_rectify.arrays import MAX_PIXELS
from wa_rectify.errors import InputError

_IS_OLD_PYAV = int(av.__version__.split(".")[0]) < 19
# Before version 19, PyAV refuses a file whose title is not UTF-8, unless it is told not to.
LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if _IS_OLD_PYAV else {}
# With this option, FFmpeg refuses a larger frame before it allocates memory.
PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}
# Opening also decodes a frame. But old PyAV crashes if it has options and a stream appears late, as in FLV.
_OPEN_OPTIONS = LENIENT_METADATA if _IS_OLD_PYAV else {"options": PIXEL_LIMIT}
_NOT_FILMED = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        # Without "file:", FFmpeg takes the text before a colon for a protocol.
        with av.open(f"file:{path}", "r", **_OPEN_OPTIONS) as container:
            yield container
    except av.FFmpegError as error:
        raise damage_error(path, str(error.strerror).lower()) from None


def damage_error(path: Path, cause: str) -> InputError:
    return InputError(
        f"Cannot read {path} as an image or a video: {cause}. If it is one, copy it again, "
        "or try to save what is left of it with: ffmpeg -i DAMAGED repaired.mp4"
    )


def video_tracks(container: InputContainer) -> tuple[list[av.VideoStream], list[av.VideoStream]]:
    """The cameras' tracks, and their low-resolution previews. Cover art and thumbnails are neither."""
    # FFmpeg would draw a text file as the frames of a terminal.
    streams = [] if container.format.name == "tty" else list(container.streams.video)
    streams = [stream for stream in streams if not stream.disposition & _NOT_FILMED] or streams[:1]
    streams = [stream for stream in streams if stream.frames != 1 and _pixels(stream)] or streams[:1]
    areas = list(map(_pixels, streams))
    largest = max(areas, default=0)
    # Beside one main track, a quarter of its pixels may be a dash camera's rear view.
    limit = largest / (4 if areas.count(largest) > 1 else 9)
    previews = [stream for stream in streams if 0 < _pixels(stream) <= limit]
    return [stream for stream in streams if stream not in previews], previews


def has_stated_rate(container: InputContainer, stream: av.VideoStream) -> bool:
    """Where a bare stream's own headers give no rate, FFmpeg makes one up. Ask after decoding a frame."""
    name = container.format.name
    is_bare = container.format.flags & av.format.Flags.no_timestamps.value or name.endswith("_pipe")
    return not is_bare or (stream.codec_context.name != "mjpeg" and bool(stream.codec_context.framerate))


def avoid_decoder_deadlock(stream: av.VideoStream) -> av.VideoStream:
    """The threads of FFmpeg 7.1's H.265 decoder can deadlock, so it gets only one."""
    decoder = stream.codec_context
    if decoder and decoder.name == "hevc" and av.library_versions["libavcodec"] < (62,):
        decoder.thread_count = 1
    return stream


def tagged_pixel_aspect(stream: av.VideoStream) -> float | None:
    """A pixel's width over its height. A tag of 1:1 is ignored, since many encoders always write that."""
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    return aspect if aspect != 1 and 0.25 <= aspect <= 4 else None


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height if stream.codec_context else 0
