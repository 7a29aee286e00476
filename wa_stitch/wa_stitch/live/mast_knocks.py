"""Finds a knocked camera among cameras that stand close together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.camera.rotations import angle_between
from wa_stitch.calibration.matching.features import Features, find_features, match_features
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.relative_rotation import find_relative_rotation
from wa_stitch.live.movement import CameraMovement
from wa_stitch.live.rig_overlaps import Greys, RigOverlaps
from wa_stitch.rig.camera import Camera

_MIN_SUPPORT = 6
_MIN_ROTATION_PX = 1.5
# How many checks in a row confirm a movement: when the camera's own image has rotated, when only an
# overlap shows it, and when every camera's own image seems unchanged, as after a slow drift.
_CHECKS_OBSERVED, _CHECKS_INFERRED, _CHECKS_DRIFT = 3, 6, 30
# The share of a rotation that is put down to parallax, if it is about the axis that parallax imitates.
_PARALLAX_SHARE = 0.85
_NEAREST_M = 1.5


@dataclass(frozen=True)
class _Picture:
    grey: Array

    @cached_property
    def features(self) -> Features:
        return find_features(self.grey, np.zeros(self.grey.shape, bool))


class MastKnocks:
    def __init__(self, cameras: Sequence[Camera], overlaps: RigOverlaps) -> None:
        self._cameras, self._overlaps, self._lenses = cameras, overlaps, overlaps.lenses
        self._references: dict[int, _Picture] = {}
        self._streak = 0
        self.movement: CameraMovement | None = None
        self._suspected: CameraMovement | None = None

    def check(self, greys: Greys, may_be_frozen: set[int]) -> dict[Pair, bool | None]:
        """Whether each overlap lines up. None if it has too little detail."""
        states = {pair: self._overlaps.lines_up(pair, greys) for pair in self._overlaps.pairs}
        misaligned = self.unexplained(states)
        aligned = {camera for pair, state in states.items() if state for camera in pair}
        suspects = {camera for pair in misaligned for camera in pair}
        pictures = {camera: _Picture(grey) for camera, grey in greys.items()}
        self._references |= {camera: pictures[camera] for camera in aligned - suspects}
        moved = set(self.movement.cameras if self.movement else ())
        if not misaligned and moved <= {self._cameras[camera].name for camera in aligned}:
            self._streak, self.movement = 0, None
        elif misaligned and not self.movement and not suspects & may_be_frozen:
            movement, needed = self._diagnose(misaligned, suspects - aligned, pictures)
            before, self._suspected = self._suspected, movement
            if movement and before and movement.is_observed and not movement.repeats(before):
                self._streak = 0
            self._streak = self._streak + 1 if movement else 0
            self.movement = movement if self._streak >= needed else None
        return states

    def unexplained(self, states: dict[Pair, bool | None]) -> list[Pair]:
        return [pair for pair, state in states.items() if state is False]

    def _diagnose(
        self, misaligned: Sequence[Pair], isolated: set[int], pictures: dict[int, _Picture]
    ) -> tuple[CameraMovement | None, int]:
        """The movement, and the checks that confirm it. A mismatch with no rotation may be an occlusion."""
        suspects = sorted({camera for pair in misaligned for camera in pair})
        measured = {camera: self._own_angle(camera, pictures[camera]) for camera in suspects}
        angles = {camera: angle for camera, angle in measured.items() if angle is not None}
        static = [camera for camera in angles if angles[camera] < self._min_angle(camera)]
        rotated = {camera: angle for camera, angle in angles.items() if camera not in static}
        if rotated and static:
            movement = self._movement_of(list(rotated), True, max(rotated.values()))
            return replace(movement, is_observed=True), _CHECKS_OBSERVED
        overlap_angle = max(self._overlap_angle(pair, pictures) for pair in misaligned)
        if overlap_angle < 3 * self._min_angle(suspects[0]):
            return None, 0
        likely = [camera for camera in sorted(isolated) or suspects if camera not in static]
        checks = _CHECKS_INFERRED if likely else _CHECKS_DRIFT
        return self._movement_of(likely or suspects, len(likely) == 1, overlap_angle), checks

    def _own_angle(self, camera: int, picture: _Picture) -> float | None:
        """The angle since its overlaps last lined up. None if the two images do not match."""
        reference = self._references.get(camera)
        rotation = None if reference is None else self._rotation((camera, camera), reference, picture)
        return None if rotation is None else angle_between(rotation, np.eye(3))

    def _overlap_angle(self, pair: Pair, pictures: dict[int, _Picture]) -> float:
        first, second = (self._cameras[camera] for camera in pair)
        found = self._rotation(pair, pictures[pair[0]], pictures[pair[1]])
        if found is None:
            return 0.0
        error = cv2.Rodrigues(first.rig_from_camera @ found.T @ second.rig_from_camera.T)[0].ravel()
        baseline = np.subtract(second.position_m, first.position_m)
        if baseline.any():
            # Parallax imitates a rotation about any axis but the baseline, by as much as the scene is near.
            about_baseline = float(error @ unit(baseline))
            across = np.linalg.norm(error - about_baseline * unit(baseline))
            return float(np.hypot(about_baseline, max(across - np.linalg.norm(baseline) / _NEAREST_M, 0)))
        if self._overlaps.has_parallax(pair):
            # With a baseline, a scene that comes nearer looks like a rotation about this axis.
            axis = unit(np.cross(first.rig_from_camera[:, 2], second.rig_from_camera[:, 2]))
            error -= _PARALLAX_SHARE * (error @ axis) * axis
        return float(np.linalg.norm(error))

    def _rotation(self, pair: Pair, first: _Picture, second: _Picture) -> Array | None:
        matches = match_features(pair, first.features, second.features)
        relative = find_relative_rotation(matches, self._lenses, tolerance_px=2)
        return relative.second_from_first if relative and relative.support >= _MIN_SUPPORT else None

    def _min_angle(self, camera: int) -> float:
        return _MIN_ROTATION_PX / self._lenses[camera].fx

    def _movement_of(self, cameras: Sequence[int], is_certain: bool, angle: float) -> CameraMovement:
        names = tuple(self._cameras[camera].name for camera in cameras)
        return CameraMovement(names, is_certain, max(np.degrees(angle), 1))
