"""Carries one overlap's seam and local gains from its strip to a view's table."""

import cv2
import numpy as np

from wa_rectify.arrays import Array, rescale
from wa_stitch.render.overlap_tracker import OverlapTracker

_FEATHER_COLUMNS = 4.0


class ViewOverlap:
    def __init__(
        self, overlap: OverlapTracker, layers: tuple[int, int], scene: Array, corners: Array, mask: Array
    ) -> None:
        """`scene` is the table's grid of points, `mask` the overlap in it, and `corners` its gains' grid."""
        self._layers, strip = layers, overlap.strip
        self._nodes = np.flatnonzero(mask)
        self._mask = mask[self._nodes]
        rows, columns = np.divmod(self._nodes, scene.shape[1])
        self._points = strip.points(scene[rows, columns]).T
        # A feather narrower than two nodes would show their grid.
        across = np.full(scene.shape[:2], np.nan)
        across[rows, columns] = self._points[0]
        neighbours = across[np.abs(rows - 1), columns], across[rows, np.abs(columns - 1)]
        self._feather = np.fmax(
            _FEATHER_COLUMNS, 2 * np.fmax(*np.abs(np.subtract(neighbours, self._points[0])))
        )
        if len(self._nodes):
            top, bottom = np.clip([self._points[1].min(), self._points[1].max() + 1], 0, None).astype(int)
            overlap.is_shown[top:bottom] = True

        coarse_size = overlap.exposure.local.shape[1::-1]
        points = strip.points(corners.reshape(-1, corners.shape[2])).reshape(*corners.shape[:2], 2)
        points = rescale(points, np.divide(coarse_size, strip.size))
        is_inside = ((points > -1) & (points < coarse_size)).all(2).any(0)
        runs = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist()
        self._runs = [(slice(*run), points[:, slice(*run)].astype(np.float32)) for run in runs]
        """The columns of gains that the strip reaches, and their places in it."""
        ramp = np.linspace(0, 1, coarse_size[0], dtype=np.float32)[:, None]
        self._ramp = ramp * ramp * (3 - 2 * ramp)

    def apply_seam(self, seam: Array, weights: Array) -> None:
        """Inside the overlap, moves the two cameras' default `weights` to this seam."""
        columns, rows = self._points
        offsets = columns - np.interp(rows, np.arange(len(seam)), seam)
        second_share = np.clip(0.5 + offsets / self._feather, 0, 1)
        first, second = (weights[layer].reshape(-1) for layer in self._layers)
        nodes, mask = self._nodes, self._mask
        total = first[nodes] + second[nodes]
        for weight, share in ((first, 1 - second_share), (second, second_share)):
            weight[nodes] = weight[nodes] * (1 - mask) + total * share * mask

    def apply_local_gains(self, local: Array, gains: Array) -> None:
        """Spreads the local exposure difference over the overlap, as a multi-band blend would."""
        for layer, share in zip(self._layers, (self._ramp, self._ramp - 1), strict=True):
            factors = np.exp(share * local)
            for columns, places in self._runs:
                gains[layer][:, columns] *= cv2.remap(
                    factors, places, None, cv2.INTER_LINEAR, borderValue=(1, 1, 1)
                )
