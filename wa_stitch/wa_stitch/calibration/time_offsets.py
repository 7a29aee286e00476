"""The time offsets between cameras, by cross-correlating the motion in their overlaps."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np
import scipy

from wa_rectify.arrays import Array, grid_points, rescale
from wa_rectify.io.sources.samples import Clip
from wa_stitch.rig.camera import Camera
from wa_stitch.views.framing import frame_view
from wa_stitch.views.view import View

_COLUMNS_PER_CAMERA, _MAX_ROWS = 160, 120
_SETTING = "time_offsets_s (--time-offsets-s)"
_MIN_FRAMES = 12
_NOISE = 5
# Parallax shifts a near object, which could be taken for a lag. So search over image shifts too.
_PARALLAX_CELLS = 12
_MAX_LAG_SHARE = 0.4
_MIN_CORRELATION, _MIN_PEAK_RATIO = 0.3, 1.3


def suggested_offsets_s(
    cameras: Sequence[Camera], clips: Sequence[Clip], in_use_s: Sequence[float]
) -> list[float]:
    """Better time offsets than those `in_use_s`, which the clips already have. Empty if none are evident."""
    if not clips or min(len(clip.times_s) for clip in clips) < _MIN_FRAMES:
        return []
    step_s = max(float(np.median(np.diff(clip.times_s))) for clip in clips)
    ticks_s = np.arange(max(c.times_s[0] for c in clips), min(c.times_s[-1] for c in clips), step_s)
    if len(ticks_s) < _MIN_FRAMES:
        return []
    maps = _maps(cameras, clips)
    rows, lags = [], []
    for a, b in combinations(range(len(clips)), 2):
        shared = np.isfinite(maps[a] + maps[b])[..., 0]
        if shared.sum() > 100:
            lag = _lag(*(_motion(clips[index], maps[index], shared, ticks_s) for index in (a, b)))
            # An overlap with no motion gets a small weight towards zero lag, so any other overrules it.
            weight = 0.01 if lag is None else 1.0
            rows.append(weight * (np.eye(len(clips))[a] - np.eye(len(clips))[b]))
            lags.append(weight * (lag or 0.0))
    if not any(lags):
        return []
    changes_s = np.linalg.lstsq(np.array(rows), np.array(lags) * step_s, rcond=None)[0]
    return corrected_offsets_s(in_use_s, changes_s)


def corrected_offsets_s(in_use_s: Sequence[float], changes_s: Array) -> list[float]:
    return (np.round(in_use_s + changes_s - changes_s[0], 3) + 0.0).tolist()


def advice(offsets_s: Sequence[float]) -> str:
    listed = ",".join(f"{offset:.3f}" for offset in offsets_s)
    return f"Motion shows that the cameras are out of step. Set {_SETTING} to [{listed}]."


def _maps(cameras: Sequence[Camera], clips: Sequence[Clip]) -> list[Array]:
    """For each camera, where its clip shows each cell of a coarse panorama of all that the rig sees."""
    canvas = frame_view(cameras, View(projection="equirectangular", crop="all"))
    (width, height), (horizontal, vertical) = canvas.size, canvas.fov_deg
    columns = _COLUMNS_PER_CAMERA * len(clips)
    rows = int(np.clip(columns * vertical / horizontal, 8, _MAX_ROWS))
    pixels = grid_points(np.linspace(0, width - 1, columns), np.linspace(0, height - 1, rows))
    scene = cameras[0].surface.shown_at(canvas, pixels)
    maps = []
    for camera, clip in zip(cameras, clips, strict=True):
        points = rescale(camera.pixels(scene), np.divide(clip.pictures[0].shape[::-1], camera.lens.size))
        maps.append(points.reshape(rows, columns, 2).astype(np.float32))
    return maps


def _motion(clip: Clip, source: Array, shared: Array, ticks_s: Array) -> Array:
    """What changes in the overlap from each tick to the next."""
    box = np.ix_(shared.any(axis=1), shared.any(axis=0))
    source = np.nan_to_num(source[box])
    nearest = np.abs(np.subtract.outer(ticks_s, clip.times_s)).argmin(axis=1)
    warped = [cv2.remap(clip.pictures[index], source, None, cv2.INTER_LINEAR) for index in nearest]
    changes = np.diff(np.array(warped, np.float32), axis=0) * shared[box]
    return changes - np.clip(changes, -_NOISE, _NOISE)


def _lag(first: Array, second: Array) -> float | None:
    """By how many ticks `second` comes later. 0 unless that is clearly better. None if nothing matches."""
    max_lag = int(_MAX_LAG_SHARE * len(first))
    padded = np.add(first.shape, (max_lag, _PARALLAX_CELLS, _PARALLAX_CELLS))
    shape = [scipy.fft.next_fast_len(side, True) for side in padded.tolist()]
    products = scipy.fft.irfftn(scipy.fft.rfftn(first, shape).conj() * scipy.fft.rfftn(second, shape), shape)
    lags, shifts = np.arange(-max_lag, max_lag + 1), np.arange(-_PARALLAX_CELLS, _PARALLAX_CELLS + 1)
    energy = np.sqrt(np.square(first).sum(dtype=float) * np.square(second).sum(dtype=float))
    correlation = products[np.ix_(lags, shifts, shifts)].max(axis=(1, 2)) / (energy + 1e4)
    best = int(correlation.argmax())
    if correlation[best] < _MIN_CORRELATION or best in (0, 2 * max_lag):
        return None
    if correlation[best] < _MIN_PEAK_RATIO * correlation[max_lag]:
        return 0.0
    before, peak, after = correlation[best - 1 : best + 2]
    return float(lags[best] + (after - before) / (2 * (2 * peak - before - after) + 1e-9))
