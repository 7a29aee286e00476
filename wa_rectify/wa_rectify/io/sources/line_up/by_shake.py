"""The lag between two cameras of one rig, by how it shakes and turns.

Each camera sees the same rotation about its own axes. Canonical correlation finds the mix of one camera's
three components that matches the other's, so it needs no calibration and no overlap.
"""

from functools import partial

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.sources.line_up.correlation import Lag, canonical_correlations, clear_lag, normal_scores
from wa_rectify.io.sources.line_up.thumbnails import Thumbnails

_MIN_POINTS = 6
# In a thumbnail. Noise and compression move a fixed camera's picture by under half of this.
_MIN_SHAKE_PX = 0.004
_MIN_TURN_PX, _MIN_TURN_S = 0.1, 4.0
# On the demo's drives, a bend leaves 1 to 6% of a turn unexplained, and a straight road over 12%.
_MAX_UNEXPLAINED, _TURN_DOUBT_S = 0.08, 0.3


def is_shaking(thumbnails: Thumbnails) -> bool:
    """A few pictures are enough to tell."""
    return _is_shaking(_derivative(thumbnails, 2))


def shake(thumbnails: Thumbnails) -> Array | None:
    """Rows of angular acceleration. Steady motion cancels, as that of the scenery on a drive."""
    motion = _derivative(thumbnails, 2) if thumbnails.is_long_enough else None
    return normal_scores(motion) if motion is not None and _is_shaking(motion) else None


def turns(thumbnails: Thumbnails) -> Array | None:
    """Rows of angular velocity, for a rig that moves too smoothly to shake."""
    motion = _derivative(thumbnails, 1) if thumbnails.is_long_enough else None
    return motion if motion is not None and motion.std(axis=0).max() > _MIN_TURN_PX else None


def turn_lag(first: Array, second: Array, rate_hz: float) -> Lag | None:
    """One bend looks much like another, so this is never believed alone."""
    counts, squares = canonical_correlations(first, second)
    is_long = counts >= max(_MIN_TURN_S * rate_hz, min(len(first), len(second)) / 2)
    scores = is_long / (1 - squares.max(axis=1))
    lag = clear_lag(scores, len(second), rate_hz, 1 / _MAX_UNEXPLAINED, 1.0, len(scores))
    if lag is None or (abs(lag.seconds) > _TURN_DOUBT_S and lag.strength < 1.5 * scores[len(second) - 1]):
        return None
    return lag._replace(doubt_s=_TURN_DOUBT_S)


def _is_shaking(accelerations: Array | None) -> bool:
    return accelerations is not None and np.percentile(np.abs(accelerations).max(axis=1), 75) > _MIN_SHAKE_PX


def _derivative(thumbnails: Thumbnails, order: int) -> Array | None:
    if min(len(thumbnails.flows), len(thumbnails.ticks_s)) <= order:
        return None
    flows = np.array(thumbnails.flows)
    is_tracked = np.isfinite(flows[..., 0]).mean(axis=0) > 0.5
    if is_tracked.sum() < _MIN_POINTS:
        return None
    paths = np.cumsum(np.nan_to_num(np.concatenate([0 * flows[:1], flows])[:, is_tracked]), axis=0)
    even = np.apply_along_axis(partial(np.interp, thumbnails.ticks_s, thumbnails.times_s), 0, paths)
    return _rigid_motion(np.diff(even, order, axis=0), thumbnails.points[is_tracked])


def _rigid_motion(steps: Array, points: Array) -> Array:
    """A shift and a roll for each tick. Medians leave out things that move in under half of the picture."""
    centred = points - points.mean(axis=0)
    across = centred[:, ::-1] * [-1, 1] / np.sqrt(np.square(centred).sum(axis=1).mean())
    design = np.concatenate([np.broadcast_to(np.eye(2), (len(points), 2, 2)), across[..., None]], axis=2)
    motion = np.column_stack([np.median(steps, axis=1), np.zeros(len(steps))])
    for _ in range(3):
        errors = np.square(steps - np.einsum("pij,tj->tpi", design, motion)).sum(axis=2)
        weights = 1 / (1 + errors / (2 * np.median(errors, axis=1, keepdims=True) + 1e-12))
        normal = np.einsum("tp,pjk->tjk", weights, np.einsum("pij,pik->pjk", design, design))
        pull = np.einsum("tpi,pij->tj", weights[..., None] * steps, design)
        motion = np.linalg.solve(normal + 1e-9 * np.eye(3), pull[..., None])[..., 0]
    return motion
