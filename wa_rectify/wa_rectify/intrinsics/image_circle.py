"""The image circle of a fisheye that does not cover its sensor."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points, frame_margin, grid_points, rescale

_SIDE = 256
_RANSAC_SAMPLES = 400
_TOLERANCE = 0.012
# Arcs in the corners alone fit many ellipses.
_MIN_ELLIPSE_DEG = 170
_MIN_STRETCH, _MAX_STRETCH = 0.04, 2.5


@dataclass(frozen=True)
class ImageCircle:
    x: float
    y: float
    radius: float

    def outside(self, size: tuple[int, int], share: float, pixel_aspect: float = 1.0) -> Array:
        """True at each pixel beyond this share of the radius."""
        rows, columns = np.ogrid[: size[1], : size[0]]
        return (columns - self.x) ** 2 + ((rows - self.y) / pixel_aspect) ** 2 > (share * self.radius) ** 2


def find_image_circle(grey: Array) -> ImageCircle | None:
    fit = _best_fit(grey, is_round=True)
    return fit and fit.circle


def find_stretch(grey: Array) -> float | None:
    """A pixel's width over its height, if the image circle has plainly been stretched to an ellipse."""
    ellipse = _best_fit(grey, is_round=False)
    if not ellipse or ellipse.support < _MIN_ELLIPSE_DEG or abs(np.log(ellipse.pixel_aspect)) < _MIN_STRETCH:
        return None
    circle = _best_fit(grey, is_round=True)
    return None if circle and circle.support > 0.7 * ellipse.support else ellipse.pixel_aspect


def with_radius(circle: ImageCircle, radius: float, grey: Array) -> tuple[float, ImageCircle]:
    """The circle of a smaller radius inside this one on which the picture darkens most, and by how much."""
    shift = circle.radius - radius
    centres = grid_points(*[np.linspace(-shift, shift, 21)] * 2) + np.array([circle.x, circle.y])
    angles = np.radians(np.arange(360))
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    inner, outer = (
        cv2.remap(
            grey,
            (centres[:, None] + share * radius * outward).astype(np.float32),
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        ).astype(float)
        for share in (1 - _TOLERANCE, 1 + _TOLERANCE / 2)
    )
    darkening = np.log((inner + 10) / (outer + 10)).clip(-0.5, 0.5).mean(axis=1)
    x, y = centres[darkening.argmax()].tolist()
    return float(darkening.max()), ImageCircle(x, y, radius)


class _Fit(NamedTuple):
    support: int
    """The degrees of the boundary that lie on it."""
    circle: ImageCircle
    """Of an ellipse, the radius is the level one."""
    pixel_aspect: float


def _best_fit(grey: Array, is_round: bool) -> _Fit | None:
    """Night scenes have dark corners too, so the lit area must end on a curve round the frame's centre."""
    scale = _SIDE / max(grey.shape)
    small = cv2.medianBlur(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), 3)
    size = small.shape[1], small.shape[0]
    corners = np.sort([np.median(small[y, x]) for y in np.s_[:6, -6:] for x in np.s_[:6, -6:]])
    dark, light = corners[2], np.quantile(small, 0.7)
    if dark > min(50, 0.5 * light):
        return None
    # A dim scene needs a low threshold, and glare in the lens barrel a high one.
    boundaries = [_boundary(small > dark + 4 + share * (light - dark)) for share in (0.03, 0.08, 0.16, 0.3)]
    found = [_fit(boundary, size, is_round) for boundary in boundaries if len(boundary) >= 20]
    for fit in sorted(filter(None, found), key=lambda fit: -fit.support):
        if _is_dark_beyond(fit, (small - dark - 4) / (light - dark)):
            x, y = rescale(np.array([fit.circle.x, fit.circle.y]), np.divide(grey.shape[::-1], size)).tolist()
            return fit._replace(circle=ImageCircle(x, y, fit.circle.radius / scale))
    return None


def _is_dark_beyond(fit: _Fit, brightness: Array) -> bool:
    """Dark corners can outweigh a lit side, so the rim is checked apart. `brightness` is 1 for the scene."""
    size = brightness.shape[1], brightness.shape[0]
    near, beyond = (fit.circle.outside(size, share, fit.pixel_aspect) for share in (1.02, 1.05))
    rim = near & ~beyond
    return bool(
        beyond.mean() > 0.01
        and np.quantile(brightness[beyond], 0.7) < 0.1
        and np.quantile(brightness[rim], 0.75) < 0.4
    )


def _boundary(lit: Array) -> Points:
    """The outermost lit point in each degree around the centre, unless it is at the frame's edge."""
    points = np.argwhere(cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))))[:, ::-1]
    x, y = (points - np.array(lit.shape[::-1]) / 2).T
    order = np.argsort(-np.hypot(x, y))
    boundary = points[order[np.unique(np.degrees(np.arctan2(y, x))[order].round(), return_index=True)[1]]]
    return boundary[frame_margin(boundary, lit.shape[1], lit.shape[0]) > 2].astype(float)


def _fit(boundary: Points, size: tuple[int, int], is_round: bool) -> _Fit | None:
    """An upright ellipse x² + k·y² = 2a·x + 2b·y + c. RANSAC, since dark objects hide parts of it."""
    x, y = boundary.T
    design = np.column_stack([2 * boundary, np.ones(len(x)), *([] if is_round else [-y * y])])
    squares = x * x + y * y

    def ellipses(fits: Array) -> tuple[Array, Array, Array, Array]:
        a, b, c = fits.T[:3]
        k = np.ones_like(a) if is_round else np.clip(1 + fits[:, 3], _MAX_STRETCH**-2, _MAX_STRETCH**2)
        return a, b / k, np.sqrt(np.maximum(c + a * a + b * b / k, 1)), np.sqrt(k)

    samples = np.random.default_rng(0).integers(len(x), size=(_RANSAC_SAMPLES, design.shape[1]))
    fits = (np.linalg.pinv(design[samples]) @ squares[samples, None])[..., 0]
    cx, cy, radii, squashes = (values[:, None] for values in ellipses(fits))
    is_inlier = np.abs(np.hypot(x - cx, (y - cy) * squashes) / radii - 1) < _TOLERANCE
    is_central = np.maximum(np.abs(cx / size[0] - 0.5), np.abs(cy / size[1] - 0.5)) < 0.1
    is_large = np.maximum(radii / size[0], radii / squashes / size[1]) > 0.35
    support = (is_inlier & is_central & is_large).sum(axis=1)
    if support.max() < max(0.5 * len(x), 20):
        return None
    inliers = is_inlier[support.argmax()]
    best = np.linalg.lstsq(design[inliers], squares[inliers], rcond=None)[0]
    *circle, squash = np.ravel(ellipses(best[None])).tolist()
    return _Fit(int(support.max()), ImageCircle(*circle), 1 / squash)
