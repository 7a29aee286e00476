"""Writing video files."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.files import replacing
from wa_rectify.media.colour import tag_colours, to_frame

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
_X264 = {"preset": "veryfast", "crf": "20"}


def write_video(path: Path, images: Iterable[Image], rate: Fraction) -> int:
    """Writes H.264 that any player opens, and returns the number of frames."""
    count = 0
    # With its index first, an MP4 plays while it downloads.
    options = {} if path.suffix.lower() == ".mkv" else {"movflags": "+faststart"}
    try:
        with replacing(path) as temporary, av.open(f"file:{temporary}", "w", options=options) as container:
            stream = container.add_stream("libx264", rate, _X264)
            encoder = stream.codec_context
            encoder.pix_fmt, encoder.thread_type = "yuv420p", "FRAME"
            tag_colours(encoder)
            for count, image in enumerate(images, 1):
                frame = to_frame(image)
                if count == 1:
                    encoder.width, encoder.height = frame.width, frame.height
                frame.pts, frame.time_base = count - 1, 1 / rate
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise InputError(f"Cannot encode {path}: {error.strerror}. Try a smaller size.") from None
    return count
