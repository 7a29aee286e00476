"""A calibration from start to end: read the inputs, solve for the cameras, and frame the view."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens
from wa_rectify.errors import CalibrationError, InputError, Refusal
from wa_rectify.intrinsics.working_images import OneOrMoreImages, as_list
from wa_rectify.io.files.access import FilePath
from wa_rectify.io.sources.samples import Moment
from wa_rectify.options.base import validated
from wa_rectify.runtime.memory import release_memory
from wa_rectify.runtime.parallel import one_blas_thread
from wa_stitch.calibration.checks.hint_conflicts import find_conflicts
from wa_stitch.calibration.checks.quality import OverlapFit, find_warnings
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.solve import Drive
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.inputs import CameraInput, read_inputs
from wa_stitch.calibration.kept_canvas import kept_canvas, kept_views, same_size
from wa_stitch.calibration.late_cameras import in_list_order, solve_in_step
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.rig_motion import FrameTimes
from wa_stitch.calibration.solve import solve
from wa_stitch.calibration.time_offsets import advice
from wa_stitch.calibration.vehicle import try_as_vehicle
from wa_stitch.options.stitching import CalibrationOptions
from wa_stitch.render.seams import seam_lines
from wa_stitch.rig.hints import Hints
from wa_stitch.rig.rig import Rig
from wa_stitch.views.framing import frame_view
from wa_stitch.views.view import View

_MAX_RATE_HZ = 1000


class _Options(View, CalibrationOptions):
    pass


@dataclass(frozen=True)
class Calibration:
    """A rig, with the inputs and the errors that its report shows."""

    rig: Rig
    inputs: Sequence[CameraInput]
    overlap_fits: Sequence[OverlapFit]
    is_reframed: bool = False
    """Whether the previous rig's view no longer fitted."""
    delays_s: Sequence[float] = ()
    """How late each camera is, if the rig's motion showed that any is."""
    time_offsets_s: Sequence[float] = ()
    """Better offsets than those in use, if motion shows the cameras to be out of step."""
    drive: DriveSummary | None = None
    """If the rig was calibrated from a drive."""

    @property
    def summary(self) -> str:
        return f"{self.rig.summary} {self.drive.text}" if self.drive else self.rig.summary

    @property
    def warnings(self) -> list[str]:
        reframed = [
            "The earlier view no longer fits the cameras, so the panorama was framed afresh at the same size."
        ]
        offsets = [advice(self.time_offsets_s)] if self.time_offsets_s else []
        return [*self.rig.warnings, *(reframed if self.is_reframed else []), *offsets]


def calibrate(cameras: Sequence[OneOrMoreImages], **options: Any) -> Rig:
    """Find a rig from what its cameras see, or raise CalibrationError. `examine` lists the options."""
    rig = examine(cameras, **options).rig
    release_memory()
    return rig


@one_blas_thread()
def examine(
    cameras: Sequence[OneOrMoreImages],
    *,
    names: Sequence[str] | None = None,
    lenses: Sequence[Lens | None] | None = None,
    masks: Sequence[Array | None] | None = None,
    hints: Hints | dict[str, Any] | None = None,
    previous: Rig | None = None,
    moved: Collection[str] = (),
    frame_times: FrameTimes | None = None,
    rate_hz: float | None = None,
    odometry: FilePath | None = None,
    drive: Drive | None = None,
    **options: Any,
) -> Calibration:
    """Calibrate, and keep what a report needs.

    Each camera gives an image, or a list in which equal indices are the same instant. `lenses` are used as
    they are, and None is estimated. `masks` are black where a frame must not be used. A `previous` rig's
    size is kept. So are its heading and view while they fit, judged by its cameras that have not `moved`.
    Without `frame_times`, the frames are taken to be evenly spaced, at `rate_hz` if that is known.
    They are also the footage of a rig that drives, unless `drive` gives other. `odometry` is a CSV file or a
    bag, for its scale. Other options are the fields of `View` and `CalibrationOptions`.
    """
    settings = validated(_Options, options, "Cannot calibrate with these options")
    view = View(**settings.model_dump(include=set(View.model_fields)))
    hints = validated(Hints, hints or {}, "Cannot use the hints")
    inputs = read_inputs(cameras, names, lenses, masks, hints, settings)
    layout = Layout.of(hints, [camera.name for camera in inputs])
    before = previous.cameras if previous else ()
    solver = partial(solve, align=settings.align, layout=layout, previous=before, moved=moved)
    if (rate_hz is not None or (odometry and not frame_times)) and not 0 < (rate_hz or 0) <= _MAX_RATE_HZ:
        raise InputError(f"Give the frames' rate_hz, above 0 and up to {_MAX_RATE_HZ}.")
    frame_times, poses = (
        frame_times or in_list_order(cameras, rate_hz),
        Odometry.load(odometry) if odometry else None,
    )
    drive = drive or Drive(partial(_as_footage, cameras, frame_times), lambda: poses)
    vehicle = try_as_vehicle(inputs, drive, hints, layout, previous, moved)
    try:
        result = vehicle.solved or solve_in_step(inputs, frame_times, solver)
    except CalibrationError as refusal:
        if vehicle.refusal:
            raise vehicle.refusal from None
        if not any(camera.hint.fov_deg or camera.hint.yaw_deg is not None for camera in inputs):
            raise
        blind = hints.without_angles([camera.name for camera in inputs])
        read_blind = partial(read_inputs, cameras, names, lenses, masks, blind, settings)
        raise _blaming_hints(refusal, inputs, read_blind) from None
    solved, fits = result.cameras, result.fits
    kept = kept_canvas(previous, solved) if previous else None
    canvas = kept or frame_view(solved, same_size(previous.canvas, view) if previous else view)

    # Fisheyes on opposite sides of a vehicle overlap too. Warn only if a seam joins them.
    measured = [fit for fit in fits if fit.is_measured]
    joined = {line[:2] for line in seam_lines(solved, canvas)} if len(measured) < len(fits) else set()
    is_unmeasured = joined - {fit.pair for fit in measured}
    if vehicle.refusal and vehicle.refusal.code != Refusal.NO_GROUND and is_unmeasured:
        # A vehicle's cameras may match by far things alone, and then be degrees off.
        raise vehicle.refusal
    warnings = find_warnings(inputs, solved, [fit for fit in fits if fit.is_measured or fit.pair in joined])

    error_px = max(
        (fit.error_px for fit in measured), default=result.drive.error_px if result.drive else None
    )
    rig = Rig(
        tuple(solved),
        canvas,
        error_px,
        (*warnings, *result.warnings, *vehicle.warnings),
        kept_views(previous, solved),
    )
    return Calibration(
        rig, result.inputs, fits, bool(previous and not kept), result.delays_s, drive=result.drive
    )


def _as_footage(cameras: Sequence[OneOrMoreImages], frame_times: FrameTimes) -> Iterator[Moment]:
    return zip(*map(zip, frame_times.times_s, map(as_list, cameras)), strict=False)


def _blaming_hints(
    refusal: CalibrationError, hinted: Sequence[CameraInput], read_blind: Callable[[], Sequence[CameraInput]]
) -> CalibrationError:
    """If the cameras do calibrate with no hinted angles, the refusal names the hints that are wrong."""
    try:
        blind = solve(read_blind())
    except CalibrationError:
        return refusal
    conflicts = list(
        find_conflicts(hinted, blind.cameras, [fit.pair for fit in blind.fits if fit.is_measured])
    )
    message = " ".join(["The cameras calibrate without their hints, but not with them.", *conflicts])
    return CalibrationError(refusal.code, message)
