"""The parameters of image topics and of the rectify node."""

from typing import Annotated, Literal

from pydantic import Field

from wa_rectify.options.base import NOT_AT_LAUNCH, Settings

CameraName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$")]


class CompressionOptions(Settings):
    jpeg_quality: int = Field(85, ge=1, le=100, description="The quality of each /compressed topic.")


class EncodingOptions(Settings):
    view_encoding: Literal["bgr8", "nv12"] = Field(
        "bgr8",
        description="Of /panorama and the other views. nv12 is half the bytes, and is what a video encoder "
        "reads. It makes an odd side one pixel longer.",
    )


class TransportOptions(Settings):
    image_transport: Annotated[Literal["raw", "compressed"], NOT_AT_LAUNCH] = Field(
        "raw",
        description="Which form of an image topic is read where both are published. Between hosts, use "
        "compressed.",
    )


class RectifyNodeOptions(Settings):
    camera: Annotated[CameraName, NOT_AT_LAUNCH] = Field(
        "camera", description="The camera's name, which begins each of its topics."
    )
