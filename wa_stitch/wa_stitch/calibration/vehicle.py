"""Whether a rig is calibrated as a vehicle: from its drive, or else where it stands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.camera.mask import Mask
from wa_rectify.camera.rotations import to_yaw_pitch_roll
from wa_rectify.errors import CalibrationError, InputError
from wa_rectify.io.sources.scene_change import detail_of, has_moved
from wa_stitch.calibration.drive.solve import Drive, solve_drive
from wa_stitch.calibration.drive.summary import NO_SCALE
from wa_stitch.calibration.inputs import CameraInput, rim_matches
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.matching.rectified_pair import is_vehicle, spread
from wa_stitch.calibration.solve import Solved
from wa_stitch.calibration.standing.solve import hinted_cameras, solve_standing
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.hints import Hints
from wa_stitch.rig.outline import Outline
from wa_stitch.rig.rig import Rig

_MAX_MAST_SPREAD = 1.0
"""Cameras that stand further apart match by far things alone, and are then degrees off."""


@dataclass(frozen=True)
class VehicleAttempt:
    solved: Solved | None
    refusal: CalibrationError | None
    """Cameras that stand close together may still calibrate from their overlaps alone."""
    warnings: Sequence[str]
    """What was given and not used."""


def try_as_vehicle(
    inputs: Sequence[CameraInput],
    drive: Drive,
    hints: Hints,
    layout: Layout,
    previous: Rig | None,
    moved: Collection[str],
) -> VehicleAttempt:
    """Raises the refusal if the overlaps alone would lose what was asked for, or what the rig had."""
    refusals: dict[str, CalibrationError] = {}
    had_positions = previous and len({camera.position_m for camera in previous.cameras}) > 1
    would_lose_positions, unused = had_positions and not inputs[0].hint.position_m, []
    try:
        if _may_drive(inputs, drive) and (solved := solve_drive(inputs, drive, hints, previous)):
            return VehicleAttempt(solved, None, [])
        if not drive.is_live and drive.odometry():
            unused.append("The odometry was not used, since the pictures show no drive, or a pose is fixed.")
    except CalibrationError as refusal:
        if drive.is_expected or would_lose_positions:
            raise
        refusals["The drive was not used."] = refusal
    solved = None
    hinted = [] if would_lose_positions else hinted_cameras(inputs, hints, layout)
    try:
        if would_lose_positions and previous and _is_same_vehicle(inputs, previous):
            solved = _solve_like(previous, inputs, hints, moved)
        elif hinted and (hints.ground_points or is_vehicle(hinted)):
            solved = solve_standing(inputs, hints, layout)
    except CalibrationError as refusal:
        if hints.ground_points or would_lose_positions or spread(hinted) > _MAX_MAST_SPREAD:
            raise
        refusals["The hinted positions were not refined."] = refusal
    unused += [f"{text} {refusal}" for text, refusal in refusals.items()]
    return VehicleAttempt(solved, None if solved else next(iter(refusals.values()), None), unused)


def _may_drive(inputs: Sequence[CameraInput], drive: Drive) -> bool:
    details = list(zip(*(map(detail_of, camera.images.colours) for camera in inputs), strict=False))
    is_moving = (
        drive.is_expected or drive.has_moved or any(has_moved(details[0], later) for later in details[1:])
    )
    fixed = [camera.name for camera in inputs if camera.is_fixed]
    if fixed and drive.is_expected:
        raise InputError(
            f"A drive cannot calibrate {', '.join(fixed)}, whose pose is fixed. Give it as a hint."
        )
    is_vehicle_meant = drive.is_expected or any(own.hint.height_m or own.hint.position_m for own in inputs)
    # The lenses of a 360° camera share one viewpoint, however it travels.
    return is_moving and not fixed and (is_vehicle_meant or not rim_matches(inputs))


def _is_same_vehicle(inputs: Sequence[CameraInput], previous: Rig) -> bool:
    is_same = {own.name for own in inputs} == {camera.name for camera in previous.cameras}
    return is_same and is_vehicle(previous.cameras) and not any(own.is_fixed for own in inputs)


def _solve_like(previous: Rig, inputs: Sequence[CameraInput], hints: Hints, moved: Collection[str]) -> Solved:
    """The previous rig's poses serve as hints. A camera that has not moved keeps the mask of the body."""
    names, by_name = [own.name for own in inputs], {camera.name: camera for camera in previous.cameras}
    before = [by_name[name] for name in names]
    heights = np.array([camera.surface.ground_m - camera.position_m[1] for camera in before])
    scales = [
        own.hint.height_m / height for own, height in zip(inputs, heights, strict=True) if own.hint.height_m
    ]
    scale = float(np.mean(scales or 1))
    poses = [
        {"position_m": np.multiply(scale, camera.position_m).tolist(), "height_m": scale * height}
        | (_angles(camera) if own.hint.yaw_deg is None else {})
        for own, camera, height in zip(inputs, before, heights.tolist(), strict=True)
    ]
    surface, outline = before[0].surface, hints.outline_m
    if surface.outline and not outline:
        outline = Outline(**{side: np.multiply(scale, ends).tolist() for side, ends in surface.outline})
    kept = {"outline_m": outline, "distance_m": hints.distance_m or scale * surface.distance_m}
    hints = hints.with_overrides(names, poses).model_copy(update=kept)
    inputs = [
        replace(own if own.name in moved else _with_mask_of(camera, own), hint=hint)
        for own, hint, camera in zip(inputs, hints.for_cameras(names), before, strict=True)
    ]
    solved = solve_standing(inputs, hints, Layout.of(hints, names))
    is_nominal = NO_SCALE in previous.warnings and not scales
    return replace(solved, warnings=[*solved.warnings, *[NO_SCALE] * is_nominal])


def _angles(camera: Camera) -> dict[str, float]:
    return dict(
        zip(("yaw_deg", "pitch_deg", "roll_deg"), to_yaw_pitch_roll(camera.rig_from_camera), strict=True)
    )


def _with_mask_of(camera: Camera, own: CameraInput) -> CameraInput:
    if own.hint.mask or not camera.mask:
        return own
    hidden = [mask.hidden(own.images.size) for mask in (camera.mask, own.mask) if mask]
    return replace(own, mask=Mask.of(*hidden), images=own.images.ignoring(hidden[0]))
