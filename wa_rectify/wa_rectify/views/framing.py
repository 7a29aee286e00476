"""Choosing the canvas that shows what a view asks for."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from wa_rectify.arrays import MAX_PIXELS, MAX_SIDE, Array, Rays, grid_points
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_rectify.remap.table import CELL
from wa_rectify.views.canvas import Canvas
from wa_rectify.views.projection import PROJECTIONS
from wa_rectify.views.view import Framing

_SAMPLES = (241, 161), (481, 321)
_KERNEL = np.ones((3, 3), np.uint8)
# Above 1, the crop gives up some height to keep more width, which matters more in a panorama.
_WIDTH_PREFERENCE = 2.0
# A ring stays closed, unless that leaves less than this share of its height.
_MIN_RING_SHARE = 0.25


_DEFAULT_SHAPE = 4 / 3
_NOT_SEEN = "No camera looks into this view. Change its yaw_deg, pitch_deg or projection."


@dataclass(frozen=True)
class Coverage:
    """What framing needs to know of the cameras."""

    focal_px: float
    is_seen: Callable[[Rays], Array]
    position_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    is_filled: Callable[[Rays], Array] | None = None
    """Directions that no camera sees, but that are drawn all the same."""


def frame(coverage: Coverage, view: Framing) -> Canvas:
    rig_from_view = from_yaw_pitch_roll(view.yaw_deg, view.pitch_deg, view.roll_deg)
    if view.fov_deg is None:
        bounds = _crop(coverage, view, rig_from_view)
    elif view.projection == "planar":
        # A virtual camera looks exactly where it is told, and is framed quickly enough to follow a joystick.
        bounds = fov_bounds(view)
        rays = (
            PROJECTIONS["planar"].rays(grid_points(*np.linspace(bounds[0], bounds[1], 16).T))
            @ rig_from_view.T
        )
        if not coverage.is_seen(rays).any():
            raise InputError(_NOT_SEEN)
    else:
        bounds = _shifted_into(_crop(coverage, view, rig_from_view), fov_bounds(view), view)
    bounds = _slid(bounds, view) if view.shift_deg else bounds
    return canvas_of(bounds, view, coverage.focal_px, rig_from_view, coverage.position_m)


def canvas_of(
    bounds: Array,
    view: Framing,
    focal_px: float,
    rig_from_view: Array,
    position_m: tuple[float, float, float],
) -> Canvas:
    """The canvas that shows these bounds of (u, v) at the view's size."""
    span = bounds[1] - bounds[0]
    size = _size(span, view, focal_px)
    scale = size / span
    if view.keep_proportions:
        scale[:] = scale.max() if view.crop == "inside" else scale.min()
    centre = (size - 1) / 2 - bounds.mean(axis=0) * scale
    (width, height), (fx, fy), (cx, cy) = size.tolist(), scale.tolist(), centre.tolist()
    return Canvas(view.projection, width, height, fx, fy, cx, cy, rig_from_view, position_m, view)


def fov_bounds(view: Framing) -> Array:
    """The requested field of view, about the view's axis. A side of 0 follows, with square pixels."""
    projection, fov = PROJECTIONS[view.projection], np.radians(np.array(view.fov_deg))
    limit = np.radians(projection.limit_deg)
    if (fov > limit + 1e-9).any():
        raise InputError(
            "A {} view shows at most {:g}°×{:g}°. ".format(view.projection, *projection.limit_deg)
            + "Ask for a smaller fov_deg, or for the equirectangular projection."
        )
    half = projection.uv_at(fov / 2)
    shape = np.array(view.size if view.size and all(view.size) else (_DEFAULT_SHAPE, 1))
    following = np.minimum(shape * (half / shape).max(), np.where(projection.is_tangent, np.inf, limit / 2))
    half = np.where(half > 0, half, following)
    return np.array([-half, half])


