"""Writing video files."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timezone
from fractions import Fraction
from io import BytesIO
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from wa_rectify.arrays import Array, Image
from wa_rectify.errors import InputError
from wa_rectify.io.codecs.muxer import Muxer, Sound
from wa_rectify.io.files.access import replacing
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.files.tags import NO_TAGS, Tags
from wa_rectify.io.files.video_tags import reserve_room, tag_mp4, v1_xml
from wa_rectify.io.frames.colour import planes_size, prepare_for_planes, to_planes, to_video_frame
from wa_rectify.views.sphere import Sphere

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
Footage = Iterator[tuple[int, Array, Sound | None]]
"""Each frame's pts, which counts frames, its yuv420p planes, and the sound that comes with it."""


def write_video(path: Path, images: Iterable[Image], rate: Fraction) -> int:
    """Writes H.264 that any player opens, and returns the number of frames."""
    return write_planes(path, enumerate(map(to_planes, images)), rate)


def write_planes(
    path: Path,
    frames: Iterable[tuple[int, Array]],
    rate: Fraction,
    bitrate_kbps: int = 0,
    sound: Iterator[av.AudioFrame] | None = None,
    tags: Tags = NO_TAGS,
) -> int:
    """Like `write_video`, from (pts, yuv420p) pairs. A pts counts frames at `rate`.

    `sound` is gapless float planar stereo from time 0. It is cut or padded to the video's length.
    """
    # With its index first, an MP4 plays while it downloads.
    muxer = {} if path.suffix.lower() == ".mkv" else {"movflags": "+faststart"}
    footage = _with_sound(frames, sound, rate) if sound else ((*frame, None) for frame in frames)
    try:
        with replacing(path) as temporary:
            return encode_into(temporary, footage, rate, muxer, x264_options(bitrate_kbps), tags)
    except av.FFmpegError as error:
        raise InputError(f"Cannot encode {path}: {error.strerror}. Try a smaller size.") from None


def x264_options(bitrate_kbps: int) -> dict[str, str]:
    """For a file. With no bitrate, its quality is constant."""
    return {"preset": "veryfast", **({"b": f"{bitrate_kbps}k"} if bitrate_kbps else {"crf": "20"})}


def encode_into(
    path: Path,
    footage: Footage,
    rate: Fraction,
    muxer_options: dict[str, str],
    codec: dict[str, str],
    tags: Tags,
    wait_for_sound_s: float = 0,
) -> int:
    if (first := next(footage, None)) is None:
        return 0
    size = planes_size(first[1])
    sphere, is_mp4 = Sphere.of(tags.canvas, size), path.suffix.lower() != ".mkv"
    is_fragmented = "empty_moov" in muxer_options.get("movflags", "")
    untagged, count = sphere if is_mp4 else None, 0
    with (
        av.open(f"file:{path}", "w", container_options=muxer_options) as container,
        # AAC begins with a packet before time 0, which only an edit list or Matroska can express.
        closing(
            Muxer(container, round(wait_for_sound_s * rate), 0 if is_fragmented else -SOUND_RATE_HZ)
        ) as muxer,
    ):
        stream = _add_tagged_h264(container, rate, codec, sphere, is_mp4)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.thread_type = size, "FRAME"
        if tags.filmed_at:
            utc = tags.filmed_at.astimezone(timezone.utc)
            container.metadata["creation_time"] = utc.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        for pts, planes, sound in chain([first], footage):
            frame = to_video_frame(planes)
            frame.pts, count = pts, count + 1
            muxer.add_sound(sound)
            muxer.mux(stream.encode(frame))
            # A fragmented file has its index from the start, and may never be closed.
            if untagged and is_fragmented and muxer.has_begun:
                _tag(path, untagged)
                untagged = None
        muxer.mux(stream.encode())
    if untagged:
        _tag(path, untagged)
    return count


def add_h264(container: OutputContainer, rate: Fraction | int, options: dict[str, str]) -> av.VideoStream:
    """Adds a stream for frames from `to_planes`, whose `pts` counts frames at `rate`."""
    stream = container.add_stream("libx264", rate, options)
    prepare_for_planes(stream.codec_context, rate)
    return stream


def _add_tagged_h264(
    container: OutputContainer, rate: Fraction, options: dict[str, str], sphere: Sphere | None, is_mp4: bool
) -> av.VideoStream:
    if sphere is None or is_mp4:
        if sphere:
            reserve_room(container)
        return add_h264(container, rate, options)
    with av.open(_empty_tagged_mp4(sphere), "r") as template:
        stream = container.add_stream_from_template(template.streams.video[0], opaque=False)
    encoder = stream.codec_context
    # The encoder must make headers of its own, in place of the template's.
    encoder.extradata, encoder.framerate = None, rate
    encoder.options = {**options, "flags": "+global_header"}
    if xml := v1_xml(sphere):
        stream.metadata["spherical-video"] = xml
    prepare_for_planes(encoder, rate)
    return stream


def _empty_tagged_mp4(sphere: Sphere) -> BytesIO:
    file = BytesIO()
    with av.open(file, "w", "mp4", container_options={"movflags": "empty_moov"}) as container:
        reserve_room(container)
        encoder = add_h264(container, 1, {"preset": "ultrafast"}).codec_context
        encoder.width = encoder.height = 16
        container.start_encoding()
    tag_mp4(file, sphere)
    file.seek(0)
    return file


def _tag(path: Path, sphere: Sphere) -> None:
    with path.open("r+b") as file:
        tag_mp4(file, sphere)


def _with_sound(
    frames: Iterable[tuple[int, Array]], sound: Iterator[av.AudioFrame], rate: Fraction
) -> Footage:
    start, waiting = 0, np.zeros((2, 0), np.float32)
    for pts, planes in frames:
        count = round((pts + 1) * SOUND_RATE_HZ / rate) - start
        while waiting.shape[1] < count:
            frame = next(sound, None)
            waiting = np.hstack([waiting, frame.to_ndarray() if frame else np.zeros((2, count), np.float32)])
        yield pts, planes, Sound(start, waiting[:, :count])
        start, waiting = start + count, waiting[:, count:]
