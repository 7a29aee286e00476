"""Sub-pixel edge chains. Most long smooth ones are straight lines that the lens has bent."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from wa_rectify.arrays import Array, Points, frame_margin
from wa_rectify.runtime.compiled import compiled

_MIN_PIXELS = 28
_MAX_ROUGHNESS_PX = 0.3
_MAX_CORNER_ANGLE = np.radians(23)
_BORDER_PX = 6
_BLUR_PX = 1.0
_CANNY = (80, 200)
_NEIGHBOURS = tuple((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y)


def find_edges(grey: Array, ignored: Array) -> list[Points]:
    """Each edge's points, in order, with the brighter side on the right."""
    pixels, points, normals = _edge_points(grey, ignored)
    labels = _label_chains(pixels, points, normals, grey.shape)
    long = np.flatnonzero(np.bincount(labels, minlength=1)[labels] >= _MIN_PIXELS)
    long = long[np.argsort(labels[long], kind="stable")]
    edges: list[Points] = []
    for chain in np.split(long, np.flatnonzero(np.diff(labels[long])) + 1) if len(long) else []:
        normal_x, normal_y = normals[chain].mean(axis=0)
        edges.extend(_smooth_parts(points[chain][np.argsort(points[chain] @ [normal_y, -normal_x])]))
    return [edge for edge in edges if not _is_overlay_edge(edge, grey.shape)]


def _edge_points(grey: Array, ignored: Array) -> tuple[Array, Points, Array]:
    """Canny's edge pixels, the sub-pixel peak of the gradient in each, and its direction there."""
    # Normalise the contrast, so that the same thresholds work in dark scenes.
    gain = np.float32(50 / max(grey.std(), 12))
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _BLUR_PX) * gain
    dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    marked = cv2.Canny((8 * dx).astype(np.int16), (8 * dy).astype(np.int16), *_CANNY, L2gradient=True)
    marked[cv2.dilate(ignored.astype(np.uint8), np.ones((2 * _BORDER_PX + 1,) * 2, np.uint8)) > 0] = 0
    pixels = np.column_stack(np.nonzero(marked)[::-1])
    x, y = pixels[frame_margin(pixels, grey.shape[1], grey.shape[0]) > _BORDER_PX].T
    magnitude = cv2.magnitude(dx, dy)
    normals = np.column_stack([dx[y, x], dy[y, x]]) / magnitude[y, x][:, None]
    step_x = (np.abs(normals[:, 0]) >= np.abs(normals[:, 1])).astype(int)
    before, at, after = (magnitude[y + side * (1 - step_x), x + side * step_x] for side in (-1, 0, 1))
    shift = np.clip(0.5 * (before - after) / np.minimum(before - 2 * at + after, -1e-6), -1, 1)
    points = np.column_stack([x + shift * step_x, y + shift * (1 - step_x)])
    return np.column_stack([x, y]), points, normals


def _label_chains(pixels: Array, points: Points, normals: Array, shape: tuple[int, ...]) -> Array:
    """Label each point by its chain. A point links to the neighbour ahead of it, except at a corner."""
    ids = np.arange(len(pixels))
    if not len(ids):
        return ids
    index = np.full(shape, -1)
    index[pixels[:, 1], pixels[:, 0]] = ids
    following = _following(index, pixels, points, normals)
    smoothed = normals + normals[following] + normals[following[following]]
    smoothed /= np.hypot(*smoothed.T)[:, None]
    further = following[following[following[following]]]
    straight = np.einsum("ij,ij->i", smoothed, smoothed[further]) > np.cos(_MAX_CORNER_ANGLE)
    links = coo_matrix((np.ones(straight.sum()), (ids[straight], following[straight])), (len(ids),) * 2)
    return connected_components(links, directed=False)[1]


@compiled
def _following(index: Array, pixels: Array, points: Points, normals: Array) -> Array:
    """Each point's neighbour most nearly ahead, or else itself. `index` is an image of the points."""
    following = np.arange(len(pixels))
    for point in range(len(pixels)):
        best, normal_x, normal_y = 0.5, normals[point, 0], normals[point, 1]
        for x, y in _NEIGHBOURS:
            other = index[pixels[point, 1] + y, pixels[point, 0] + x]
            if other < 0 or normal_x * normals[other, 0] + normal_y * normals[other, 1] <= 0.8:
                continue
            step_x, step_y = points[other, 0] - points[point, 0], points[other, 1] - points[point, 1]
            ahead = step_x * normal_y - step_y * normal_x
            score = ahead / (np.sqrt(step_x**2 + step_y**2) + 1e-9) - 0.1 * ahead
            if score > best:
                following[point], best = other, score
    return following


def _smooth_parts(points: Points) -> Iterator[Points]:
    """Split a chain at its sharpest bend until each part is a gentle arc."""
    points = points[2:-2]
    if len(points) < _MIN_PIXELS - 4:
        return
    cut = _sharpest_bend(points)
    if cut < 0:
        yield points
    else:
        yield from _smooth_parts(points[:cut])
        yield from _smooth_parts(points[cut + 1 :])


@compiled
def _sharpest_bend(points: Points) -> int:
    """The point furthest from a polynomial along the chord, or -1 if all lie close to it."""
    count = len(points)
    chord_x, chord_y = points[-1, 0] - points[0, 0], points[-1, 1] - points[0, 1]
    length = np.sqrt(chord_x**2 + chord_y**2) + 1e-9
    along, residuals = np.empty(count), np.empty(count)
    for index in range(count):
        x, y = points[index, 0] - points[0, 0], points[index, 1] - points[0, 1]
        along[index], residuals[index] = (
            (x * chord_x + y * chord_y) / length,
            (y * chord_x - x * chord_y) / length,
        )
    # Forsythe's orthogonal polynomials take each power out in turn, with no system to solve.
    before, basis, last_norm = np.zeros(count), np.ones(count), 1.0
    for _ in range(3 if count < 150 else 5):
        norm, overlap, centre = 1e-30, 0.0, 0.0
        for index in range(count):
            norm += basis[index] ** 2
            overlap += basis[index] * residuals[index]
            centre += basis[index] ** 2 * along[index]
        for index in range(count):
            residuals[index] -= overlap / norm * basis[index]
            before[index] = (along[index] - centre / norm) * basis[index] - norm / last_norm * before[index]
        before, basis, last_norm = basis, before, norm
    worst, squares = 0, 0.0
    for index in range(count):
        worst, squares = (
            index if abs(residuals[index]) > abs(residuals[worst]) else worst,
            squares + residuals[index] ** 2,
        )
    is_smooth = squares <= count * _MAX_ROUGHNESS_PX**2 and abs(residuals[worst]) <= 3 * _MAX_ROUGHNESS_PX
    return -1 if is_smooth else worst


@compiled
def _is_overlay_edge(edge: Points, shape: tuple[int, ...]) -> bool:
    """Letterboxes and text bars are straight in the raw image, and would suggest no distortion."""
    xs, ys = edge[:, 0], edge[:, 1]
    is_upright = xs.std() < 0.05 and abs(xs.mean() / shape[1] - 0.5) > 0.25
    return bool(is_upright or (ys.std() < 0.05 and abs(ys.mean() / shape[0] - 0.5) > 0.25))
