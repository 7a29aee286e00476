"""What the user wants the panorama to show."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wa_rectify.arrays import MAX_SIDE
from wa_rectify.settings import Settings

ProjectionName = Literal["cylindrical", "equirectangular", "planar"]


def _pair(value: Any) -> Any:
    """Options and ROS parameters give a pair as text, such as 1920x1080, and no pair as "auto"."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() in ("", "auto"):
        return None
    parts = re.split(r"\s*[xX×]\s*", value.strip())
    if len(parts) != 2:
        raise ValueError(f"{value!r} is not two numbers with an x between them, such as 180x60")
    return parts


_Side = Annotated[int, Field(ge=0, le=MAX_SIDE)]
_Across = Annotated[float, Field(ge=1, le=360)]
_Upright = Annotated[float, Field(ge=1, le=180)]


class View(Settings):
    projection: ProjectionName = Field(
        "cylindrical",
        description="cylindrical keeps upright things upright. equirectangular also reaches straight up and "
        "down. planar keeps every line straight, but shows at most 140°.",
    )
    size: Annotated[tuple[_Side, _Side] | None, BeforeValidator(_pair)] = Field(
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
    fov_deg: Annotated[tuple[_Across, _Upright] | None, BeforeValidator(_pair)] = Field(
        None, description="HORIZONTALxVERTICAL field of view in degrees, as in 180x60. auto follows the crop."
    )
    yaw_deg: float = Field(0.0, ge=-180, le=180, description="Turn the view right, in degrees.")
    pitch_deg: float = Field(0.0, ge=-90, le=90, description="Tilt the view up from level, in degrees.")
    roll_deg: float = Field(0.0, ge=-180, le=180, description="Roll the view clockwise, in degrees.")
