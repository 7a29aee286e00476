"""Residuals of what is known of each camera alone: its lines, its hints and the priors on its lens."""

from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block
from wa_rectify.intrinsics.pixel_aspect import is_stretched
from wa_stitch.calibration.adjustment import fisheye_terms
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import (
    RigEstimate,
)

_LINE_SCALE_PX = 0.1
_MAX_SHARED_LOG_FOCAL = 0.2
_HINTED_ROTATION_SIGMAS = np.radians([8, 8, 8])


def camera_blocks(
    layout: ParameterLayout, start: RigEstimate, inputs: Sequence[CameraInput]
) -> Iterator[ResidualBlock]:
    def from_hint(index: int, hinted: Array, values: Array) -> Array:
        return cv2.Rodrigues(hinted.T @ layout.rotation(index, values))[0].ravel()

    for index, (camera, indices) in enumerate(zip(inputs, layout.of_lens, strict=True)):
        if camera.hinted_rotation is not None:
            deviations = partial(from_hint, index, camera.hinted_rotation)
            yield prior_block(layout.of_rotation[index], deviations, _HINTED_ROTATION_SIGMAS, dof=8)
        if index in start.free_fisheyes:
            yield fisheye_terms.curve_prior(indices, layout.start)
            if start.driven.is_still:
                # A drive's tracks cover the frame. One instant's matches lie only at its sides.
                lines = camera.lines.straight(start.lenses[index])
                yield lines.block(indices, partial(layout.lens, index), _LINE_SCALE_PX)
        elif isinstance(lens := start.lenses[index], ParametricLens):
            stretch = lens.pixel_aspect if is_stretched(lens) else 1 if start.free_pixel_aspect else None
            yield from camera.lens_prior.blocks(indices, stretch)
            # After a first solve, drop the edges that are really curved. They would bias the distortion.
            lines = camera.lines.straight(lens) if start.uncertainties else camera.lines
            yield lines.block(indices, partial(layout.lens, index), _LINE_SCALE_PX)


def shared_intrinsics_blocks(
    layout: ParameterLayout, start: RigEstimate, inputs: Sequence[CameraInput], tie_lenses: bool = False
) -> Iterator[ResidualBlock]:
    """Ties each lens to the last one before it that has the same size and a similar focal length."""
    radii = [camera.images.circle and camera.images.circle.radius for camera in inputs]
    # Back to back, the matches give only the sum of two fields of view. Equal image circles give the rest.
    are_twins = all(radii) and len(set(radii)) == 1
    free = [(lens, ids) for lens, ids in zip(start.lenses, layout.of_lens, strict=True) if len(ids)]
    for index, (lens, indices) in enumerate(free):
        similar = [
            other_indices
            for other, other_indices in free[:index]
            if (type(other), other.width, other.height) == (type(lens), lens.width, lens.height)
            and abs(layout.start[other_indices[0]] - layout.start[indices[0]]) < _MAX_SHARED_LOG_FOCAL
        ]
        if similar and isinstance(lens, ParametricLens):
            yield lens_parameters.shared_intrinsics_prior(similar[-1], indices, are_twins or tie_lenses)
        elif similar:
            yield fisheye_terms.shared_curve_prior(similar[-1], indices)
