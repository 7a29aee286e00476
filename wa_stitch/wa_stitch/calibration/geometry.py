"""The rig while it is being solved, in working pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.fit.lines import Optics
from wa_rectify.lens import Lens
from wa_stitch.calibration.matches import Matches


@dataclass(frozen=True)
class Geometry:
    lenses: list[Optics]
    """A Lens was given and stays as it is. A LensShape is ours to refine."""
    rotations: list[Array]
    """From each camera's frame to the first camera's."""

    def ros_lens(self, camera: int) -> Lens:
        lens = self.lenses[camera]
        return lens if isinstance(lens, Lens) else lens.to_lens()

    def second_from_first(self, first: int, second: int) -> Array:
        return self.rotations[second].T @ self.rotations[first]

    def errors_px(self, matches: Matches) -> Array:
        lenses = self.lenses[matches.first], self.lenses[matches.second]
        misses = misses_px(matches, *lenses, self.second_from_first(matches.first, matches.second))
        return np.sqrt((misses**2).sum(axis=1) / 2)


def misses_px(matches: Matches, first: Optics, second: Optics, second_from_first: Array) -> Array:
    """For each match, x and y of how far it is missed in the first picture, and then in the second."""
    ours, theirs = _rays_around(first, matches.in_first), _rays_around(second, matches.in_second)
    misses = [
        *_in_pixels(theirs[0] @ second_from_first, ours),
        *_in_pixels(ours[0] @ second_from_first.T, theirs),
    ]
    return np.nan_to_num(np.column_stack(misses), nan=1e3)


def _rays_around(lens: Optics, points: Points) -> Array:
    """The rays of the points, of those one pixel to the right, and of those one pixel down."""
    return lens.rays(np.vstack([points, points + np.array([1, 0]), points + np.array([0, 1])])).reshape(
        3, -1, 3
    )


def _in_pixels(rays: Rays, around: Array) -> tuple[Array, Array]:
    """The step in the image, from the points of `around`, that would reach `rays`."""
    miss, right, down = rays - around[0], around[1] - around[0], around[2] - around[0]
    rr, rd, dd, mr, md = (
        np.einsum("ij,ij->i", *pair)
        for pair in ((right, right), (right, down), (down, down), (miss, right), (miss, down))
    )
    determinant = rr * dd - rd * rd + 1e-24
    return (dd * mr - rd * md) / determinant, (rr * md - rd * mr) / determinant
