"""The unknowns of a bundle adjustment, as one vector."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.lines import AnyLens
from wa_stitch.calibration.adjustment import fisheye_terms
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.parallax import Parallax
from wa_stitch.calibration.rig_estimate import (
    RigEstimate,
)


class ParameterLayout:
    """The indices of each rotation, lens, parallax model and the motion in the solver's parameter vector."""

    def __init__(self, start: RigEstimate, is_constant: Sequence[bool]) -> None:
        self._start, self.start = start, np.zeros(0)
        self.of_rotation = [self._add(np.zeros(0 if constant else 3)) for constant in is_constant]
        self.of_lens = [self._add(self._lens_vector(index)) for index in range(len(start.lenses))]
        self.of_parallax = {pair: self._add(scene.values) for pair, scene in start.parallax.items()}
        self.of_motion = self._add(start.motion.values if start.motion else np.zeros(0))

    def lens(self, index: int, values: Array) -> AnyLens:
        lens, vector = self._start.lenses[index], values[self.of_lens[index]]
        if isinstance(lens, Lens) and len(vector):
            return fisheye_terms.from_vector(vector, lens)
        return lens_parameters.from_vector(vector, (lens.width, lens.height)) if len(vector) else lens

    def rotation(self, index: int, values: Array) -> Array:
        rotation, update = self._start.rotations[index], values[self.of_rotation[index]]
        return rotation @ cv2.Rodrigues(update)[0] if len(update) else rotation

    def parallax(self, pair: Pair, values: Array) -> Parallax:
        return self._start.parallax[pair].with_values(values[self.of_parallax[pair]])

    def motion(self, values: Array) -> Motion:
        return self._start.driven.with_values(values[..., self.of_motion])

    def estimate(self, values: Array) -> RigEstimate:
        start, numbers = self._start, range(len(self.of_lens))
        return replace(
            start,
            lenses=[self.lens(index, values) for index in numbers],
            rotations=[self.rotation(index, values) for index in numbers],
            parallax={pair: self.parallax(pair, values) for pair in start.parallax},
            residual_flow={},
            motion=start.motion and self.motion(values),
        )

    def _lens_vector(self, index: int) -> Array:
        if isinstance(lens := self._start.lenses[index], ParametricLens):
            return lens_parameters.to_vector(lens)
        return fisheye_terms.to_vector(lens) if index in self._start.free_fisheyes else np.zeros(0)

    def _add(self, values: Array) -> Array:
        self.start = np.r_[self.start, values]
        return np.arange(len(self.start) - len(values), len(self.start))
