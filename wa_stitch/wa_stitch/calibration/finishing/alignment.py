"""Local alignment: a smooth warp of each camera's image that closes the seams and fades out from there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.ndimage import label

from wa_rectify.arrays import Array, Points, grid_points, unit
from wa_rectify.intrinsics.image_circle import ImageCircle
from wa_rectify.intrinsics.lines import Lines
from wa_rectify.intrinsics.spline_grid import SplineGrid, solve_normal_equations
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.rig_estimate import RigEstimate, rays_around
from wa_stitch.rig.camera import Camera

_CELLS = 24
_SAMPLE_STEP_PX, _MIN_PART_SHARE = 16, 0.05
_BENDING = 0.03
# A shift fades out over about the fourth root of this many cells.
_FADE = 400
_LINE_WEIGHT = 0.5
_MIN_AREA_SCALE = 0.3
_MAX_STEPS = 7


def dense_matches(estimate: RigEstimate, pair: Pair, circles: Sequence[ImageCircle | None]) -> Matches:
    """Matches predicted on a grid over the whole overlap, also where the images have no texture."""
    lens = estimate.lenses[pair[0]]
    xs, ys = (np.linspace(0, side - 1, side // _SAMPLE_STEP_PX) for side in (lens.width, lens.height))
    points = grid_points(xs, ys)
    transferred, margin = estimate.transfer(pair, points)
    for circle, own in zip(circles, (points, transferred), strict=True):
        if circle:
            # Beyond an image circle the lens model is only extrapolated.
            margin = np.minimum(margin, circle.radius - np.hypot(*(own - [circle.x, circle.y]).T))
    # A plane's parallax, far from where it was fitted, can throw a corner into view as an island.
    parts = label((margin > 0).reshape(len(ys), -1), np.ones((3, 3)))[0].ravel()
    is_large = np.bincount(parts)[parts] > _MIN_PART_SHARE * (margin > 0).sum()
    return Matches(*pair, points, transferred).where((margin > 0) & is_large)


def align_locally(
    cameras: Sequence[Camera], overlaps: Sequence[Matches], lines: Sequence[Lines]
) -> list[Camera]:
    """The cameras, with warps that draw both points of each match in one place and keep lines straight."""
    grids = [SplineGrid.over(camera.lens.size, _CELLS) for camera in cameras]
    straightness = parallel_map(_straightness_cost, grids, lines)
    result, bendings = list(cameras), np.full(len(cameras), _BENDING)
    for step in range(_MAX_STEPS):
        regularisers = [
            grid.regulariser(bending, np.full(len(grid.nodes), bending / _FADE)) + cost
            for grid, bending, cost in zip(grids, bendings, straightness, strict=True)
        ]
        result = _gauss_newton_step(result, overlaps, grids, sparse.block_diag(regularisers))
        # Very near objects can make the warp fold the image over. If so, raise the bending cost.
        warps = [camera.alignment for camera in result]
        folds = [bool(warp and warp.min_area_scale < _MIN_AREA_SCALE) for warp in warps]
        if step and not any(folds):
            return result
        bendings[folds] *= 6
    return list(cameras)


def _gauss_newton_step(
    cameras: Sequence[Camera],
    overlaps: Sequence[Matches],
    grids: Sequence[SplineGrid],
    regulariser: sparse.spmatrix,
) -> list[Camera]:
    """One Gauss-Newton step, linearised midway between where each match's two points are now drawn."""
    starts = np.cumsum([0, *(2 * len(grid.nodes) for grid in grids)])

    def equations(matches: Matches) -> tuple[sparse.spmatrix, Array]:
        ends = list(zip(matches.pair, (matches.in_first, matches.in_second), strict=True))
        midpoints = unit(np.add(*(cameras[index].aligned_rays(points) for index, points in ends)))
        known = np.isfinite(midpoints[:, 0])
        rows, target = sparse.csr_matrix((3 * known.sum(), starts[-1])), np.zeros(3 * known.sum())
        for sign, (index, points) in zip((1, -1), ends, strict=True):
            ideal = cameras[index].lens.project(cameras[index].to_optical(midpoints[known]))
            jacobian = sign * _direction_jacobian(cameras[index], ideal, cameras[matches.first].lens.fx)
            columns = sparse.eye(starts[index + 1] - starts[index], starts[-1], starts[index])
            rows += jacobian @ grids[index].design_matrix(ideal) @ columns
            target += jacobian @ (points[known] - ideal).T.ravel()
        return rows.T @ rows, rows.T @ target

    normal, gradient = regulariser, np.zeros(starts[-1])
    for own_normal, own_gradient in parallel_map(equations, overlaps):
        normal, gradient = normal + own_normal, gradient + own_gradient
    solutions = np.split(solve_normal_equations(normal, gradient), starts[1:-1])
    return [
        replace(camera, alignment=grid.to_offsets(solved))
        for camera, grid, solved in zip(cameras, grids, solutions, strict=True)
    ]


def _direction_jacobian(camera: Camera, points: Points, focal: float) -> sparse.spmatrix:
    """The Jacobian of directions in the rig by shifts in the frame, in pixels at this focal length."""
    rays = rays_around(camera.lens, points) @ camera.rig_from_camera.T
    steps: Array = np.nan_to_num(rays[1:] - rays[0])
    return sparse.bmat([[sparse.diags(focal * step[:, axis]) for step in steps] for axis in range(3)])


def _straightness_cost(grid: SplineGrid, lines: Lines) -> sparse.spmatrix:
    """A quadratic cost: the sideways shifts of each line's points, minus the rigid motion of the line."""
    if not len(lines):
        return sparse.csr_matrix((2 * len(grid.nodes),) * 2)
    tangents = unit(np.vstack([np.gradient(edge, axis=0) for edge in lines.edges]))
    sideways = sparse.hstack([sparse.diags(part) for part in (tangents[:, ::-1] * [1, -1]).T])
    shifts = sideways @ grid.design_matrix(lines.points)
    # An orthonormal basis of each line's rigid motions: one shift, and one turn about its middle.
    members = sparse.csr_matrix((np.ones(len(tangents)), (lines.line_ids, np.arange(len(tangents)))))
    means = sparse.diags(1 / np.bincount(lines.line_ids)) @ members
    middles, directions = ((means @ values)[lines.line_ids] for values in (lines.points, tangents))
    along = ((lines.points - middles) * directions).sum(axis=1)
    rigid = sparse.vstack([members, members.multiply(along)], "csr")
    rigid = sparse.diags(1 / sparse.linalg.norm(rigid, axis=1)) @ rigid
    moved = rigid @ shifts
    return _LINE_WEIGHT**2 * (shifts.T @ shifts - moved.T @ moved)