def _crop(coverage: Coverage, view: Framing, rig_from_view: Array) -> Array:
    """The least and the greatest (u, v) to show."""
    projection = PROJECTIONS[view.projection]

    def sample(bounds: Array, samples: tuple[int, int]) -> tuple[Array, Array, Array, Rays]:
        yaws, pitches = map(np.linspace, bounds[0], bounds[1], samples)
        rays = projection.rays(projection.uv_at(grid_points(yaws, pitches))) @ rig_from_view.T
        # A mask in the middle of a view leaves a black patch, and does not cut the panorama in two.
        seen = binary_fill_holes(coverage.is_seen(rays).reshape(samples[::-1]))
        return yaws, pitches, seen.astype(np.uint8), rays

    # The first pass finds the covered area, so that the second can sample it more finely.
    bounds = np.radians(projection.limit_deg) * np.array([[-0.5], [0.5]])
    for samples in _SAMPLES:
        yaws, pitches, seen, rays = sample(bounds, samples)
        if not cv2.erode(seen, _KERNEL).any():
            raise InputError(_NOT_SEEN)
        left, top, width, height = cv2.boundingRect(cv2.dilate(seen, _KERNEL))
        bounds = np.array([[yaws[left], pitches[top]], [yaws[left + width - 1], pitches[top + height - 1]]])
    if view.crop == "inside":
        if coverage.is_filled:
            seen |= coverage.is_filled(rays).reshape(seen.shape)
        left, right, top, bottom = _largest_rectangle(seen, np.ptp(yaws) > 6.283)
        bounds = np.array([[yaws[left], pitches[top]], [yaws[right], pitches[bottom]]])
    return projection.uv_at(bounds)


def _largest_rectangle(seen: Array, is_ring: bool) -> tuple[int, int, int, int]:
    """Left, right, top and bottom. It keeps a margin of one sample, since an edge can dip between two."""
    seen = cv2.erode(seen, _KERNEL).astype(bool)
    closed = np.all(seen, axis=1, keepdims=True)
    if is_ring and closed.sum() > _MIN_RING_SHARE * seen.sum(axis=0).max():
        seen &= closed
    rows = np.arange(len(seen))[:, None]
    run_above = rows - np.maximum.accumulate(np.where(seen, -1, rows))
    bottoms = run_above.argmax(axis=0)
    tops = bottoms - run_above.max(axis=0) + 1
    lefts, rights = np.indices((len(tops),) * 2, sparse=True)
    top = np.maximum.accumulate(np.where(rights >= lefts, tops, 0), axis=1)
    bottom = np.minimum.accumulate(np.where(rights >= lefts, bottoms, len(seen)), axis=1)
    score = np.maximum(rights - lefts, 0) ** _WIDTH_PREFERENCE * np.maximum(bottom - top, 0)
    left, right = divmod(int(score.argmax()), len(tops))
    return left, right, int(top[left, right]), int(bottom[left, right])


def _shifted_into(crop: Array, bounds: Array, view: Framing) -> Array:
    """A panorama moves up or down, only as far as it must to stay in the crop."""
    projection = PROJECTIONS[view.projection]
    half = projection.angles_at(bounds)[1]
    top, bottom = projection.angles_at(crop)[:, 1]
    room = max((bottom - top) / 2 - half[1], 0)
    middle = np.clip(0, (top + bottom) / 2 - room, (top + bottom) / 2 + room)
    furthest = np.radians(projection.limit_deg[1]) / 2 - half[1]
    return projection.uv_at(np.array([-half, half]) + np.array([0, np.clip(middle, -furthest, furthest)]))


def _slid(bounds: Array, view: Framing) -> Array:
    """It stops at the projection's limit."""
    projection = PROJECTIONS[view.projection]
    angles, limit = projection.angles_at(bounds), np.radians(projection.limit_deg[1]) / 2
    down = np.clip(-np.radians(view.shift_deg), -limit - angles[0, 1], limit - angles[1, 1])
    return projection.uv_at(angles + np.array([0, down]))


def _size(span: Array, view: Framing, focal: float) -> Array:
    """The requested size. Automatic sides are even, as video encoders need."""
    requested = np.array(view.size or (0, 0))
    max_scale = min((MAX_SIDE - CELL) / span.max(), 0.99 * np.sqrt(MAX_PIXELS / span.prod()))
    scale = (requested / span).max() if requested.any() else min(focal, max_scale)
    # A ring's width is a whole number of table cells, so that its two ends are blended alike.
    steps = np.array([CELL if span[0] > 6.283 else 2, 2])
    automatic = steps * np.maximum(np.rint(span * scale / steps), 1)
    if not requested.all() and view.projection == "equirectangular" and np.allclose(span, [2 * np.pi, np.pi]):
        # Players take only a picture of exactly 2:1 for a whole sphere.
        height = requested[1] or (requested[0] or automatic[0]) // 2
        automatic = np.array([2 * height, height])
    return np.where(requested > 0, requested, automatic).astype(int)
