"""The network's prediction as a lens, as a prior, and as the free-form warp that the lens leaves over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.spatial import KDTree

from wa_rectify.arrays import Array, Points, grid_points, unit
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.parametric_lens import EQUISOLID, PINHOLE, ParametricLens
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block
from wa_rectify.intrinsics.spline_grid import SplineGrid
from wa_rectify.intrinsics.working_images import WorkingImages
from wa_rectify.network.inference import Network, Prediction
from wa_rectify.options.lens import EstimationOptions

# The network's covariance was fitted on simulated lenses. Its errors on real ones are larger.
_SIGMA_INFLATION = 1.3
_MAX_FOV_DEG = 230


def predict_lenses(
    cameras: Sequence[WorkingImages], estimation: EstimationOptions, network: Network | None = None
) -> list[PredictedLens | None]:
    """None for a circular fisheye, whose image circle is a better prior than the network."""
    if estimation.model == "none" or not cameras:
        return [None] * len(cameras)
    network = network or Network(estimation.model)
    return [
        None if images.circle else PredictedLens.of(network.predict(images.colours[::2]), images.size)
        for images in cameras
    ]


@dataclass(frozen=True)
class PredictedLens:
    lens: ParametricLens
    prediction: Prediction

    @classmethod
    def of(cls, prediction: Prediction, size: tuple[int, int]) -> PredictedLens:
        """The lens with the predicted field of view whose warp is closest to the network's."""
        fov_deg = min(prediction.fov_deg, _MAX_FOV_DEG)

        def with_cubic(cubic: float) -> PredictedLens:
            return cls(ParametricLens.centred(*size, fov_deg, cubic), prediction)

        def cost(cubic: float) -> float:
            by_lens, by_network = with_cubic(cubic)._maps()
            return float(np.square(by_lens - by_network).sum())

        # Keep cθ below 85° at the frame's edge, since tan(cθ) diverges at 90°.
        max_cubic = min(PINHOLE, (170 / prediction.fov_deg) ** 2 / 3)
        best = scipy.optimize.minimize_scalar(
            cost, bounds=(EQUISOLID, max_cubic), method="bounded", options={"xatol": 1e-4}
        )
        return with_cubic(float(best.x))

    def block(self, indices: Array) -> ResidualBlock:
        """A prior with full covariance, so measuring the distortion also corrects the field of view."""
        size, expected = (self.lens.width, self.lens.height), np.array([self.lens.fov_deg, self.lens.shrink])
        whiten = np.linalg.inv(np.linalg.cholesky(self.prediction.covariance))

        def deviations(values: Array) -> Array:
            lens = lens_parameters.from_vector(values[indices], size)
            return whiten @ (np.array([lens.fov_deg, lens.shrink]) - expected)

        return prior_block(indices, deviations, np.full(2, _SIGMA_INFLATION), dof=6)

    def offsets(self) -> Offsets:
        """The network's warp minus that of `lens`. It fades out where the network's output is cropped."""
        by_lens, by_network = self._maps()
        grid = SplineGrid.over((self.lens.width, self.lens.height), cells=32)
        outside = KDTree(by_lens).query(grid.nodes)[0] / self.lens.half_diagonal
        regulariser = grid.regulariser(0.003, np.maximum(outside - 0.08, 0) ** 2)
        return grid.fit(by_lens, by_network - by_lens, np.ones(len(by_lens)), regulariser)

    def _maps(self) -> tuple[Points, Points]:
        """The undistortion maps of the lens and of the network, at the same size and focal length."""
        rows, columns = self.prediction.warp.shape[:2]
        half = np.array([self.lens.width, self.lens.height]) / 2
        centre = np.array([self.lens.cx, self.lens.cy])
        nodes = grid_points(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)) * half
        radii = self.lens.distort_radius(np.hypot(*nodes.T))
        return centre + unit(nodes) * radii[:, None], centre + self.prediction.warp.reshape(-1, 2) * half
