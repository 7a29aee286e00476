"""The stages that turn a drive into cameras with full poses, a ground and the mask of the vehicle's body."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import grid_points
from wa_rectify.camera.mask import Mask
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.intrinsics.working_images import downscale, spaced_indices
from wa_rectify.io.sources.samples import Moment
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.body import find_body
from wa_stitch.calibration.drive.keyframes import ENOUGH_TURN_DEG, MAX_KEYFRAMES, Keyframes, Progress
from wa_stitch.calibration.drive.narrow_lenses import with_overlaps
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.orientation import first_estimate
from wa_stitch.calibration.drive.refinement import refine, rough_estimate, without_vehicle
from wa_stitch.calibration.drive.scale import References
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.finishing.cameras import make_cameras
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.lens_selection import FISHEYE_DEG
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.solve import Solved
from wa_stitch.rig.hints import Hints
from wa_stitch.rig.rig import Rig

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
    has_moved: bool = False
    """Whether the rig is known to have moved, though the calibration's images may not show it."""
    is_live: bool = False


def solve_drive(
    inputs: Sequence[CameraInput], drive: Drive, hints: Hints, previous: Rig | None
) -> Solved | None:
    """None if the rig stayed where it was."""
    given = inputs
    inputs = [own.with_longest_lines(_MAX_LINES) for own in inputs]
    start = RigEstimate([camera.candidates()[-1] for camera in inputs], [np.eye(3)] * len(inputs))
    start = bundle_adjust(start, [], inputs)
    keyframes = Keyframes(inputs, start.lenses)

    def goes_on(progress: Progress) -> bool:
        only_rotates = len(keyframes.shots) == MAX_KEYFRAMES and not progress.has_driven
        return drive.goes_on(progress) and (drive.is_expected or not only_rotates)

    keyframes.gather(drive.footage(), goes_on)
    if not keyframes.progress.has_driven:
        if drive.is_expected:
            raise CalibrationError(
                Refusal.POOR_FIT, "The vehicle did not drive in time. Call again, and then drive."
            )
        return None
    estimate, corners = _start(keyframes, inputs, start)
    references = References(inputs, drive.odometry(), drive.epoch_s, previous)
    estimate = references.facing_forward(rough_estimate(estimate, corners, inputs))
    estimate, fitted, held_out = refine(estimate, corners, keyframes, inputs)

    motion = estimate.driven
    scale, warnings = references.metres_per_unit(motion)
    summary = DriveSummary.of(estimate, held_out, inputs, scale)
    positions = motion.positions * (scale or 1 / motion.height)
    cameras = make_cameras(inputs, estimate)
    if keyframes.progress.turn_deg >= ENOUGH_TURN_DEG:
        structure = Structure(estimate, fitted)
        masks = (_with_body(own, camera, estimate, keyframes, structure) for camera, own in enumerate(inputs))
        cameras = [replace(camera, mask=mask) for camera, mask in zip(cameras, masks, strict=True)]
    cameras = Layout.found(hints, inputs, positions).placed(cameras)
    cameras = with_exposure(cameras, [camera.images.colours[-1] for camera in inputs])
    warnings += list(summary.warnings([camera.name for camera in inputs], -positions[:, 1].mean()))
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


def _with_body(
    own: CameraInput, camera: int, estimate: RigEstimate, keyframes: Keyframes, structure: Structure
) -> Mask | None:
    chosen = spaced_indices(len(keyframes.shots), 20)
    step = max(own.images.size) / _BODY_SIDE
    size = round(own.images.size[0] / step), round(own.images.size[1] / step)
    greys = [downscale(keyframes.shots[index][camera].grey, size) for index in chosen]
    pixels = step * grid_points(*map(range, size))
    is_below = (estimate.lenses[camera].rays(pixels) @ estimate.rotations[camera][1] > 0).reshape(size[::-1])
    hidden = own.mask.hidden(size) if own.mask else np.zeros_like(is_below)
    tracks = structure.tracks
    errors_px = structure.worst_errors_px[tracks.points]
    errors_px[tracks.lengths[tracks.points] < 3] = np.inf
    moves = np.hypot(*(tracks.pixels - tracks.pixels[tracks.starts][tracks.points]).T)
    scene = (
        tracks.pixels[(tracks.cameras == camera) & (moves > 5 * step) & (errors_px < 2 * tracks.noise_px)]
        / step
    )
    body = find_body(greys, hidden, scene, is_below) if len(scene) else np.zeros_like(hidden)
    return Mask.of(body | hidden) if body.any() else own.mask
