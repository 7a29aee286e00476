"""A rig that nobody asked for is provisional. It may have been made in fog, or with something close ahead."""

import math
from collections.abc import Sequence

import numpy as np

from wa_rectify.camera.rotations import angle_between
from wa_stitch.calibration.calibrate import Calibration
from wa_stitch.calibration.drive.summary import NO_SCALE
from wa_stitch.calibration.rig_estimate import drawn_errors_px
from wa_stitch.live.camera_monitor import Findings
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.rig import Rig

# A seam must fail for as many checks as it has lined up, within these limits. So a van that stops in front
# does not undo a rig that has long been right.
_MIN_CHECKS, _MAX_CHECKS = 5, 600
_MORE_DETAIL = 1.5
_FIRST_WAIT_S, _MAX_WAIT_S = 30.0, 3600.0
_TURNED = np.radians(1)
_CLEARLY_LESS, _MIN_GAIN_PX = 0.6, 0.3


class Probation:
    """Follows the monitor's findings on one provisional rig, and says when to try for a better one."""

    def __init__(self, rig: Rig, now_s: float) -> None:
        self._aligned = self._misaligned = 0
        self._detail = self._tried_detail = math.nan
        self._wait_s, self._allowed_s = _FIRST_WAIT_S, now_s
        self._weak_due_s = now_s + _FIRST_WAIT_S if rig.warnings else math.inf

    def note(self, findings: Findings) -> None:
        # What to do about a camera that was seen to move is for `watch` to say.
        is_knocked = findings.movement and findings.movement.is_observed
        self._misaligned = self._misaligned + 1 if findings.is_aligned is False and not is_knocked else 0
        self._aligned += findings.is_aligned is True
        self._detail = findings.detail if findings.is_aligned else math.nan
        if math.isnan(self._tried_detail):
            self._tried_detail = self._detail

    @property
    def is_clearer(self) -> bool:
        """Whether the overlaps show much more detail than at the last calibration."""
        return self._detail > _MORE_DETAIL * self._tried_detail

    def is_due(self, now_s: float) -> bool:
        has_failed = self._misaligned >= np.clip(self._aligned, _MIN_CHECKS, _MAX_CHECKS)
        is_retried = now_s >= self._weak_due_s and math.isfinite(self._detail)
        return bool(now_s >= self._allowed_s and (has_failed or self.is_clearer or is_retried))

    def note_try(self, now_s: float) -> None:
        """It found nothing better, so wait longer for the next."""
        self._allowed_s, self._tried_detail = now_s + self._wait_s, self._detail
        self._wait_s = min(2 * self._wait_s, _MAX_WAIT_S)


def is_better(new: Calibration, old: Rig, is_clearer: bool) -> bool:
    """Whether it lines up the present scene clearly better, or as well and on better evidence."""
    by_name = {camera.name: camera for camera in old.cameras}
    before = [by_name[camera.name] for camera in new.rig.cameras]
    if any(a.lens.size != b.lens.size for a, b in zip(before, new.rig.cameras, strict=True)):
        return False
    if new.drive:
        # A drive measures no overlap at one instant, so it is judged by what it changes.
        turns = (
            angle_between(a.rig_from_camera, b.rig_from_camera)
            for a, b in zip(before, new.rig.cameras, strict=True)
        )
        return set(new.rig.warnings) <= {NO_SCALE} and (not old.surface.has_ground or max(turns) > _TURNED)
    if old.surface.has_ground and not new.rig.surface.has_ground:
        return False
    old_px, new_px = (_worst_error_px(cameras, new) for cameras in (before, new.rig.cameras))
    if new_px < min(_CLEARLY_LESS * old_px, old_px - _MIN_GAIN_PX):
        return True
    is_surer = is_clearer or _fov_sigma_deg(new.rig.cameras) < _CLEARLY_LESS * _fov_sigma_deg(before)
    spared = len(old.warnings) - len(new.rig.warnings)
    return new_px < old_px + _MIN_GAIN_PX and (spared > 0 or (spared == 0 and is_surer))


def _worst_error_px(cameras: Sequence[Camera], calibration: Calibration) -> float:
    held_out = [fit.held_out for fit in calibration.overlap_fits if fit.is_measured]
    errors = [drawn_errors_px(cameras[own.first], cameras[own.second], own) for own in held_out]
    return max((float(np.median(own)) for own in errors), default=0.0)


def _fov_sigma_deg(cameras: Sequence[Camera]) -> float:
    return max((camera.lens.uncertainty.fov_deg for camera in cameras if camera.lens.uncertainty), default=0)
