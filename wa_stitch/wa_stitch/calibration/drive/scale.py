"""What a drive's pictures cannot show: the scale, and which end of the vehicle is its front."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.adjustment.motion_residuals import hinted_positions, units_per_metre
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.summary import NO_SCALE
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.rig import Rig

_MAX_DISAGREEMENT = 0.05
# In camera heights: the least spread of positions that gives a scale, and how far they may always be off.
_MIN_SPREAD, _POSITION_SLACK = 0.1, 0.15
_MAX_POSITION_MISFIT = 0.3


@dataclass(frozen=True)
class References:
    """In order of trust: hinted heights or yaws, odometry, hinted positions, and the previous rig."""

    inputs: Sequence[CameraInput]
    odometry: Odometry | None
    epoch_s: float
    previous: Rig | None

    def facing_forward(self, estimate: RigEstimate) -> RigEstimate:
        if self._agreement(estimate) >= 0:
            return estimate
        turn, motion = from_yaw_pitch_roll(180), estimate.driven
        motion = replace(
            motion, positions=motion.positions @ turn, poses=motion.poses * [1, -1, -1, -1, 1, -1]
        )
        return replace(
            estimate, rotations=[turn @ rotation for rotation in estimate.rotations], motion=motion
        )

    def metres_per_unit(self, motion: Motion) -> tuple[float | None, list[str]]:
        """With warnings of odometry that says otherwise."""
        by_hints, hinted = units_per_metre(self.inputs, motion), hinted_positions(self.inputs)
        spread = _rms(motion.positions)
        if (
            by_hints is not None
            and hinted.any()
            and _rms(motion.positions - by_hints * hinted)
            > max(_MAX_POSITION_MISFIT * spread, _POSITION_SLACK * motion.height)
        ):
            raise InputError(
                "The hinted positions do not match the drive. A position_m is x right, y down and z forward, "
                "in metres. Correct them, or give one height_m alone."
            )
        if by_hints and any(own.hint.height_m for own in self.inputs):
            return 1 / float(by_hints), self._odometry_warnings(motion, 1 / float(by_hints))
        if self.odometry:
            return abs(self.odometry.metres_per_unit(motion, self.epoch_s)), []
        if by_hints and spread > _MIN_SPREAD * motion.height:
            return 1 / float(by_hints), []
        if (before := self._cameras_before) and self.previous and NO_SCALE not in self.previous.warnings:
            heights_m = [own.surface.ground_m - own.position_m[1] for own in before]
            return float(np.median(heights_m / -motion.positions[:, 1])), []
        return None, []

    def _agreement(self, estimate: RigEstimate) -> float:
        """Negative if the estimate faces backwards. Hinted yaws have been heeded from the start."""
        if self.inputs[0].hinted_rotation is not None:
            return 1
        rotations = np.array(estimate.rotations)
        with suppress(InputError):
            if self.odometry:
                return self.odometry.metres_per_unit(estimate.driven, self.epoch_s)
        if (hinted := hinted_positions(self.inputs)).any():
            # Cameras look away from the vehicle.
            return float(np.vdot(hinted[:, ::2], rotations[:, ::2, 2]))
        pairs = zip(self._cameras_before, rotations, strict=False)
        return float(sum(own.rig_from_camera[2] @ rotation[2] for own, rotation in pairs))

    def _odometry_warnings(self, motion: Motion, scale: float) -> list[str]:
        try:
            error = (
                abs(self.odometry.metres_per_unit(motion, self.epoch_s)) / scale - 1 if self.odometry else 0
            )
        except InputError as mismatch:
            return [f"{mismatch} The scale is that of height_m."]
        text = f"The odometry's distances are {error:+.0%} off those by height_m, which was used."
        return [text] if abs(error) > _MAX_DISAGREEMENT else []

    @property
    def _cameras_before(self) -> list[Camera]:
        """Empty unless the previous rig had the same cameras over a ground."""
        before = {
            own.name: own
            for own in (self.previous.cameras if self.previous else ())
            if own.surface.has_ground
        }
        return (
            [before[own.name] for own in self.inputs]
            if all(own.name in before for own in self.inputs)
            else []
        )


def _rms(positions: Array) -> float:
    return float(np.sqrt(positions.var(axis=0).sum()))
