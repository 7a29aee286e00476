"""Sub-pixel matches: warp one camera's image onto the other's, and track corners between the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from wa_rectify.arrays import Array, grid_points, rescale
from wa_rectify.intrinsics.working_images import WorkingImages
from wa_stitch.calibration.matching.klt import CELL_PX, WINDOW, track
from wa_stitch.calibration.matching.matches import Matches, Pair, count_cells
from wa_stitch.calibration.rig_estimate import RigEstimate

_MAP_STEP = 8
_MIDWAY = 0.65
"""A camera is between two others if it is within this share of their angle from both."""
# Either pair verifies an overlap: its agreement, and its agreeing cells. The second is for wide overlaps,
# much of which blur or a bonnet may spoil.
_ENOUGH = (0.3, 10), (0.17, 25)
_MIN_SPREAD_PX = 12
_MAX_COPY_ERROR_PX = 0.5


@dataclass(frozen=True)
class Overlap:
    """What two cameras both see: the tracked matches, and counts of grid cells."""

    matches: Matches
    agreeing_cells: int
    textured_cells: int
    shared_cells: float
    is_correlated: bool = False
    """Whether the overlap as a whole has been matched, so that it needs no count of tracks."""

    @property
    def agreement(self) -> float:
        """The share of the textured cells in which a corner was tracked into the other camera."""
        return self.agreeing_cells / max(self.textured_cells, 1)

    @property
    def is_verified(self) -> bool:
        """Whether the two images really show the same scene."""
        if self.is_correlated:
            return True
        if not any(self.agreement >= share and self.agreeing_cells >= cells for share, cells in _ENOUGH):
            return False
        # A logo or a block of text moves by a pure translation. A rotated camera never gives one.
        shifts = self.matches.in_second - self.matches.in_first
        is_copy = np.median(np.hypot(*(shifts - np.median(shifts, axis=0)).T)) < _MAX_COPY_ERROR_PX
        if is_copy and self.agreeing_cells < self.shared_cells / 2:
            return False
        # One line of text matches the same text in any camera, so reject collinear matches.
        points = self.matches.in_first
        minor_axis = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][1]
        return bool(np.ptp(np.quantile(points @ minor_axis, [0.1, 0.9])) > 2 * _MIN_SPREAD_PX)


def overlapping_pairs(estimate: RigEstimate, slack: float = 0.0) -> list[Pair]:
    """The pairs of cameras that overlap, or would if each were rotated by `slack` radians."""
    rays = [
        estimate.rays(index, grid_points(np.linspace(0, lens.width, 24), np.linspace(0, lens.height, 18)))
        for index, lens in enumerate(estimate.lenses)
    ]
    near = np.cos(2 * slack + np.radians(4))
    return [(a, b) for a, b in combinations(range(len(rays)), 2) if (rays[a] @ rays[b].T).max() > near]


def without_skipping(overlaps: Sequence[Overlap], estimate: RigEstimate) -> list[Overlap]:
    """Without those that reach past a camera which joins both. They help a fit, but carry no seam."""
    axes = np.array(estimate.rotations)[:, :, 2]
    angles = np.full((len(axes),) * 2, np.inf)
    for first, second in (overlap.matches.pair for overlap in overlaps if overlap.is_verified):
        angles[first, second] = angles[second, first] = np.arccos(np.clip(axes[first] @ axes[second], -1, 1))
    detours = np.maximum(angles[:, None], angles).min(axis=2)
    return [
        own
        for own in overlaps
        if not own.is_verified or detours[own.matches.pair] > _MIDWAY * angles[own.matches.pair]
    ]


def track_overlap(images: Sequence[WorkingImages], estimate: RigEstimate, pair: Pair) -> Overlap:
    first, second = (images[camera] for camera in pair)
    source, margin = transfer_map(estimate, pair, first.size)
    is_ignored = cv2.remap(second.ignored.view(np.uint8), source, None, cv2.INTER_NEAREST) | first.ignored
    shared = ((margin > 0) & (is_ignored == 0)).astype(np.uint8)
    inner = cv2.erode(shared, np.ones((WINDOW - 4,) * 2, np.uint8), borderValue=0)
    left, top, width, height = cv2.boundingRect(cv2.dilate(inner, np.ones((2 * WINDOW,) * 2, np.uint8)))
    box = np.s_[top : top + height, left : left + width]
    zoom = estimate.ros_lenses[pair[1]].fx / estimate.ros_lenses[pair[0]].fx
    parts, tried = [Matches.none(pair)], [np.empty((0, 2))]
    for image1, image2 in zip(first.greys, second.greys, strict=False) if width else ():
        image2 = _blurred(image2, zoom)
        warped = cv2.remap(image2, source[box], None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        tracks = track(_blurred(image1[box], 1 / zoom), warped, inner[box])
        origin, found = np.array([left, top]), tracks.found
        corners, moved = tracks.corners + origin, tracks.moved + origin
        in_second, margin = estimate.transfer(pair, moved[found])
        parts.append(Matches(*pair, corners[found], in_second).where(margin > WINDOW / 3))
        tried.append(corners[found | tracks.is_strong])
    matches = Matches.joined(parts)
    agreeing, textured = count_cells(matches.in_first, CELL_PX), count_cells(np.vstack(tried), CELL_PX)
    return Overlap(matches, agreeing, textured, inner.sum() / CELL_PX**2)


def _blurred(grey: Array, zoom: float) -> Array:
    """Blurred to match a camera with `zoom` times fewer pixels per degree."""
    return cv2.GaussianBlur(grey, (0, 0), 0.8 * np.sqrt(zoom**2 - 1)) if zoom > 1.2 else grey


def transfer_map(estimate: RigEstimate, pair: Pair, size: tuple[int, int]) -> tuple[Array, Array]:
    """`RigEstimate.transfer` of every pixel, as two images."""
    # One more node on each side, since resizing does not extrapolate.
    columns, rows = (np.arange(-1, side // _MAP_STEP + 2) for side in size)
    transferred, margin = estimate.transfer(pair, rescale(grid_points(columns, rows), _MAP_STEP))

    def at_pixels(nodes: Array) -> Array:
        grid = nodes.astype(np.float32).reshape(len(rows), len(columns), -1)
        whole = cv2.resize(grid, None, fx=_MAP_STEP, fy=_MAP_STEP)
        return whole[_MAP_STEP:, _MAP_STEP:][: size[1], : size[0]]

    return at_pixels(transferred), at_pixels(margin)
