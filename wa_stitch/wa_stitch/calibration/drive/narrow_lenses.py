"""A straight drive does not show a narrow lens's focal length. Matches in the overlaps do."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics.working_images import spaced_indices
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.features import find_features, match_features
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.rig_estimate import RigEstimate

_INSTANTS = 6
_MIN_MATCHES, _MAX_MATCHES = 10, 25
_INLIER_PX = 3.0
_SCALES = np.exp(np.linspace(-0.7, 0.7, 29))
_MAX_ANGLE = np.radians(10)


def with_overlaps(
    start: RigEstimate, keyframes: Keyframes, inputs: Sequence[CameraInput]
) -> tuple[RigEstimate, Tracks] | None:
    """The estimate with the focal lengths at which the overlaps agree best, and their matches, if any."""
    found = _matches(start, keyframes, inputs)
    trials = [_with_focals_scaled(start, scale) for scale in _SCALES]
    angles = np.array([[_angle(trial, matches) for _, matches in found] for trial in trials])
    best = int(np.log1p((2 * angles / _MAX_ANGLE) ** 2).sum(axis=1).argmin())
    if not (found := [own for own, angle in zip(found, angles[best], strict=True) if angle < _MAX_ANGLE]):
        return None
    seen_in = np.concatenate([np.full(2 * len(own), keyframe) for keyframe, own in found])
    cameras = np.concatenate([np.tile(own.pair, len(own)) for _, own in found])
    pixels = np.vstack([np.hstack([own.in_first, own.in_second]) for _, own in found]).reshape(-1, 2)
    return trials[best], Tracks.of(np.arange(len(pixels)) // 2, seen_in, cameras, pixels)


def _matches(
    start: RigEstimate, keyframes: Keyframes, inputs: Sequence[CameraInput]
) -> list[tuple[int, Matches]]:
    """Those of neighbouring cameras that fit one homography, with their keyframe."""
    axes, reach = (
        np.array(start.rotations)[:, :, 2],
        np.radians(max(max(own.fov_deg) for own in start.ros_lenses)),
    )
    pairs = [
        (a, b)
        for a, b in combinations(range(len(axes)), 2)
        if axes[a] @ axes[b] > np.cos(min(1.2 * reach, 3))
    ]
    found, ignored = [], [camera.images.ignored[::2, ::2] for camera in inputs]
    for keyframe in spaced_indices(len(keyframes.shots), _INSTANTS):
        features = parallel_map(find_features, (shot.half for shot in keyframes.shots[keyframe]), ignored)
        for pair in pairs:
            if len(own := match_features(pair, features[pair[0]], features[pair[1]])) >= _MIN_MATCHES:
                rows = np.flatnonzero(
                    cv2.findHomography(own.in_first, own.in_second, cv2.RANSAC, _INLIER_PX)[1]
                )
                own = own.where(rows[spaced_indices(len(rows), _MAX_MATCHES)])
                found.append((keyframe, Matches(*pair, 2 * own.in_first, 2 * own.in_second)))
    return [own for own in found if len(own[1]) >= _MIN_MATCHES]


def _with_focals_scaled(start: RigEstimate, scale: float) -> RigEstimate:
    """Each camera still sees forward, and the horizon, at the same pixels."""
    lenses, rotations = list(start.lenses), list(start.rotations)
    for camera, (lens, rotation) in enumerate(zip(start.lenses, start.rotations, strict=True)):
        if isinstance(lens, ParametricLens):
            stretch: Array = np.array([1, 1, scale])
            forward, down = unit(rotation[2] * stretch), unit(rotation[1] / stretch)
            lenses[camera] = lens.with_focal_scaled(scale)
            rotations[camera] = np.array([np.cross(down, forward), down, forward])
    return replace(start, lenses=lenses, rotations=rotations)


def _angle(estimate: RigEstimate, matches: Matches) -> float:
    gaps = estimate.rays(matches.first, matches.in_first) - estimate.rays(matches.second, matches.in_second)
    return float(np.median(np.linalg.norm(gaps, axis=1)))
