"""The stages that turn a drive into cameras with full poses, a ground and the mask of the vehicle's body."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import grid_points
from wa_rectify.camera.mask import Mask
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.intrinsics.working_images import downscale, spaced_indices
from wa_rectify.io.sources.samples import Moment
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.motion_residuals import units_per_metre
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.body import find_body
from wa_stitch.calibration.drive.keyframes import ENOUGH_TURN_DEG, Keyframes, Progress
from wa_stitch.calibration.drive.narrow_lenses import with_overlaps
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.orientation import first_estimate
from wa_stitch.calibration.drive.refinement import FISHEYE_DEG, refine, rough_estimate, without_vehicle
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.finishing.cameras import make_cameras
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.solve import Solved
from wa_stitch.rig.hints import Hints

_MAX_LINES = 30
_MIN_TURN_DEG = 10.0
_MIN_DELAY_S = 0.01
_BODY_SIDE = 256


@dataclass(frozen=True)
class Drive:
    """What a calibration may read of a rig that drives."""

    footage: Callable[[], Iterable[Moment]]
    odometry: Callable[[], Odometry | None] = lambda: None
    """It is asked after the footage has been read."""
    epoch_s: float = 0.0
    """The stamp of the footage's time 0."""
    goes_on: Callable[[Progress], bool] = lambda progress: True
    """It is told of each moment, and may end the footage early."""
    is_expected: bool = False
    """Whether to wait for a drive, though the rig has stood still so far."""


def solve_drive(inputs: Sequence[CameraInput], drive: Drive, hints: Hints) -> Solved | None:
    """None if the rig stayed where it was."""
    given = inputs
    inputs = [replace(own, lines=own.lines.where(np.arange(len(own.lines)) < _MAX_LINES)) for own in inputs]
    start = RigEstimate([camera.candidates()[-1] for camera in inputs], [np.eye(3)] * len(inputs))
    start = bundle_adjust(start, [], inputs)
    keyframes = Keyframes(inputs, start.lenses)
    keyframes.gather(drive.footage(), drive.goes_on)
    if not keyframes.progress.has_driven:
        if drive.is_expected:
            raise CalibrationError(
                Refusal.POOR_FIT, "The vehicle did not drive in time. Call again, and then drive."
            )
        return None
    estimate, corners = _start(keyframes, inputs, start)
    odometry = drive.odometry()
    estimate = rough_estimate(estimate, corners, inputs)
    if odometry and odometry.metres_per_unit(estimate.driven, drive.epoch_s) < 0:
        estimate = _turned_round(estimate)
    estimate, fitted, held_out = refine(estimate, corners, keyframes, inputs)

    motion, by_hints = estimate.driven, units_per_metre(inputs, estimate.driven)
    scale = None if by_hints is None else 1 / float(by_hints)
    if odometry and not any(camera.hint.height_m for camera in inputs):
        scale = odometry.metres_per_unit(motion, drive.epoch_s)
    summary = DriveSummary.of(estimate, held_out, inputs, scale)
    positions = motion.positions * (scale or 1 / motion.height)
    cameras = make_cameras(inputs, estimate)
    if keyframes.progress.turn_deg >= ENOUGH_TURN_DEG:
        masks = (_with_body(own, camera, estimate, keyframes, fitted) for camera, own in enumerate(inputs))
        cameras = [replace(camera, mask=mask) for camera, mask in zip(cameras, masks, strict=True)]
    cameras = Layout.found(hints, inputs, positions).placed(cameras)
    cameras = with_exposure(cameras, [camera.images.colours[-1] for camera in inputs])
    warnings = list(summary.warnings([camera.name for camera in inputs], -positions[:, 1].mean()))
    delays_s = summary.delays_s if np.abs(summary.delays_s).max() > _MIN_DELAY_S else ()
    return Solved(given, cameras, [], warnings, delays_s, summary)


def _start(
    keyframes: Keyframes, inputs: Sequence[CameraInput], lenses: RigEstimate
) -> tuple[RigEstimate, Tracks]:
    estimate = replace(first_estimate(keyframes, inputs, lenses.lenses), uncertainties=lenses.uncertainties)
    corners, turn_deg = without_vehicle(estimate, keyframes.tracks()), keyframes.progress.turn_deg
    is_narrow = [max(lens.fov_deg) <= FISHEYE_DEG for lens in estimate.ros_lenses]
    if turn_deg >= ENOUGH_TURN_DEG or not any(is_narrow):
        return estimate, corners
    if joined := with_overlaps(estimate, keyframes, inputs):
        return joined[0], corners.joined(joined[1])
    if turn_deg < _MIN_TURN_DEG and any(is_narrow[camera] for camera in estimate.uncertainties):
        raise CalibrationError(
            Refusal.POOR_FIT,
            "A straight drive does not measure narrow lenses that share no view. Drive again with a turn, or "
            "give their camera_info.",
        )
    return estimate, corners


def _turned_round(estimate: RigEstimate) -> RigEstimate:
    turn, motion = from_yaw_pitch_roll(180), estimate.driven
    motion = replace(motion, positions=motion.positions @ turn, poses=motion.poses * [1, -1, -1, -1, 1, -1])
    return replace(estimate, rotations=[turn @ rotation for rotation in estimate.rotations], motion=motion)


def _with_body(
    own: CameraInput, camera: int, estimate: RigEstimate, keyframes: Keyframes, tracks: Tracks
) -> Mask | None:
    chosen = spaced_indices(len(keyframes.shots), 20)
    step = max(own.images.size) / _BODY_SIDE
    size = round(own.images.size[0] / step), round(own.images.size[1] / step)
    greys = [downscale(keyframes.shots[index][camera].grey, size) for index in chosen]
    pixels = step * grid_points(*map(range, size))
    is_below = (estimate.lenses[camera].rays(pixels) @ estimate.rotations[camera][1] > 0).reshape(size[::-1])
    hidden = own.mask.hidden(size) if own.mask else np.zeros_like(is_below)
    errors_px = np.maximum.reduceat(Structure(estimate, tracks).errors_px, tracks.starts)[tracks.points]
    errors_px[tracks.lengths[tracks.points] < 3] = np.inf
    moves = np.hypot(*(tracks.pixels - tracks.pixels[tracks.starts][tracks.points]).T)
    scene = (
        tracks.pixels[(tracks.cameras == camera) & (moves > 5 * step) & (errors_px < 2 * tracks.noise_px)]
        / step
    )
    body = find_body(greys, hidden, scene, is_below) if len(scene) else np.zeros_like(hidden)
    return Mask.of(body | hidden) if body.any() else own.mask
