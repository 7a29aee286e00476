"""What the hints say in metres: where the cameras stand, the ground, and the vehicle's outline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.hints import Hints
from wa_stitch.rig.outline import MIN_SIDE_M, Outline
from wa_stitch.rig.surface import Position, Surface

# The bowl's radius, in radii of the rig or heights of its cameras. Beyond, they see little of the ground.
_BOWL_RADII, _BOWL_HEIGHTS = 4.0, 8.0
_MAX_HEIGHT_SPREAD_M = 0.15
# Cameras that stand round a vehicle leave no wider gap than this between their axes.
_MAX_GAP = np.radians(150)


@dataclass(frozen=True)
class Layout:
    positions_m: Sequence[Position] = ()
    """Empty if they are not known."""
    surface: Surface = Surface()
    relative_to: tuple[Hints, Sequence[str]] | None = None
    """The hints and the cameras' names, if the positions must turn with the rig when it is levelled."""

    @classmethod
    def of(cls, hints: Hints, names: Sequence[str]) -> Layout:
        hinted = hints.for_cameras(names)
        positions = [hint.position_m for hint in hinted if hint.position_m]
        grounds = {
            name: hint.height_m + (hint.position_m[1] if hint.position_m else 0)
            for name, hint in zip(names, hinted, strict=True)
            if hint.height_m
        }
        ground_m = float(np.mean(list(grounds.values()))) if grounds else math.inf
        if hints.outline_m and not (positions and grounds):
            raise InputError(
                "outline_m needs each camera's position_m, and one height_m. Add them, or take it out."
            )
        if not positions:
            if hints.distance_m:
                raise InputError("distance_m needs each camera's position_m. Add them, or take it out.")
            return cls((), Surface(ground_m=ground_m))
        _check_ground(grounds, ground_m, dict(zip(names, positions, strict=True)))
        x, y, z = np.mean(positions, axis=0).tolist()
        radius_m = max(math.dist(position, (x, y, z)) for position in positions)
        if hints.distance_m and hints.distance_m < 1.2 * radius_m:
            raise InputError(
                f"distance_m is {hints.distance_m:g}, which is within the rig. "
                f"Give at least {1.2 * radius_m:.2f}, and check that the positions are in metres."
            )
        distance_m = hints.distance_m or max(_BOWL_RADII * radius_m, _BOWL_HEIGHTS * (ground_m - y))
        surface = Surface((x, y, z), distance_m, ground_m, hints.outline_m)
        return cls(positions, surface, (hints, names) if all(hint.is_relative for hint in hinted) else None)

    @classmethod
    def found(cls, hints: Hints, inputs: Sequence[CameraInput], positions: Array) -> Layout:
        """For `positions` over a ground at y = 0. The origin is the hints', or else amid the cameras."""
        names, hinted = (
            [own.name for own in inputs],
            [own.hint.position_m for own in inputs if own.hint.position_m],
        )
        middle = positions.mean(axis=0)
        shift = np.mean(hinted, axis=0) - middle if hinted else -middle * [1, 0, 1]
        found = [{"position_m": (own + shift).tolist(), "height_m": max(-own[1], 0.01)} for own in positions]
        return cls.of(hints.with_overrides(names, found), names)

    @property
    def is_spread(self) -> bool:
        """Whether the cameras are drawn from where they stand."""
        return len(set(self.positions_m)) > 1 and math.isfinite(self.surface.distance_m)

    def placed(self, cameras: Sequence[Camera]) -> list[Camera]:
        layout = self._turned_with(cameras[0])
        surface, positions = layout.surface, layout.positions_m or [layout.surface.centre_m] * len(cameras)
        if surface.has_ground and not surface.outline:
            axes = np.array([camera.rig_from_camera[:, 2] for camera in cameras])
            surface = replace(surface, outline=_outline_round(np.array(positions), axes))
        return [
            replace(camera, position_m=position, surface=surface)
            for camera, position in zip(cameras, positions, strict=True)
        ]

    def _turned_with(self, first: Camera) -> Layout:
        if not self.relative_to:
            return self
        hints, names = self.relative_to
        hint = hints.for_cameras(names)[0]
        hinted = from_yaw_pitch_roll(hint.yaw_deg or 0, hint.pitch_deg, hint.roll_deg)
        turned = np.array(self.positions_m) @ hinted @ first.rig_from_camera.T
        return Layout.of(hints.with_overrides(names, [{"position_m": own} for own in turned.tolist()]), names)

    def warnings(self, has_parallax: bool) -> list[str]:
        if not (self.surface.has_ground and has_parallax and not self.positions_m):
            return []
        return [
            "The cameras stand apart, but their positions are not known, so places on the ground can be off "
            "by as much as they are apart. Give each camera's position_m."
        ]


def _check_ground(grounds: dict[str, float], ground_m: float, positions: dict[str, Position]) -> None:
    if grounds and (spread_m := np.ptp(list(grounds.values()))) > _MAX_HEIGHT_SPREAD_M:
        raise InputError(
            f"The height_m of {', '.join(grounds)} differ from their position_m by {spread_m:.2f} m. "
            "A position is x right, y down and z forward. Correct them, or give one height only."
        )
    if buried := [name for name, position in positions.items() if position[1] >= ground_m]:
        raise InputError(
            f"By the hints, {', '.join(buried)} would be under the ground. "
            "A position is x right, y down and z forward, so a higher camera has a smaller y."
        )


def _outline_round(positions: Array, axes: Array) -> Outline | None:
    """The rectangle through cameras that look out on all sides."""
    azimuths = np.sort(np.arctan2(axes[:, 0], axes[:, 2]))
    forward, left = positions[:, 2], -positions[:, 0]
    is_ring = np.diff(azimuths, append=azimuths[0] + 2 * np.pi).max() < _MAX_GAP
    if not is_ring or min(np.ptp(forward), np.ptp(left)) < 2 * MIN_SIDE_M:
        return None
    return Outline(forward=(forward.min(), forward.max()), left=(left.min(), left.max()))
