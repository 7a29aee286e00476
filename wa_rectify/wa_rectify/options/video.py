"""How cameras are read, and how video is sent and kept."""

import re
from array import array
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wa_rectify.errors import InputError
from wa_rectify.io.address import SERVER_SCHEMES, Url, expand_variables, redact
from wa_rectify.io.codecs.encoding import Encoding
from wa_rectify.options.base import LocalPath, Settings, Size

# What H.264's level 5.2 allows, and so what phones and hardware decoders take.
_PLAYABLE_SIDE, _PLAYABLE_PIXELS = 4096, 4096 * 2304
_BITS_A_PIXEL = 0.07


def _listed(value: Any) -> Any:
    """Options and launch arguments give a list as text: 0,-0.1 or [0, -0.1]. ROS may give an array."""
    value = value.tolist() if isinstance(value, array) else value
    return re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value


class DecoderOptions(Settings):
    rtsp_transport: Literal["tcp", "udp"] = Field(
        "tcp", description="How RTSP cameras send. Over udp, a lost packet smears the picture."
    )
    decoder: str = Field(
        "ffmpeg",
        min_length=1,
        description="What decodes live H.264 and H.265: ffmpeg, jetson for its hardware, or GStreamer "
        "elements such as: openh264dec ! videoconvert",
    )


class TimingOptions(Settings):
    time_offsets_s: Annotated[
        Sequence[Annotated[float, Field(ge=-3600, le=3600)]], BeforeValidator(_listed)
    ] = Field(
        [0.0],
        description="Seconds to add to each camera's times, in the cameras' order, as in 0,-0.1. "
        "A camera whose frames come late needs a negative one. Calibration suggests them.",
    )
    timeout_s: float = Field(
        0.5,
        gt=0,
        le=60,
        description="A camera's part turns black after this many seconds of silence, "
        "or after 2.5 of its frame intervals if that is longer.",
    )
    pool_s: float = Field(
        2.0,
        ge=0,
        le=60,
        description="Seconds over which a live calibration gathers frames. 0 takes one moment.",
    )

    def offsets_s(self, count: int) -> list[float]:
        if not any(self.time_offsets_s):
            return [0.0] * count
        if len(self.time_offsets_s) != count:
            raise InputError(
                f"There are {count} cameras, but {len(self.time_offsets_s)} time offsets. "
                "Give one for each camera, in order, with 0 for those that are on time."
            )
        return list(self.time_offsets_s)


class SoundOptions(Settings):
    sound: str = Field(
        "auto",
        min_length=1,
        description="Whose sound is kept: a camera's name, auto for the first camera that has any, or none.",
    )

    @property
    def sound_camera(self) -> str | None:
        return None if self.sound in ("auto", "none") else self.sound

    def sound_cameras(self, names: Sequence[str]) -> list[int]:
        """Those whose sound may be used, the most wanted first."""
        if self.sound_camera is None:
            return list(range(len(names))) if self.sound == "auto" else []
        if self.sound not in names:
            raise InputError(
                f"No camera is called {redact(self.sound)}. Set sound to {', '.join(names)}, auto or none."
            )
        return [names.index(self.sound)]


class EncoderOptions(SoundOptions):
    """Of live video, whether it is streamed or recorded."""

    bitrate_kbps: int = Field(
        0,
        ge=0,
        le=200_000,
        description="Kilobits a second. 0 follows the size: 4100 for 1400x1400 at 30 Hz. "
        "A command's video file then has a constant quality.",
    )
    stream_size: Size = Field(
        None,
        description="WIDTHxHEIGHT in pixels. A side of 0 follows from the other. "
        "auto is the picture's own size, shrunk if that is more than players take.",
    )
    stream_rate_hz: int = Field(30, ge=1, le=120, description="Frames a second, however fast pictures come.")
    keyframe_s: float = Field(
        1.0, ge=0.1, le=20, description="Seconds between key frames. A new viewer waits for one."
    )
    encoder: str = Field(
        "ffmpeg",
        min_length=1,
        description="What encodes H.264: ffmpeg, jetson for its hardware, or GStreamer elements such as: "
        "openh264enc bitrate={bps} gop-size={keyframes}. {kbps} is filled in too.",
    )

    @property
    def frames_a_key(self) -> int:
        return max(1, round(self.keyframe_s * self.stream_rate_hz))

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """With even sides, as H.264 needs."""
        wide, high = self.stream_size or (0, 0)
        fits = min(1, _PLAYABLE_SIDE / max(width, height), (_PLAYABLE_PIXELS / (width * height)) ** 0.5)
        scale = max(wide / width, high / height) or fits
        return max(2, 2 * round((wide or scale * width) / 2)), max(2, 2 * round((high or scale * height) / 2))

    def encoding_for(self, width: int, height: int) -> Encoding:
        size = self.size_for(width, height)
        bits = max(100_000, int(_BITS_A_PIXEL * size[0] * size[1] * self.stream_rate_hz))
        return Encoding(
            self.encoder, size, self.stream_rate_hz, 1000 * self.bitrate_kbps or bits, self.frames_a_key
        )


class RecordingOptions(Settings):
    record: LocalPath = Field("", description="A folder to record into, in segments.")
    segment_s: float = Field(
        60.0, ge=1, le=86400, description="The length of a segment, in seconds. It ends at a key frame."
    )
    record_limit_gb: float = Field(
        0.0,
        ge=0,
        description="The oldest segments are deleted to keep them all under this many gigabytes. "
        "0 keeps the limit that the folder was last given, or else takes 10.",
    )


class StreamingOptions(Settings):
    stream: str = Field(
        "", description="An rtmp, rtmps, rtsp or srt URL to stream to. ${NAME} is taken from the environment."
    )
    stream_at_start: bool = Field(
        True, description="Stream at once. Otherwise, wait for start_streaming or the console's button."
    )

    def url(self) -> Url | None:
        return Url.parse(expand_variables(self.stream), SERVER_SCHEMES) if self.stream else None


class OutputOptions(RecordingOptions, EncoderOptions, StreamingOptions):
    """Where live video goes, and how it is encoded."""


class RunOptions(OutputOptions, DecoderOptions):
    """A command's options for live video."""

    seconds: float = Field(
        0.0,
        ge=0,
        description="The length of the video, or of a live run. 0 goes on to the end, or until Ctrl-C.",
    )
