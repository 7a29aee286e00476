"""Checks the overlaps while the rig runs, to notice one that stops lining up and say why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from wa_rectify.camera.lens import Lens
from wa_rectify.io.frames.yuv import Frame
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.rectified_pair import is_vehicle
from wa_stitch.live.frozen_cameras import FrozenCameras
from wa_stitch.live.mast_knocks import MastKnocks
from wa_stitch.live.movement import CameraMovement
from wa_stitch.live.rig_overlaps import RigOverlaps
from wa_stitch.live.vehicle_knocks import VehicleKnocks
from wa_stitch.rig.camera import Camera

PERIOD_S = 1.0
# With no rotation to explain it, a mismatch must outlast a passer-by.
_CHECKS_UNEXPLAINED = 15


@dataclass(frozen=True)
class Findings:
    frozen: tuple[str, ...] = ()
    movement: CameraMovement | None = None
    """From when it is confirmed until the overlaps line up again."""
    mismatch: str = ""
    """Names the overlaps that have long failed to line up, whatever the cause."""
    is_aligned: bool | None = field(default=None, compare=False)
    """Whether the overlaps line up now. None if none has enough detail to tell."""
    detail: float = field(default=0.0, compare=False)


class CameraMonitor:
    """Give it the cameras' frames about every PERIOD_S. `lenses` are as for a Stitcher."""

    def __init__(self, cameras: Sequence[Camera], lenses: Sequence[Lens] | None = None) -> None:
        self._cameras = tuple(cameras)
        self._overlaps = RigOverlaps(cameras, lenses)
        self._frozen = FrozenCameras(self._overlaps)
        self._knocks = (VehicleKnocks if is_vehicle(cameras) else MastKnocks)(cameras, self._overlaps)
        self._mismatched_for: Counter[Pair] = Counter()

    def check(self, frames: Sequence[Frame | None]) -> Findings:
        greys = self._overlaps.greys(frames)
        self._frozen.update(greys)
        live = {camera: grey for camera, grey in greys.items() if camera not in self._frozen.confirmed}
        states = self._knocks.check(live, self._frozen.suspected)
        misaligned = [pair for pair in self._knocks.unexplained(states) if pair in self._overlaps.pairs]
        mismatched = [pair for pair in misaligned if self._overlaps.is_mismatched(pair, live)]
        self._mismatched_for = Counter({pair: self._mismatched_for[pair] + 1 for pair in mismatched})
        lasting = [pair for pair, checks in self._mismatched_for.items() if checks >= _CHECKS_UNEXPLAINED]
        frozen = tuple(self._cameras[camera].name for camera in sorted(self._frozen.confirmed))
        mismatch = self._overlaps.describe_mismatch(lasting) if lasting else ""
        judged = {states[pair] for pair in states if self._frozen.suspected.isdisjoint(pair)} - {None}
        is_aligned = all(judged) if judged else None
        return Findings(frozen, self._knocks.movement, mismatch, is_aligned, self._overlaps.detail(live))
