"""What the user wants an image to show."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from wa_rectify.options.base import Settings, Size, pair

SphereProjection = Literal["cylindrical", "equirectangular", "planar"]
ProjectionName = Literal[SphereProjection, "top", "bowl"]
ANGLES = "yaw_deg", "pitch_deg", "roll_deg"

_HorizontalFov = Annotated[float, Field(ge=0, le=360)]
_VerticalFov = Annotated[float, Field(ge=0, le=180)]


class Framing(Settings):
    """The settings that the views of one camera and of a rig share."""

    projection: ProjectionName = "cylindrical"
    size: Size = Field(
        None,
        description="WIDTHxHEIGHT in pixels. A side of 0 follows from the other, as in 1920x0. "
        "auto matches the cameras' resolution.",
    )
    keep_proportions: bool = Field(
        False,
        description="When the size has another shape than the view: trim the view (or pad it, if the crop "
        "is all) instead of stretching it.",
    )
    crop: Literal["inside", "all"] = Field(
        "inside",
        description="inside: the largest view with no black edge. all: everything that the cameras see.",
    )
    fov_deg: Annotated[tuple[_HorizontalFov, _VerticalFov] | None, BeforeValidator(pair)] = Field(
        None,
        description="HORIZONTALxVERTICAL field of view in degrees, as in 180x60. A side of 0 follows from "
        "the size, as in 90x0. auto follows the crop.",
    )
    yaw_deg: float = Field(0.0, ge=-180, le=180, description="Turn the view right, in degrees.")
    pitch_deg: float = Field(0.0, ge=-90, le=90, description="Tilt the view up, in degrees.")
    roll_deg: float = Field(0.0, ge=-180, le=180, description="Roll the view clockwise, in degrees.")

    shift_deg: float = Field(
        0.0,
        ge=-90,
        le=90,
        description="Slide the picture up without tilting it, so that uprights stay upright.",
    )

    @field_validator("fov_deg")
    @classmethod
    def _is_wide_enough(cls, fov_deg: tuple[float, float] | None) -> tuple[float, float] | None:
        if fov_deg and (not any(fov_deg) or any(0 < side < 1 for side in fov_deg)):
            raise ValueError("give at least 1 degree, or 0 for one side that follows from the size")
        return fov_deg


class CameraView(Framing):
    """A view of one camera."""

    projection: SphereProjection = Field(
        "planar",
        description="planar is a virtual pan, tilt and zoom camera. cylindrical and equirectangular unroll "
        "a fisheye into a panorama.",
    )
    mount: Literal["wall", "ceiling", "floor"] = Field(
        "wall",
        description="Whether the camera looks level, straight down or straight up. The view's angles are "
        "from the horizon. On a ceiling, a yaw of 0 is towards the top of the frame.",
    )


def plain_settings(view: Framing) -> dict[str, object]:
    """As parameters, options and forms take them: a pair is text, such as 180x60, and no pair is auto."""

    def plain(value: object) -> object:
        if isinstance(value, tuple):
            return "x".join(f"{side:g}" for side in value)
        return "auto" if value is None else value

    return {name: plain(value) for name, value in view}
