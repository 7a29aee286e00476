"""Checks for degenerate rigs, in which the errors are small and yet the answer is wrong."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components

from wa_rectify.arrays import Array
from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.rig_estimate import RigEstimate

_MIN_ANGLE_SHARE = 0.05
UNCERTAIN_FOV_DEG = 2.0
_FEW_LINES = 15


def connected_groups(count: int, pairs: Iterable[Pair]) -> Array:
    """Each camera's group. That of the first is 0."""
    adjacency = np.zeros((count, count))
    for pair in pairs:
        adjacency[pair] = 1
    return connected_components(adjacency, directed=False)[1]


def require_connected(inputs: Sequence[CameraInput], verified: Sequence[Matches]) -> None:
    """Every camera must be connected to the others, by a verified overlap or by fixed hints."""
    fixed = [index for index, camera in enumerate(inputs) if camera.is_fixed]
    groups = connected_groups(len(inputs), [*pairwise(fixed), *(matches.pair for matches in verified)])
    if groups.any():
        raise refusals.no_overlap(inputs, np.flatnonzero(groups == 0).tolist())


def require_observable_lenses(inputs: Sequence[CameraInput], estimate: RigEstimate) -> None:
    """A plane seen from two places fits many focal lengths. An unconstrained fit may be 40° off."""
    for pair in estimate.parallax:
        if all(
            index in estimate.uncertainties
            and estimate.uncertainties[index].fov_deg > UNCERTAIN_FOV_DEG
            and len(inputs[index].lines) < _FEW_LINES
            and not (inputs[index].hint.fov_deg or inputs[index].images.circle)
            for index in pair
        ):
            raise refusals.unmeasured_lenses([inputs[index].name for index in pair])


def require_not_parallel(inputs: Sequence[CameraInput], estimate: RigEstimate) -> None:
    """Parallel cameras give no wider image than one of them, and do not constrain the lenses."""
    min_angle = _MIN_ANGLE_SHARE * np.radians(min(estimate.ros_lenses[0].fov_deg))
    axes = [rotation[:, 2] for rotation in estimate.rotations]
    is_parallel = all(axes[0] @ axis > np.cos(min_angle) for axis in axes)
    if is_parallel and not any(camera.is_fixed for camera in inputs):
        raise refusals.same_direction([camera.name for camera in inputs])
