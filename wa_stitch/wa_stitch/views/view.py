"""What the user wants a view of a rig to show."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, get_args

from pydantic import AfterValidator, Field, model_validator

from wa_rectify.errors import InputError
from wa_rectify.options.base import validated
from wa_rectify.views.view import Framing, ProjectionName

PANORAMA = "panorama"
"""The name of a rig's default view."""
MAX_VIEWS = 16
GROUND_PROJECTIONS: tuple[ProjectionName, ...] = "top", "bowl"
_NOT_FOR_PANORAMAS = "forward_m", "left_m", "metres_per_pixel", "range_m"
_NOT_FOR = {
    "top": ("keep_proportions", "crop", "fov_deg", "pitch_deg", "roll_deg", "shift_deg", "range_m"),
    "bowl": ("crop", "shift_deg", "metres_per_pixel"),
}


class View(Framing):
    projection: ProjectionName = Field(
        "cylindrical",
        description="cylindrical keeps upright things upright. equirectangular also reaches straight up and "
        "down. planar keeps every line straight, but shows at most 140°. top is the ground from above, to "
        "scale. bowl looks at the vehicle from behind and 35° above. Those two need the ground.",
    )
    metres_per_pixel: float = Field(
        0.0, ge=0, le=10, description="The scale of a top view. 0 chooses one that shows the ground nearby."
    )
    range_m: float = Field(
        0.0, ge=0, le=1000, description="From how far a bowl view looks. 0 suits the vehicle's size."
    )
    forward_m: float = Field(
        0.0, ge=-1000, le=1000, description="Move the middle of a top or bowl view forward, in metres."
    )
    left_m: float = Field(0.0, ge=-1000, le=1000, description="Move it left, in metres.")

    @model_validator(mode="after")
    def _has_no_idle_setting(self) -> View:
        # With no projection of its own, it is a change to some other view.
        for name in idle_settings(self.projection) if "projection" in self.model_fields_set else ():
            if getattr(self, name) != View.model_fields[name].default:
                raise ValueError(f"{name} does nothing in the {self.projection} projection; leave it out")
        if 0 < self.metres_per_pixel < 1e-4 or 0 < self.range_m < 0.1:
            raise ValueError("give at least 0.0001 metres_per_pixel, and a range_m of at least 0.1")
        return self


def idle_settings(projection: str) -> tuple[str, ...]:
    return _NOT_FOR.get(projection, _NOT_FOR_PANORAMAS)


def checked_name(name: str) -> str:
    """It becomes a topic, and the first part of parameters' names."""
    if name == PANORAMA or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,31}", name):
        raise InputError(f"{name!r} cannot name a view. Use a short word of letters, digits and underscores.")
    return name


ViewName = Annotated[str, AfterValidator(checked_name)]


def implied_projection(name: str) -> ProjectionName:
    """A view that is named after a projection has that projection, unless its settings give another."""
    return next((own for own in get_args(ProjectionName) if own == name), View().projection)


def new_view(name: str, settings: Mapping[str, object], others: int = 0) -> View:
    checked_name(name)
    if others >= MAX_VIEWS:
        raise InputError(f"A rig has at most {MAX_VIEWS} views beside its panorama. Change one of those.")
    return validated(
        View, {"projection": implied_projection(name), **settings}, f"Cannot use the view {name}"
    )
