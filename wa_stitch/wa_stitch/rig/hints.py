"""What the user knows of a rig, for when the images alone are not enough."""

from __future__ import annotations

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from wa_rectify.arrays import Array
from wa_rectify.camera.calibration_file import CalibrationFile
from wa_rectify.camera.rotations import to_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import FilePath, read_yaml
from wa_rectify.options.base import Settings, validated
from wa_stitch.rig.imported import is_imported, names_in_file, rig_from_cameras
from wa_stitch.rig.outline import Metres, Outline

_Angle = Annotated[float, Field(ge=-360, le=360)]


class Hint(Settings):
    """One camera's hint. Angles and positions are in the rig's frame: x right, y down, z forward."""

    fov_deg: float | None = Field(None, ge=10, le=250, description="The field of view across the width.")
    yaw_deg: _Angle | None = Field(None, description="How far the camera is turned right.")
    pitch_deg: _Angle = Field(0.0, description="How far it is then tilted up.")
    roll_deg: _Angle = Field(0.0, description="How far it is then rolled clockwise.")
    fixed: bool = Field(False, description="The field of view and angles are exact, and are not refined.")
    relative: bool = Field(
        False, description="Fixed angles hold only between the cameras, so the pictures level the rig."
    )
    position_m: tuple[Metres, Metres, Metres] | None = Field(None, description="Where it stands.")
    height_m: float | None = Field(None, ge=0.01, le=1000, description="Its height above the ground.")
    pixel_aspect: float | None = Field(None, ge=0.25, le=4, description="A pixel's width over its height.")
    camera_info: Path | None = Field(None, description="Its lens, to keep as it is: FILE or FILE:NAME.")
    mask: Path | None = Field(None, description="An image that is black where the frame must not be used.")

    @property
    def is_pose_fixed(self) -> bool:
        return self.fixed and self.yaw_deg is not None

    @property
    def is_relative(self) -> bool:
        return self.is_pose_fixed and self.relative

    @model_validator(mode="after")
    def _has_whole_pose(self) -> Hint:
        if self.yaw_deg is None and (self.pitch_deg or self.roll_deg):
            raise ValueError("pitch_deg and roll_deg need a yaw_deg beside them")
        return self


class Hints(Settings):
    cameras: dict[str, Hint] = Field({}, description="By name, or as a list in the cameras' order.")
    camera_info: Path | None = Field(
        None, description="One calibration of all cameras. Its lenses and its poses are kept as they are."
    )
    distance_m: float | None = Field(
        None, gt=0, le=1e6, description="Things this far from the cameras' middle line up. Needs positions."
    )
    outline_m: Outline | None = Field(
        None, description="The vehicle's outline. Needs positions and a height."
    )

    ground_points: list[Annotated[dict[str, tuple[float, float]], Field(min_length=2)]] = Field(
        [],
        max_length=1000,
        description="Spots on the ground, each as its pixel in two or more cameras, by name.",
    )

    @classmethod
    def load(cls, path: FilePath) -> Hints:
        """Files that it names are looked for beside it. A calibration by Kalibr or Basalt serves as well."""
        if is_imported(path):
            return cls(camera_info=Path(path))
        hints = validated(cls, read_yaml(path, "hints file"), f"Cannot use the hints file {path}")
        cameras = {}
        for name, hint in hints.cameras.items():
            files = {key: _beside(path, file) for key, file in hint if isinstance(file, Path)}
            cameras[name] = hint.model_copy(update=files)
        shared = hints.camera_info and _beside(path, hints.camera_info)
        return hints.model_copy(update={"cameras": cameras, "camera_info": shared})

    def for_cameras(self, names: Sequence[str]) -> list[Hint]:
        """A camera's own lens wins over `camera_info`. Any yaw or position replaces all of its poses."""
        hints = self._own(names)
        if not self.camera_info:
            return hints
        file = CalibrationFile.read(self.camera_info)
        chosen = names_in_file(file, names)
        values: list[dict[str, Any]] = [
            {"camera_info": hint.camera_info or Path(f"{self.camera_info}:{name}")}
            for hint, name in zip(hints, chosen, strict=True)
        ]
        if not any(hint.yaw_deg is not None or hint.position_m for hint in hints):
            for own, pose in zip(values, rig_from_cameras(file, chosen), strict=False):
                own |= pose_hint(pose) | {"fixed": True, "relative": True}
        return [hint.model_copy(update=own) for hint, own in zip(hints, values, strict=True)]

    def _own(self, names: Sequence[str]) -> list[Hint]:
        indices = [str(index) for index in range(len(names))]
        keys = indices if set(self.cameras) - set(names) and list(self.cameras) == indices else list(names)
        for key in self.cameras.keys() - set(keys):
            nearest = "".join(f"Did you mean {name!r}? " for name in get_close_matches(key, names, n=1))
            raise InputError(f"The hints name a camera {key!r}. {nearest}The cameras are {', '.join(names)}.")
        return [self.cameras.get(key, Hint()) for key in keys]

    def with_overrides(self, names: Sequence[str], values: Sequence[dict[str, Any]]) -> Hints:
        """A copy in which each camera's `values` replace those of its hint."""
        cameras = {
            name: {**hint.model_dump(), **overrides}
            for name, hint, overrides in zip(names, self._own(names), values, strict=True)
        }
        return validated(Hints, {**dict(self), "cameras": cameras}, "Cannot use the hints")

    def without_angles(self, names: Sequence[str]) -> Hints:
        cleared = {"fov_deg": None, "yaw_deg": None, "pitch_deg": 0, "roll_deg": 0, "fixed": False}
        return self.with_overrides(names, [cleared] * len(names))

    @field_validator("cameras", mode="before")
    @classmethod
    def _by_name(cls, cameras: Any) -> Any:
        if not isinstance(cameras, dict | list | tuple):
            return cameras
        named = cameras.items() if isinstance(cameras, dict) else enumerate(cameras)
        return {str(name): {} if hint is None else hint for name, hint in named}


def pose_hint(rig_from_camera: Array) -> dict[str, Any]:
    """The values of a hint, from a pose with the position in its fourth column."""
    yaw, pitch, roll = to_yaw_pitch_roll(rig_from_camera[:3, :3])
    position = tuple(rig_from_camera[:3, 3].tolist())
    return {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll, "position_m": position}


def _beside(path: FilePath, file: Path) -> Path:
    """A path typed on Windows has backslashes."""
    try:
        found = Path(path).parent / file.expanduser()
    except (RuntimeError, ValueError):
        raise InputError(f"The hints file {path} names {file}, but there is no such user.") from None
    return found if os.path.lexists(found) else Path(str(found).replace("\\", "/"))


def per_camera(names: Sequence[str], **lists: Sequence[float]) -> list[dict[str, Any]]:
    """Lists of values as each camera's own. One value serves every camera, unless it is a yaw."""
    for key, values in lists.items():
        if len(values) not in (0, len(names)) and (len(values) > 1 or key == "yaw_deg"):
            raise InputError(f"Got {len(values)} values of {key}. Give one for each of {', '.join(names)}.")
    return [
        {key: values[index % len(values)] for key, values in lists.items() if len(values)}
        for index in range(len(names))
    ]
