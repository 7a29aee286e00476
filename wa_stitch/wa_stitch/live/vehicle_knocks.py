"""Finds a knocked camera on a vehicle, whether it drives or stands.

Cameras that stand apart see different shapes, so their overlap is rectified and matched as in a calibration.
Near things, a slope and a late frame mislead each check in another way. A knock shows alike in all.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.patch_matches import Search, match_patches
from wa_stitch.calibration.matching.rectified_pair import RectifiedPair, neighbours
from wa_stitch.live.movement import CameraMovement
from wa_stitch.live.rig_overlaps import Greys, RigOverlaps
from wa_stitch.rig.camera import Camera

_NEAR = Search(step_px=1.6, reach_px=(10, 5), spacing_px=14, candidates=1, error_share=0.2, travel=0.15)
_FAR = _NEAR._replace(reach_px=(36, 20), spacing_px=11, candidates=3, error_share=1.0)
_REMEMBERED, _CONFIRMING = 7, 4
# The least knock about each axis. In a turn, a late frame imitates one about the upright axis.
_LEAST_KNOCK = np.radians([1.5, 3, 1.5])
# In least knocks: how far off a rig may be from the start, and how far the checks of one knock may scatter.
_MAX_OWN_ERROR, _MAX_SCATTER_SHARE = 2.0, 0.4


class _Overlap:
    """Rotations are those of the second camera against the first, in least knocks."""

    def __init__(self, view: RectifiedPair) -> None:
        self._view, self.pair = view, (min(view.pair), max(view.pair))
        self._rotations: deque[Array] = deque(maxlen=_REMEMBERED)
        self._own_error: Array | None = None
        self.has_lined_up = False

    def check(self, greys: Greys) -> bool | None:
        """The wide search is slow, and is needed only after a knock."""
        images = [self._view.warped(side, greys[camera]) for side, camera in enumerate(self._view.pair)]
        found = match_patches(self._view, images, _NEAR)
        if not found.is_convincing or self._is_off(found.rotation / _LEAST_KNOCK):
            found = match_patches(self._view, images, _FAR)
        if not found.is_convincing:
            return None
        self._rotations.append(rotation := found.rotation / _LEAST_KNOCK)
        if self._own_error is None and len(self._rotations) == _CONFIRMING - 1:
            usual = np.median(self._rotations, axis=0)
            self._own_error = usual * (np.linalg.norm(usual) < _MAX_OWN_ERROR)
        self.has_lined_up |= (lines_up := not self._is_off(rotation))
        return lines_up

    @property
    def knock_deg(self) -> float:
        """Zero, unless most of the latest checks agree on one."""
        if len(self._rotations) < _CONFIRMING or not self._is_off(
            usual := np.median(self._rotations, axis=0)
        ):
            return 0.0
        scatter = np.linalg.norm(np.subtract(self._rotations, usual), axis=1) / np.linalg.norm(usual)
        is_confirmed = (scatter < _MAX_SCATTER_SHARE).sum() >= _CONFIRMING
        return float(np.degrees(np.linalg.norm(usual * _LEAST_KNOCK)) * is_confirmed)

    @property
    def error_deg(self) -> float:
        """By the latest check that matched."""
        return float(np.degrees(np.linalg.norm(self._rotations[-1] * _LEAST_KNOCK)))

    @property
    def is_steady(self) -> bool:
        return bool(self._rotations) and not self._is_off(np.median(list(self._rotations)[-3:], axis=0), 0.5)

    def _is_off(self, rotation: Array, limit: float = 1.0) -> bool:
        """A rough calibration is no knock."""
        change = rotation if self._own_error is None else rotation - self._own_error
        return bool(min(np.linalg.norm(rotation), np.linalg.norm(change)) > limit)


class VehicleKnocks:
    def __init__(self, cameras: Sequence[Camera], overlaps: RigOverlaps) -> None:
        self._names = [camera.name for camera in cameras]
        views = (RectifiedPair(pair, cameras, overlaps.lenses, _NEAR.step_px) for pair in neighbours(cameras))
        self._overlaps = list(map(_Overlap, views))
        self.movement: CameraMovement | None = None

    def check(self, greys: Greys, may_be_frozen: set[int]) -> dict[Pair, bool | None]:
        """Whether each overlap lines up. None if too little of it matches to tell."""
        live = greys.keys() - may_be_frozen
        states = {own.pair: own.check(greys) if set(own.pair) <= live else None for own in self._overlaps}
        self.movement = self._movement()
        return states

    def errors_deg(self, greys: Greys) -> dict[Pair, float | None]:
        """How far each pair is turned from where the rig has it. None if too little matches."""
        states = self.check(greys, set())
        return {own.pair: None if states[own.pair] is None else own.error_deg for own in self._overlaps}

    def unexplained(self, states: dict[Pair, bool | None]) -> list[Pair]:
        """One overlap may face a wall. A camera that is covered or swapped matches in none."""
        matched = {camera for pair, state in states.items() if state is not None for camera in pair}
        return [pair for pair in states if not set(pair) <= matched]

    def _movement(self) -> CameraMovement | None:
        knocks_deg = {own: angle for own in self._overlaps if (angle := own.knock_deg)}
        if not knocks_deg:
            return None
        blame = np.zeros(len(self._names))
        for own in self._overlaps:
            blame[list(own.pair)] += 1 if own in knocks_deg else -own.is_steady
        suspects = tuple(name for name, own in zip(self._names, blame, strict=True) if own == blame.max())
        is_observed = any(own.has_lined_up for own in knocks_deg)
        return CameraMovement(suspects, len(suspects) == 1, max(knocks_deg.values()), is_observed)
