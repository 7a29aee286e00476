"""The prior on one lens, from the network, an image circle and the user's hint."""

from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.parametric_lens import EQUIDISTANT, PINHOLE, STEREOGRAPHIC, ParametricLens
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.image_circle import ImageCircle
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block
from wa_rectify.intrinsics.predicted_lens import PredictedLens

_CANDIDATE_FOVS_DEG = {
    PINHOLE: (30, 50, 70, 90, 110),
    STEREOGRAPHIC: (60, 80, 100, 120, 140),
    EQUIDISTANT: (90, 110, 130, 155, 180, 205),
}
# Across an image circle. The steps are small, since back-to-back fisheyes overlap by only a few degrees.
_CIRCLE_FOVS_DEG = np.linspace(168, 228, 16)
_CIRCLE_FOV_DEG, _CIRCLE_FOV_SIGMA = 192, 12
_CIRCLE_CENTRE_SIGMA = 0.015
# The sigma of a hinted field of view, as a share of it.
_ROUGH_SIGMA, _EXACT_SIGMA = 0.08, 0.0003


@dataclass(frozen=True)
class LensPrior:
    size: tuple[int, int]
    predicted: PredictedLens | None = None
    circle: ImageCircle | None = None
    fov_deg: float | None = None
    """The user's hint: across the frame's width, or across the image circle if that is less."""
    fov_is_exact: bool = False

    def candidates(self) -> list[ParametricLens]:
        """Starting points. One index gives a similar lens in every camera. The last is the likeliest."""
        grid = [(fov, cubic) for cubic, fovs in _CANDIDATE_FOVS_DEG.items() for fov in fovs]
        if self.fov_deg:
            scales = np.resize([1] if self.fov_is_exact else [1, 0.93, 1.07, 0.85, 1.15], len(grid))
            hinted = [(self.fov_deg * scale, cubic) for scale, (_, cubic) in zip(scales, grid, strict=True)]
            lenses = [self.with_fov(fov, min(cubic, (150 / fov) ** 2 / 3)) for fov, cubic in hinted]
        elif self.circle:
            lenses = [self.with_fov(fov, EQUIDISTANT) for fov in _CIRCLE_FOVS_DEG]
        else:
            lenses = [ParametricLens.centred(*self.size, fov, cubic) for fov, cubic in grid]
        return [*lenses, self.predicted.lens if self.predicted and not self.fov_deg else lenses[5]]

    def blocks(self, indices: Array, stretch: float | None = None) -> list[ResidualBlock]:
        """`stretch` is as for `generic_prior`. It silences the network, which misjudges such images."""

        def lens(values: Array) -> ParametricLens:
            return lens_parameters.from_vector(values[indices], self.size)

        def fov_prior(expected: float, sigma: float, dof: float) -> ResidualBlock:
            return prior_block(indices, lambda v: self._fov_deg(lens(v)) - expected, np.array([sigma]), dof)

        blocks = [lens_parameters.generic_prior(indices, self.size, stretch)]
        if self.fov_deg:
            sigma_deg = self.fov_deg * (_EXACT_SIGMA if self.fov_is_exact else _ROUGH_SIGMA)
            blocks.append(fov_prior(self.fov_deg, sigma_deg, 1e4))
        elif self.circle:
            blocks.append(fov_prior(_CIRCLE_FOV_DEG, _CIRCLE_FOV_SIGMA, 8))
        if self.circle:
            centre = np.array([self.circle.x, self.circle.y])
            sigmas = np.full(2, _CIRCLE_CENTRE_SIGMA * self.circle.radius)
            blocks.append(prior_block(indices, lambda v: [lens(v).cx, lens(v).cy] - centre, sigmas, 8))
        return [*blocks, self.predicted.block(indices)] if self.predicted and not stretch else blocks

    @property
    def _half_span(self) -> float:
        if self.circle is None:
            return self.size[0] / 2
        return min(self.circle.radius, self.size[0] / 2) if self.fov_deg else self.circle.radius

    def _fov_deg(self, lens: ParametricLens) -> Array:
        return 2 * np.degrees(np.arccos(lens.rays(np.array([[lens.cx + self._half_span, lens.cy]]))[:, 2]))

    def with_fov(self, fov_deg: float, cubic: float) -> ParametricLens:
        lens = ParametricLens.centred(*self.size, fov_deg, cubic)
        lens = replace(lens, focal=lens.focal * 2 * self._half_span / max(self.size))
        return replace(lens, cx=self.circle.x, cy=self.circle.y) if self.circle else lens
