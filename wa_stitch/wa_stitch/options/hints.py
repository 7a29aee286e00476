"""What the user already knows of a rig."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from wa_rectify.io.files.access import file_and_name
from wa_rectify.options.base import LocalPath, Settings

if TYPE_CHECKING:
    from wa_stitch.rig.hints import Hints

USUAL_DRIVE_S, MAX_DRIVE_S = 120.0, 600
_EACH = "Give it once for each camera, in order"


class HintsFile(Settings):
    hints: LocalPath = Field(
        "",
        description="A YAML file of what you know of the cameras: lenses, angles, positions and masks. "
        "Or their calibration by Kalibr or Basalt.",
    )

    def load_hints(self) -> Hints:
        # It is slow to import, and help must come at once.
        from wa_stitch.rig.hints import Hints

        return Hints.load(Path(self.hints).expanduser()) if self.hints else Hints()


class HintOptions(HintsFile):
    """A command can also take them as options, which win over the file."""

    camera_info: list[LocalPath] = Field(
        [],
        description=f"A lens to keep as it is: a calibration file, as FILE or FILE:NAME. {_EACH}, with auto "
        "to estimate one. Or give one file of all cameras, whose poses are kept too if it has them.",
    )
    mask: list[LocalPath] = Field(
        [], description=f"An image that is black where a frame must not be used. {_EACH}, with auto for none."
    )
    camera_fov: list[float] = Field(
        [], description=f"A rough field of view in degrees. {_EACH}, or once for all."
    )
    camera_yaw: list[float] = Field([], description=f"Roughly how far a camera is turned right. {_EACH}.")
    fixed: bool = Field(False, description="The given fields of view and angles are exact.")
    odometry: LocalPath = Field(
        "",
        description="The scale of a drive: a CSV of seconds,forward_m,left_m,yaw_rad, "
        "or BAG:TOPIC of nav_msgs/Odometry.",
    )
    drive_s: float = Field(
        0.0,
        ge=0,
        le=MAX_DRIVE_S,
        description="With running cameras: wait up to this long for the vehicle to drive.",
    )
    like: LocalPath | None = Field(
        None, description="A rig of the same cameras, whose canvas and heading to keep."
    )

    @property
    def files(self) -> list[str | None]:
        return [*(file_and_name(text)[0] for text in self.camera_info), *self.mask, self.hints, self.odometry]
