"""The reprojection errors of tracks. The points are eliminated: they are triangulated anew for each guess."""

import numpy as np

from wa_rectify.arrays import Array, grid_points
from wa_rectify.intrinsics.least_squares import stepped
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.adjustment.structure import Structure, rays_and_slopes
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.adjustment.triangulation import eliminate

# Errors of one track, and of one patch of a lens, are correlated. So an observation counts for less than one.
_WEIGHT = 0.5
# A wider loss is for a poor first guess, and not for more noise. It must not let the priors take over.
_USUAL_NOISE_PX = 0.4
_LENS_GRID_PX = 16
_POSE, _POINT = 6, 3


class TrackBlock:
    def __init__(self, layout: ParameterLayout, tracks: Tracks) -> None:
        self._layout, self._tracks, self.indices = layout, tracks, np.arange(len(layout.start))
        self._height = layout.motion(layout.start).height
        self.weight = _WEIGHT * max(tracks.noise_px / _USUAL_NOISE_PX, 1)
        self._own = _POSE + 1 + max(map(len, layout.of_lens))
        """A shot's unknowns: its pose, its camera's readout time, and its lens."""
        self._recent: dict[bytes, Structure] = {}

    def cost(self, values: Array) -> float:
        squares = np.square(self._structure(values).errors / self._tracks.noise_px).sum(axis=1)
        return float(self.weight / 2 * np.log1p(squares).sum())

    def linearised(self, values: Array) -> tuple[Array, Array]:
        structure, count = self._structure(values), len(values)
        slopes, velocities = structure.slopes, structure.shots.velocities[structure.numbers]
        slopes[..., _POSE] = (
            np.einsum("nij,nj->ni", slopes[..., :_POSE], velocities) * structure.row_shares[:, None]
        )
        self._add_lens_slopes(structure, values)
        chain, columns = self._chain(structure)
        direct = np.zeros((len(chain), self._own, self._own + 1))
        # One spare column takes what is constant, and the last is the gradient.
        coupling = np.zeros((_POINT * len(self._tracks.starts), count + 2))
        arguments = structure.starts, structure.numbers, structure.errors, slopes, chain, columns
        eliminate(*arguments, self._tracks.noise_px, direct, coupling)
        normal = -coupling.T @ coupling
        chained = chain.swapaxes(1, 2) @ direct
        np.add.at(normal, (columns[:, :, None], columns[:, None]), chained[..., :-1] @ chain)
        np.add.at(normal[:, -1], columns, chained[..., -1])
        return self.weight * normal[:count, :count], self.weight * normal[:count, -1]

    def _structure(self, values: Array) -> Structure:
        """The solver linearises at one of the last two guesses whose cost it asked for."""
        if (key := values.tobytes()) not in self._recent:
            structure = Structure(
                self._layout.estimate(values), self._tracks, self._height, self._own + _POINT
            )
            self._recent = {**dict(list(self._recent.items())[-1:]), key: structure}
        return self._recent[key]

    def _add_lens_slopes(self, structure: Structure, values: Array) -> None:
        """They are smooth, so they are interpolated. That also keeps them from following a pixel's noise."""
        tracks = self._tracks
        for camera, indices in enumerate(self._layout.of_lens):
            if not len(indices):
                continue
            lens, own = self._layout.lens(camera, values), np.flatnonzero(tracks.cameras == camera)
            size = lens.width, lens.height
            xs, ys = (np.arange(0, side + 2 * _LENS_GRID_PX, _LENS_GRID_PX) for side in size)
            rays, to_pixels = rays_and_slopes(lens, grid := grid_points(xs, ys))
            changes = np.dstack(
                [rays - self._layout.lens(camera, v).rays(grid) for v in stepped(values, indices, 1e-6)]
            )
            table = np.nan_to_num(to_pixels @ changes / 1e-6).reshape(len(ys), len(xs), 2, -1)
            rows = structure.observed[own]
            predicted = tracks.pixels[own] + structure.errors[rows].clip(-3, 3)
            sampled = _interpolated(table, predicted.clip(0, size) / _LENS_GRID_PX)
            structure.slopes[rows, :, _POSE + 1 : _POSE + 1 + len(indices)] = tracks.whitening[own] @ sampled

    def _chain(self, structure: Structure) -> tuple[Array, Array]:
        """The derivatives of each shot's unknowns by some parameters, and which those are."""
        layout, shots, spare = self._layout, structure.shots, len(self.indices)
        by_pose, where = shots.jacobians(), layout.motion(self.indices)
        extra = self._own - _POSE
        chain = np.zeros((len(by_pose), self._own, by_pose.shape[2] + extra))
        chain[:, :_POSE, :-extra], chain[:, _POSE:, -extra:] = by_pose, np.eye(extra)
        of_camera = np.full((shots.vehicle + 1, 7 + extra), spare)
        for camera, (rotation, lens) in enumerate(zip(layout.of_rotation, layout.of_lens, strict=True)):
            rest = [*where.positions[camera], where.delays_s[camera], where.readouts_s[camera], *lens]
            of_camera[camera, : len(rotation)], of_camera[camera, 3 : 3 + len(rest)] = rotation, rest
        return chain, np.hstack([where.poses[shots.knots].reshape(len(chain), -1), of_camera[shots.cameras]])


def _interpolated(table: Array, points: Array) -> Array:
    (x, y), (right, down) = points.astype(int).T, (points % 1).T[..., None, None]
    upper, lower = (table[row, x] + right * (table[row, x + 1] - table[row, x]) for row in (y, y + 1))
    return upper + down * (lower - upper)
