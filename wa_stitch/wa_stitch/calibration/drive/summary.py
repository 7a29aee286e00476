"""How well a drive's calibration fits the tracks that it was not fitted to, and what is weak in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Points
from wa_rectify.errors import CalibrationError, Refusal
from wa_stitch.calibration.adjustment.motion import Motion, PoseSigma
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import RigEstimate

NO_SCALE = (
    "The rig has no scale. Its views are right, but its metres take the cameras to be 1 m high on average. "
    "Give one camera's height_m in the hints, or odometry."
)
_MIN_HEIGHT_SHARE, _SLIP_SHARE = 0.1, 0.01
_MIN_HELD_OUT, _MIN_SHARED = 8, 6
_MAX_ERROR_PX, _MAX_DELAY_S = 1.5, 0.4
# In degrees, and in mean camera heights.
_WEAK_SIGMA, _MAX_SIGMA = PoseSigma(1.0, 0.05), PoseSigma(4.0, 0.5)
_MAX_SLIDE, _MAX_TILT = 0.15, np.radians(4)
_UNCHECKED_HINTS = (
    "It is worse if its hinted position is wrong, since too little ground matched to check that."
)
STANDING_REMEDY = "Calibrate while the vehicle drives, park over markings, or add ground_points near and far."
_REMEDY = "Drive again with a turn to each side, over markings or a textured floor."


@dataclass(frozen=True)
class DriveSummary:
    """Lengths are in metres if there is a scale, and else in mean camera heights."""

    has_scale: bool
    path: Points
    """Forward and left of where the vehicle began."""
    seconds: float
    gap: float | None
    """The median distance between where two cameras put one spot of the ground, if they share any."""
    error_px: float
    """The worst camera's median reprojection error."""
    pose_sigmas: Sequence[PoseSigma]
    shared_points: Sequence[int]
    """For each camera, in how many held-out observations it shares a point with another."""
    delays_s: Sequence[float]
    readouts_s: Sequence[float]
    forward_sigma_deg: float = 0.0

    @classmethod
    def of(
        cls,
        estimate: RigEstimate,
        held_out: Tracks,
        inputs: Sequence[CameraInput],
        metres_per_unit: float | None,
    ) -> DriveSummary:
        """Raises CalibrationError unless the estimate can be trusted."""
        motion, structure = estimate.driven, Structure(estimate, held_out)
        scale, cameras = metres_per_unit or 1 / motion.height, held_out.cameras
        errors_px = [structure.errors_px[cameras == camera] for camera in range(len(inputs))]
        _require_trust(estimate, errors_px, inputs)
        seeds = cameras[held_out.starts][held_out.points]
        is_shared = cameras != seeds
        gaps = structure.ground_gaps[is_shared & (held_out.ground_keyframes != OFF_GROUND)]
        right, _, forward = (
            (motion.poses[:, 3:] - motion.poses[0, 3:]) @ structure.shots.rotations[len(inputs)]
        ).T
        sizes = [own.images.frame_size[0] / own.images.size[0] for own in inputs]
        return cls(
            bool(metres_per_unit),
            scale * np.column_stack([forward, -right]),
            float(np.ptp(motion.times_s)),
            scale * float(np.median(gaps)) if len(gaps) >= _MIN_HELD_OUT else None,
            max(size * float(np.median(own)) for size, own in zip(sizes, errors_px, strict=True)),
            [PoseSigma(sigma.degrees, scale * sigma.length) for sigma in estimate.pose_sigmas],
            np.bincount(np.r_[cameras[is_shared], seeds[is_shared]], minlength=len(inputs)).tolist(),
            motion.delays_s.tolist(),
            motion.readouts_s.tolist(),
            forward_sigma_deg(motion),
        )

    @classmethod
    def of_standing(
        cls,
        estimate: RigEstimate,
        tracks: Tracks,
        inputs: Sequence[CameraInput],
        scale: float,
        errors_px: Array,
        gaps: Array,
    ) -> DriveSummary:
        """Of a vehicle that stood still. Its points' errors and gaps are NaN where they were not measured."""
        error_px = float(np.nanmedian(errors_px)) * max(
            own.images.frame_size[0] / own.images.size[0] for own in inputs
        )
        sigmas = [PoseSigma(sigma.degrees, scale * sigma.length) for sigma in estimate.pose_sigmas]
        none, shared = [0.0] * len(inputs), np.bincount(tracks.cameras).tolist()
        gap = scale * float(np.nanmedian(gaps)) if np.isfinite(gaps).sum() >= _MIN_HELD_OUT else None
        return cls(True, np.zeros((1, 2)), 0, gap, error_px, sigmas, shared, none, none)

    def length_text(self, length: float) -> str:
        return f"{100 * length:.1f} cm" if self.has_scale else f"{length:.1%} of the cameras' height"

    def pose_text(self, camera: int) -> str:
        sigma = self.pose_sigmas[camera]
        return f"±{sigma.degrees:.2f}° and ±{self.length_text(sigma.length)}"

    @property
    def text(self) -> str:
        metres = np.hypot(*np.diff(self.path, axis=0).T).sum()
        drive = (
            f"It used {self.seconds:.0f} s"
            + (f" and {metres:.1f} m" if self.has_scale else "")
            + " of a drive."
        )
        drive = drive if self.seconds else "The vehicle stood still."
        if self.gap is None:
            return f"{drive} The cameras share too little ground to measure the gap between them."
        return f"{drive} Two cameras place a spot on the ground {self.length_text(self.gap)} apart."

    def warnings(self, names: Sequence[str], height: float) -> Iterator[str]:
        """`height` is the cameras' mean."""
        remedy = _REMEDY if self.seconds else f"{_UNCHECKED_HINTS} {STANDING_REMEDY}"
        if not self.has_scale:
            yield NO_SCALE
        if self.forward_sigma_deg > _WEAK_SIGMA.degrees:
            yield f"Forward is known only to ±{self.forward_sigma_deg:.0f}°. Drive straight for a while."
        sigmas = np.divide(self.pose_sigmas, [_WEAK_SIGMA.degrees, _WEAK_SIGMA.length * height]).max(axis=1)
        if weak := ", ".join(name for name, sigma in zip(names, sigmas, strict=True) if sigma > 1):
            yield f"The pose of {weak} is known only to {self.pose_text(int(sigmas.argmax()))}. {remedy}"
        for name, sigma, shared in zip(names, sigmas, self.shared_points, strict=True):
            if sigma <= 1 and shared < _MIN_SHARED:
                yield f"No other camera saw what {name} saw, so its pose is not checked against theirs."


