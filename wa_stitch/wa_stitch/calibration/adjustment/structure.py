"""The scene points that an estimate of a drive implies, and their reprojection errors."""

from functools import cached_property

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.intrinsics.lines import AnyLens
from wa_stitch.calibration.adjustment.shots import Shots, apply
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.adjustment.triangulation import triangulate
from wa_stitch.calibration.rig_estimate import RigEstimate

# A point that is this many camera heights off the ground counts like an error of one pixel.
_HEIGHTS_PER_PX = 0.015


class Structure:
    """It has a row for each observation, and after those of a ground point, one for its height."""

    def __init__(self, estimate: RigEstimate, tracks: Tracks, height: float = 0.0, width: int = 9) -> None:
        """`height` is the unit of errors in height, if not the estimate's. `width` is that of `slopes`."""
        motion = estimate.driven
        self.tracks, self.shots = tracks, (shots := Shots(estimate))
        ground_keyframes = tracks.ground_keyframes[tracks.starts]
        is_ground = ground_keyframes != OFF_GROUND
        self.starts = np.r_[0, np.cumsum(tracks.lengths + is_ground)]
        self.observed = np.arange(len(tracks)) + (self.starts[:-1] - tracks.starts)[tracks.points]
        """The rows that are observations."""
        count, heights = self.starts[-1], self.starts[1:][is_ground] - 1
        self.numbers = np.empty(count, int)
        """Of each row's shot."""
        self.numbers[self.observed] = shots.numbers(tracks.keyframes, tracks.cameras)
        self.numbers[heights] = shots.numbers(ground_keyframes[is_ground], shots.vehicle)
        rows, self.row_shares, lags_s = np.zeros((count, 3, 3)), np.zeros(count), np.zeros(count)
        rows[heights, 0, 1] = tracks.ground_weights[tracks.starts[is_ground]] / (
            _HEIGHTS_PER_PX * (height or motion.height)
        )
        for camera, lens in enumerate(estimate.lenses):
            own = np.flatnonzero(tracks.cameras == camera)
            at, pixels = self.observed[own], tracks.pixels[own]
            rays, to_pixels = rays_and_slopes(lens, pixels)
            rows[at, :2], rows[at, 2] = tracks.whitening[own] @ to_pixels, rays
            self.row_shares[at] = pixels[:, 1] / lens.height - 0.5
            lags_s[at] = motion.readouts_s[camera] * self.row_shares[at]
        # A rolling shutter takes each row from a slightly different pose.
        moves = shots.velocities[self.numbers] * lags_s[:, None]
        rows = rows @ shots.rotations.swapaxes(1, 2).copy()[self.numbers]
        self._rows = rows + np.cross(moves[:, None, :3], rows)
        self._centres = shots.centres[self.numbers] + moves[:, 3:]
        self._points, self.errors = np.empty((len(is_ground), 4)), np.empty((count, 2))
        self.slopes = np.zeros((count, 2, width))
        triangulate(
            self.starts, self._centres, self._rows, tracks.noise_px, self._points, self.errors, self.slopes
        )

    @cached_property
    def errors_px(self) -> Array:
        """The length of each observation's whitened error."""
        return np.hypot(*self.errors[self.observed].T)

    @property
    def worst_errors_px(self) -> Array:
        """Of each point."""
        return np.maximum.reduceat(self.errors_px, self.tracks.starts)

    @property
    def inverse_depths(self) -> Array:
        """Of each point, from its first observation."""
        return self._points[:, 3]

    @cached_property
    def points(self) -> Array:
        """(points, 4), homogeneous, in the world."""
        origins = self._centres[self.starts[:-1]]
        return np.column_stack([self._points[:, :3] + self._points[:, 3:] * origins, self.inverse_depths])

    @cached_property
    def parallax_px(self) -> Array:
        """How far each point's observations would move if it were at infinity: its depth's precision."""
        moves = self.slopes[self.observed, :, -1] * self.inverse_depths[self.tracks.points, None]
        return np.maximum.reduceat(np.hypot(*moves.T), self.tracks.starts)

    @property
    def sight_lines(self) -> tuple[Array, Rays]:
        """Each observation's centre and ray, in the world."""
        return self._centres[self.observed], self._rows[self.observed, 2]

    @property
    def ground_gaps(self) -> Array:
        """How far from its point's first observation each one meets the ground."""
        tracks, shots = self.tracks, self.shots
        vehicles = shots.numbers(np.maximum(tracks.ground_keyframes, 0), shots.vehicle)
        (centres, rays), downs = self.sight_lines, shots.rotations[vehicles, :, 1]
        depths = np.einsum("ni,ni->n", shots.centres[vehicles] - centres, downs) / np.einsum(
            "ni,ni->n", rays, downs
        )
        places = centres + depths[:, None] * rays
        return np.linalg.norm(places - places[tracks.starts][tracks.points], axis=1)

    def in_vehicle(self, keyframes: Array) -> Array:
        """Each point in the vehicle's frame, at its own keyframe. One behind its camera is put far away."""
        numbers = self.shots.numbers(keyframes, self.shots.vehicle)
        offsets = self.points[:, :3] - self.points[:, 3:] * self.shots.centres[numbers]
        local = apply(self.shots.rotations[numbers].swapaxes(1, 2), offsets)
        return local / np.maximum(self.points[:, 3:], 1e-9)


def rays_and_slopes(lens: AnyLens, pixels: Points) -> tuple[Rays, Array]:
    """Each pixel's ray, and the (2, 3) matrix that turns a small change of the ray into pixels."""
    rays, right, down = (np.nan_to_num(lens.rays(pixels + step), nan=0.5) for step in 0.01 * np.eye(3, 2, -1))
    across, along = np.cross(down, rays), np.cross(rays, right)
    area = 100 * np.einsum("ni,ni->n", across, right - rays) + 1e-12
    return rays, np.stack([across, along], axis=1) / area[:, None, None]
