"""A calibration as every interface runs it: from samples of the cameras to a rig and what to say of it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import numpy as np

from wa_rectify.errors import WaError
from wa_rectify.io.sources.samples import Samples
from wa_stitch.calibration.calibrate import Calibration, examine
from wa_stitch.calibration.drive.keyframes import Progress
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.solve import Drive
from wa_stitch.calibration.kept_canvas import kept_views
from wa_stitch.calibration.rig_motion import FrameTimes
from wa_stitch.calibration.time_offsets import corrected_offsets_s, suggested_offsets_s
from wa_stitch.options.stitching import CalibrationOptions
from wa_stitch.rig.hints import Hints, per_camera
from wa_stitch.rig.rig import Rig
from wa_stitch.views.settings import ViewSettings

# Of running cameras that nobody said would drive: how soon they must show it, and for how long they are read.
_FIRST_TRAVEL_S, _UNASKED_DRIVE_S = 3.0, 20.0


class CancelledError(WaError):
    """The caller no longer wants the calibration."""


@dataclass(frozen=True)
class CalibrationRequest:
    """What one call adds to the settings. wa_interfaces/srv/Calibrate describes the fields."""

    fov_deg: Sequence[float] = ()
    yaw_deg: Sequence[float] = ()
    fixed: bool = False
    reframe: bool = False
    drive_s: float = 0.0
    """How long to wait for a drive. With 0, one is used only if it is under way."""
    on_progress: Callable[[Progress], None] = lambda progress: None
    """It is told what a drive past running cameras still needs."""
    is_cancelled: Callable[[], bool] = lambda: False

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise CancelledError("The calibration was cancelled.")


@dataclass(frozen=True)
class Calibrator:
    options: CalibrationOptions
    hints: Callable[[Sequence[str]], Hints]
    """For the cameras of these names. It is asked each time, so an edited hints file needs no restart."""
    like: Rig | None = None
    """The rig whose heading and canvas to keep, when none is in use."""
    uses_driver_lenses: bool = True
    odometry: Callable[[], Odometry | None] = lambda: None
    drive_s: float = 0.0
    """For a request that has none."""

    def __call__(
        self,
        samples: Samples,
        request: CalibrationRequest = CalibrationRequest(),
        views: ViewSettings = ViewSettings(),
        in_use: Rig | None = None,
        moved: Collection[str] = (),
    ) -> Calibration:
        """The heading of the rig `in_use` is kept, going by the cameras that have not `moved`."""
        names = samples.names
        asked = per_camera(
            names, fov_deg=request.fov_deg, yaw_deg=request.yaw_deg, fixed=[True] if request.fixed else []
        )
        hints, clips = self.hints(names), cache(samples.clips)
        for own, hint, tagged in zip(asked, hints.for_cameras(names), samples.pixel_aspects, strict=True):
            own["pixel_aspect"] = hint.pixel_aspect or (None if self.options.pixel_aspect else tagged)
        calibration = examine(
            samples.images,
            names=names,
            lenses=samples.lenses if self.uses_driver_lenses else None,
            hints=hints.with_overrides(names, asked),
            previous=None if request.reframe else in_use or self.like,
            moved=moved,
            frame_times=FrameTimes(clips, samples.times_s),
            drive=self._drive(samples, request),
            **views.panorama,
            **self.options.model_dump(),
        )
        request.stop_if_cancelled()
        if calibration.delays_s:
            offsets_s = corrected_offsets_s(samples.offsets_s, -np.array(calibration.delays_s))
        elif calibration.drive:
            offsets_s = []
        else:
            offsets_s = suggested_offsets_s(calibration.rig.cameras, clips(), samples.offsets_s)
        rig = replace(calibration.rig, calibrated_at=datetime.now().astimezone().replace(microsecond=0))
        if request.reframe and in_use:
            rig = replace(rig, views=kept_views(in_use, rig.cameras))
        return replace(calibration, rig=views.without_panorama().applied(rig)[0], time_offsets_s=offsets_s)

    def _drive(self, samples: Samples, request: CalibrationRequest) -> Drive:
        drive, drive_s = (
            Drive(samples.footage, self.odometry, samples.epoch_s, has_moved=samples.has_moved),
            request.drive_s or self.drive_s,
        )

        def goes_on(progress: Progress) -> bool:
            request.stop_if_cancelled()
            if drive_s or progress.has_driven:
                request.on_progress(progress)
            return progress.seconds < (
                drive_s or (_UNASKED_DRIVE_S if progress.travelled > 1 else _FIRST_TRAVEL_S)
            )

        return (
            replace(drive, goes_on=goes_on, is_expected=drive_s > 0, is_live=True)
            if samples.is_live
            else drive
        )
