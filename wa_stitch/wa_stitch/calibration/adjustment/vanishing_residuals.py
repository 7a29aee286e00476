"""Edges that are upright, or level and parallel. They show each camera's tilt, and its lens."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.arcs import Arcs
from wa_rectify.intrinsics.least_squares import ResidualBlock
from wa_rectify.intrinsics.lines import Lines
from wa_rectify.intrinsics.vanishing_points import direction_sigmas
from wa_stitch.calibration.adjustment.motion import orientations
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.inputs import CameraInput

_DOWN = np.array([[0.0, 1, 0]])
# How far a line may point past down, and past each level direction, and still be taken for one.
_MAX_ERRORS = np.array([[0.05], [0.02], [0.02]])
# Lower than this, a line on the ground that runs away from the camera would pass for upright.
_MAX_DEPRESSION = 0.35

_LEVEL_TOLERANCE = 0.015


def vanishing_blocks(layout: ParameterLayout, inputs: Sequence[CameraInput]) -> Iterator[ResidualBlock]:
    """For a vehicle that stands. It may be on a slope, so its own tilt is an unknown too."""
    tilt = layout.motion(np.arange(len(layout.start))).poses[0, :3]

    def arcs(camera: int, lines: Lines, values: Array) -> Arcs:
        return Arcs.of(
            lines, layout.lens(camera, values), orientations(values[tilt]) @ layout.rotation(camera, values)
        )

    def errors(camera: int, lines: Lines, axes: Array, weights: Array, values: Array) -> Array:
        own = arcs(camera, lines, values)
        directions = [_DOWN[0]]
        for axis, rough in enumerate(level, 1):
            # The heading that fits best needs no unknown of its own.
            normals = np.nan_to_num(own.normals[axes == axis, ::2]) * weights[axes == axis, None]
            heading = np.insert(np.linalg.eigh(normals.T @ normals)[1][:, 0], 1, 0)
            directions.append(heading if heading @ rough > 0 else -heading)
        return np.nan_to_num(own.angular_errors(np.array(directions))[axes, np.arange(len(axes))])

    straight = [own.lines.straight(layout.lens(camera, layout.start)) for camera, own in enumerate(inputs)]
    starts = [arcs(camera, lines, layout.start) for camera, lines in enumerate(straight)]
    level = Arcs.joined(starts).best_orthogonal_pair(_DOWN[0], _LEVEL_TOLERANCE)[0]
    for camera, (lines, start) in enumerate(zip(straight, starts, strict=True)):
        misfits = np.abs(start.angular_errors(np.vstack([_DOWN, level]))) / _MAX_ERRORS
        misfits[0, start.midpoints[:, 1] > _MAX_DEPRESSION] = np.inf
        keep = misfits.min(axis=0) < 1
        lines, axes = lines.where(keep), misfits.argmin(axis=0)[keep]
        indices = np.r_[layout.of_rotation[camera], layout.of_lens[camera], tilt[1:]]
        scales = direction_sigmas(lines)
        yield ResidualBlock(
            indices, partial(errors, camera, lines, axes, 1 / scales), np.arange(len(lines)), scales, 1.0
        )