def forward_sigma_deg(motion: Motion) -> float:
    """In a steady circle, every point of the vehicle moves another way, and any could be its axle."""
    slips, _, steps = motion.steps.T
    noise = _SLIP_SHARE * np.abs(steps).mean()
    design = np.vstack([np.column_stack([steps, np.diff(motion.poses[:, 0])]), [0, noise / motion.height]])
    inverse = np.linalg.inv(design.T @ design)
    bias = (inverse @ design[:-1].T @ slips)[0]
    return float(np.degrees(np.hypot(bias, noise * np.sqrt(inverse[0, 0]))))


def misfit(name: str) -> CalibrationError:
    return CalibrationError(
        Refusal.POOR_FIT,
        f"What {name} saw does not fit the drive of the other cameras. Check that it is fixed to the same "
        "vehicle, was recorded at the same time, is not mirrored, and sees detail.",
    )


def _require_trust(estimate: RigEstimate, errors_px: Sequence[Array], inputs: Sequence[CameraInput]) -> None:
    motion = estimate.driven
    slide = np.median(np.abs(motion.steps[:, 1])) / np.abs(motion.steps[:, 2]).mean()
    if slide > _MAX_SLIDE or np.median(np.abs(np.diff(motion.poses[:, 1:3], axis=0))) > _MAX_TILT:
        raise CalibrationError(
            Refusal.NO_GROUND,
            "The rig does not move like a vehicle on the ground. Hold it still, or drive it.",
        )
    if np.ptp(motion.delays_s) > _MAX_DELAY_S:
        camera = inputs[int(np.abs(motion.delays_s - np.median(motion.delays_s)).argmax())]
        raise CalibrationError(
            Refusal.POOR_FIT,
            f"{camera.name} is over {_MAX_DELAY_S} s out of step with the other cameras. Start the "
            "recordings together, or give rough time_offsets_s.",
        )
    for camera, errors in zip(inputs, errors_px, strict=True):
        if len(errors) < _MIN_HELD_OUT or np.median(errors) > _MAX_ERROR_PX:
            raise misfit(camera.name)
    sigmas = np.divide(estimate.pose_sigmas, [_MAX_SIGMA.degrees, _MAX_SIGMA.length * motion.height]).max(
        axis=1
    )
    sigmas[~(-motion.positions[:, 1] > _MIN_HEIGHT_SHARE * abs(motion.height))] = np.inf
    if not sigmas.max() < 1:
        camera = inputs[int(sigmas.argmax())]
        raise CalibrationError(
            Refusal.POOR_FIT, f"The drive does not show the pose of {camera.name}. {_REMEDY}"
        )
