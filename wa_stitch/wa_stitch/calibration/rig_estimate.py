"""The rig while it is being solved, in working pixels, and its reprojection errors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wa_rectify.arrays import Array, Points, Rays, frame_margin, unit
from wa_rectify.camera.lens import Lens, Uncertainty
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.vectors import Vector, combined, cross, dot, normalised, row
from wa_rectify.intrinsics.lines import AnyLens
from wa_rectify.runtime.compiled import compiled
from wa_stitch.calibration.adjustment.motion import Motion, PoseSigma
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.parallax import Parallax
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.surface import rays_from

MIN_IMPROVEMENT = 0.12
"""The `improvement` that justifies a larger model."""


@dataclass(frozen=True)
class RigEstimate:
    lenses: list[AnyLens]
    """A `Lens` was given and stays constant. A `ParametricLens` is refined."""
    rotations: list[Array]
    """The extrinsics: from each camera's optical frame to a common one."""
    parallax: Mapping[Pair, Parallax] = field(default_factory=dict)
    residual_flow: Mapping[Pair, Offsets] = field(default_factory=dict)
    """What the model leaves unexplained: at each point of the first image, a shift in the second."""
    uncertainties: Mapping[int, Uncertainty] = field(default_factory=dict)
    free_pixel_aspect: bool = False
    cost_drop: float = 0.0
    """By how much the last bundle adjustment lowered the cost."""
    motion: Motion | None = None
    """If the rig drove. The common frame is then the vehicle's."""
    free_fisheyes: Collection[int] = ()
    """The cameras whose `Lens` is refined after all."""
    pose_sigmas: Sequence[PoseSigma] = ()

    @property
    def driven(self) -> Motion:
        assert self.motion
        return self.motion

    @cached_property
    def ros_lenses(self) -> list[Lens]:
        return [lens if isinstance(lens, Lens) else lens.to_lens() for lens in self.lenses]

    def second_from_first(self, first: int, second: int) -> Array:
        return self.rotations[second].T @ self.rotations[first]

    def rays(self, camera: int, points: Points) -> Rays:
        """Directions in the common frame, or zero where the lens model is not valid."""
        return np.nan_to_num(self.lenses[camera].rays(points) @ self.rotations[camera].T)

    def transfer(self, pair: Pair, points: Points) -> tuple[Points, Array]:
        """Where the second camera sees the first one's points, and how far inside its frame that is."""
        source, target = self.lenses[pair[0]], self.ros_lenses[pair[1]]
        rays = source.rays(points)
        if pair in self.parallax:
            rays = self.parallax[pair].from_second(rays)
        rays = rays @ self.second_from_first(*pair).T
        transferred = target.project(rays)
        if pair in self.residual_flow:
            transferred += self.residual_flow[pair].apply(points, (source.width, source.height)) - points
        margin = np.minimum(frame_margin(transferred, *target.size), target.reach(rays))
        return np.nan_to_num(transferred, nan=-1e3), np.nan_to_num(margin, nan=-1e3)

    def residuals_px(self, matches: Matches) -> Array:
        rays1 = rays_around(self.lenses[matches.first], matches.in_first)
        rays2 = rays_around(self.lenses[matches.second], matches.in_second)
        return residuals_px(
            rays1, rays2, self.second_from_first(*matches.pair), self.parallax.get(matches.pair)
        )

    def errors_px(self, matches: Matches) -> Array:
        """The length of each reprojection error. The residual flow is not applied."""
        return np.hypot(*self.residuals_px(matches).T)

    def median_error_px(self, matches: Matches) -> float:
        return float(np.median(self.errors_px(matches)))


def improvement(before: RigEstimate, after: RigEstimate, matches: Matches) -> float:
    """The log of the factor by which a typical reprojection error falls."""
    old, new = (np.log(rig.residuals_px(matches) ** 2 + 0.1**2).mean() / 2 for rig in (before, after))
    return float(old - new)


def mean_improvement(before: RigEstimate, after: RigEstimate, overlaps: Sequence[Matches]) -> float:
    return float(np.mean([improvement(before, after, matches) for matches in overlaps] or [0]))


def residuals_px(rays1: Rays, rays2: Rays, second_from_first: Array, parallax: Parallax | None) -> Array:
    """(N, 2) reprojection errors, from each camera's `rays_around`: across the epipolar line, and along it.

    They are in image pixels. As angles, they would always favour a longer focal length.
    """
    expected = parallax.from_second(rays1[0]) if parallax else rays1[0]
    # With no baseline, any two orthogonal directions serve. This stand-in is seldom in the overlap.
    baseline = parallax.baseline if parallax else second_from_first[2] - [0, 1e-3, 1]
    return _residuals_px(rays1, rays2 @ second_from_first, expected, tuple(baseline.tolist()))


@compiled
def _residuals_px(rays1: Rays, rays2: Rays, expected: Rays, baseline: Vector) -> Array:
    errors = np.empty((len(expected), 2))
    for index in range(len(expected)):
        ray = row(expected, index)
        across = normalised(cross(ray, baseline))
        for which, axis in enumerate((across, cross(across, ray))):
            per_pixel = np.sqrt((_squared_steps(rays1, index, axis) + _squared_steps(rays2, index, axis)) / 2)
            error = dot(axis, combined(row(rays2[0], index), -1.0, ray)) / (per_pixel + 1e-12)
            errors[index, which] = 1e3 if np.isnan(error) else error
    return errors


@compiled
def _squared_steps(rays: Rays, index: int, axis: Vector) -> float:
    """How far a ray turns along `axis` for a pixel to the right and for a pixel down."""
    here = dot(row(rays[0], index), axis)
    return (dot(row(rays[1], index), axis) - here) ** 2 + (dot(row(rays[2], index), axis) - here) ** 2


def rays_around(lens: AnyLens, points: Points) -> Rays:
    """The rays of the points, of those one pixel to the right, and of those one pixel down."""
    return lens.rays(points_around(points)).reshape(3, -1, 3)


def points_around(points: Points) -> Points:
    return np.vstack([points, np.add(points, [1.0, 0.0]), np.add(points, [0.0, 1.0])])


def pixel_angle(lens: AnyLens, points: Points) -> float:
    """About how many radians a pixel spans at these points."""
    rays = rays_around(lens, points)
    steps = rays[1:] - rays[0]
    squares = np.einsum("ijk,ijk->ij", steps, steps)
    return float(np.sqrt(np.median(squares[~np.isnan(squares)])))


def drawn_errors_px(first: Camera, second: Camera, matches: Matches) -> Array:
    """How far apart a finished rig draws each match, in pixels of the first camera's frame.

    A rig with a ground is drawn at any depth above it, so only what no such depth explains counts.
    """
    baseline = np.subtract(first.position_m, second.position_m)
    if first.surface.has_ground and baseline.any():
        furthest = first.surface.flat.points(first.position_m, first.rays(matches.in_first))
        expected = rays_from(second.position_m, furthest)
        nearer = unit(baseline - expected * (expected @ baseline)[:, None])
        gaps = second.rays(matches.in_second) - expected
        gaps -= nearer * np.maximum((gaps * nearer).sum(axis=1), 0)[:, None]
    else:
        gaps = first.viewpoint_rays(matches.in_first) - second.viewpoint_rays(matches.in_second)
    return np.nan_to_num(np.linalg.norm(gaps, axis=1) / pixel_angle(first.lens, matches.in_first))
