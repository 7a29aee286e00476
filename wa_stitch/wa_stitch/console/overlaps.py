"""The live state of the overlaps: for aiming the cameras, and for judging a rig's seams."""

import math
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from wa_rectify.arrays import grid_points
from wa_rectify.intrinsics.working_images import spaced_indices
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Source
from wa_rectify.io.sources.synchronizer import Synchronizer
from wa_rectify.options.video import TimingOptions
from wa_stitch.calibration.aiming import estimate_overlaps
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.rectified_pair import is_vehicle
from wa_stitch.live.rig_frames import RigFrames
from wa_stitch.live.rig_overlaps import Greys, RigOverlaps
from wa_stitch.live.vehicle_knocks import VehicleKnocks
from wa_stitch.render.seams import seam_lines
from wa_stitch.rig.rig import Rig

_OPEN_S, _WAIT_S = 3.0, 1.5
# As shares of a picture.
_LITTLE_OVERLAP, _MUCH_OVERLAP, _GOOD_SEAM = 0.15, 0.7, 0.002
_GOOD_SEAM_DEG = 1.0
_LINE_POINTS = 40
_NO_PICTURE = {"level": "error", "message": "no picture"}


class LiveOverlaps:
    """It takes frames only while it is being asked."""

    def __init__(self, sources: Sequence[Source], timing: TimingOptions) -> None:
        self._sources, self._asked_s = sources, -math.inf
        self._synchronizer = Synchronizer(timing.offsets_s(len(sources)), timing.timeout_s)
        self._synchronizer.listen_to(sources, lambda: time.monotonic() - self._asked_s < _OPEN_S)
        self._overlaps, self._knocks = lru_cache(1)(RigOverlaps), lru_cache(1)(VehicleKnocks)
        self._lock = threading.Lock()

    def aim(self) -> list[dict[str, Any]]:
        """A row for each pair that overlaps, and for each camera that overlaps none."""
        with self._lock:
            seen = {
                source.name: own for source, own in zip(self._sources, self._moment(), strict=True) if own
            }
            names = list(seen)
            found = estimate_overlaps([own.image() for own in seen.values()], names) if len(seen) > 1 else []
        rows = [{"cameras": [names[index] for index in own.pair], **_advice(own.share)} for own in found]
        for name in (source.name for source in self._sources):
            if not any(name in row["cameras"] for row in rows):
                cause = (
                    "No shared view is found. Turn it, or show it more detail."
                    if name in seen
                    else "No picture."
                )
                rows.append({"cameras": [name], "share": 0, "level": "error", "message": cause})
        return rows

    def seams(self, rig: Rig) -> list[dict[str, Any]]:
        with self._lock:
            moment = RigFrames.of(rig.cameras, self._sources, self._moment(), are_corrected=False)
            overlaps = self._overlaps(rig.cameras)
            greys = overlaps.greys(moment.frames)
            if is_vehicle(rig.cameras):
                errors_deg = self._knocks(rig.cameras, overlaps).errors_deg(greys)
                judged = {pair: _judged_by_angle(error) for pair, error in errors_deg.items()}
            else:
                judged = {pair: _judged_by_shift(rig, overlaps, pair, greys) for pair in overlaps.pairs}
        return [
            {
                "cameras": [rig.cameras[index].name for index in pair],
                **(own if set(pair) <= greys.keys() else _NO_PICTURE),
            }
            for pair, own in judged.items()
        ]

    def _moment(self) -> Sequence[Capture | None]:
        self._asked_s = time.monotonic()
        while time.monotonic() < self._asked_s + _WAIT_S:
            if (captures := self._synchronizer.take(time.monotonic())) and any(captures):
                return captures
            time.sleep(0.02)
        return [None] * len(self._sources)


def marks(rig: Rig, view: str) -> dict[str, Any]:
    """Where each seam rests in a view, and the middle of what each camera shows there."""
    shown, cameras = rig.showing(view), []
    for index, camera in enumerate(rig.cameras):
        shares = grid_points(*[np.linspace(0.05, 0.95, 19)] * 2)
        points = shown.to_panorama(index, shares[np.argsort(np.hypot(*(shares - 0.5).T))] * camera.lens.size)
        cameras += [{"name": camera.name, "at": at} for at in points[np.isfinite(points[:, 0])][:1].tolist()]
    seams = [
        {
            "cameras": [rig.cameras[first].name, rig.cameras[second].name],
            "line": line[spaced_indices(len(line), _LINE_POINTS)].tolist(),
        }
        for first, second, line in sorted(seam_lines(rig.cameras, shown.canvas), key=lambda own: -len(own[2]))
    ]
    return {"cameras": cameras, "seams": seams}


def _advice(share: float) -> dict[str, Any]:
    if share < _LITTLE_OVERLAP:
        return {"share": share, "level": "warn", "message": "Turn them together, to about 25%."}
    if share > _MUCH_OVERLAP:
        return {"share": share, "level": "warn", "message": "Turn them apart, to about 25%."}
    return {"share": share, "level": "ok", "message": "That is enough."}


def _judged_by_angle(error_deg: float | None) -> dict[str, str]:
    """Between a vehicle's cameras, all that stands up is shifted, however good the rig."""
    if error_deg is None:
        return {"level": "unknown", "message": "too little matches to judge"}
    return {"level": "ok" if error_deg < _GOOD_SEAM_DEG else "warn", "message": f"{error_deg:.1f}° off"}


def _judged_by_shift(rig: Rig, overlaps: RigOverlaps, pair: Pair, greys: Greys) -> dict[str, str]:
    if overlaps.lines_up(pair, greys, math.inf) is None:
        return {"level": "unknown", "message": "too plain to judge"}
    if (shift_px := overlaps.shift_px(pair, greys)) is None:
        return {"level": "warn", "message": "nothing matches"}
    is_good = shift_px < _GOOD_SEAM * max(rig.cameras[pair[0]].lens.size)
    return {"level": "ok" if is_good else "warn", "message": f"{shift_px:.1f} px"}
