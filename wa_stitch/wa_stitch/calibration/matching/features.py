"""SIFT matches between whole images, which need no knowledge of the rig."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from wa_rectify.arrays import Array, Points, Rays, rescale
from wa_rectify.intrinsics.working_images import WORKING_SIDE, WorkingImages, spaced_indices
from wa_rectify.runtime.parallel import one_blas_thread, parallel_map
from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.matching.matches import Matches, Pair, count_cells
from wa_stitch.calibration.rig_estimate import RigEstimate

_DESCRIPTOR_SIZE = 128
_STRIPS = 3
_STRIP_MARGIN_PX = 32
_FEATURES_PER_STRIP = 1800
_MAX_DISTANCE_RATIO = 0.85
_PARTNERS = 3
_BLOCK_ROWS = 250
_COPY_SIMILARITY = 0.95
_SAME_PLACE_PX = 2.0
_OVERLAY_RADIUS_PX = 30.0


@dataclass(frozen=True)
class Features:
    points: Points
    descriptors: Array
    """RootSIFT, so of unit length."""

    def mirrored(self, width: int) -> "Features":
        """Those of the mirror image. A descriptor is 4×4 cells of 8 directions, about its own axis."""
        cells = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return Features(self.points * [-1, 1] + [width - 1, 0], cells.reshape(-1, _DESCRIPTOR_SIZE))


class FeatureMatcher:
    """Candidate matches over all instants, without those on overlays."""

    def __init__(self, images: Sequence[WorkingImages], max_side: int = WORKING_SIDE) -> None:
        """Features are found in images shrunk to `max_side`. Their points are in working pixels."""
        self._images = images
        self._features = parallel_map(
            lambda own: [find_features(grey, own.ignored, max_side) for grey in own.greys], images
        )

    def likely_pairs(self) -> list[Pair]:
        """Each camera with the few that look most like it. One k-d tree avoids matching every pair."""
        count = len(self._features)
        descriptors = [instants[0].descriptors for instants in self._features]
        if count <= _PARTNERS + 1 or sum(map(len, descriptors)) < 100:
            return list(combinations(range(count), 2))
        owners, pool = np.repeat(np.arange(count), list(map(len, descriptors))), np.vstack(descriptors)
        cv2.setRNGSeed(0)
        tree = cv2.flann_Index(pool, {"algorithm": 1, "trees": 2})
        found = parallel_map(partial(tree.knnSearch, knn=3, params={"checks": 24}), filter(len, descriptors))
        nearest, squares = map(np.vstack, zip(*found, strict=True))
        is_distinct = squares[:, 1] < _MAX_DISTANCE_RATIO**2 * squares[:, 2]
        votes = np.zeros((count, count))
        np.add.at(votes, (owners[is_distinct], owners[nearest[is_distinct, 1]]), 1)
        sizes = np.bincount(owners, minlength=count) + 1
        similarity = (votes + votes.T) / np.sqrt(np.outer(sizes, sizes))
        np.fill_diagonal(similarity, -1)
        partners = np.argsort(-similarity, axis=1)[:, :_PARTNERS].tolist()
        return sorted({(min(a, b), max(a, b)) for a, others in enumerate(partners) for b in others})

    def match(self, pair: Pair, guide: RigEstimate | None = None, radius: float = 0.0) -> Matches:
        """With a `guide`, only features that it puts within `radius` radians compete (guided matching)."""
        parts = [Matches.none(pair)]
        for features1, features2 in zip(*(self._features[camera] for camera in pair), strict=False):
            sides = zip(pair, (features1, features2), strict=True)
            rays = [guide.rays(camera, found.points).astype(np.float32) for camera, found in sides if guide]
            parts.append(match_features(pair, features1, features2, rays, radius))
        matches = Matches.joined(parts)
        return matches.where(~_is_overlay(matches, *(self._images[camera] for camera in pair)))

    def match_mirrored(self, first: int, second: int) -> Matches:
        """As cameras 0 and 1, at one instant, with the second's image flipped from left to right."""
        flipped = self._features[second][0].mirrored(self._images[second].size[0])
        return match_features((0, 1), self._features[first][0], flipped)

    def repeated_share(self, camera: int, region: Array) -> float:
        """The share of the features in `region` that have a near copy elsewhere in the same image."""
        features = self._features[camera][0]
        columns, rows = features.points.astype(int).T
        inside = np.flatnonzero(region[rows, columns])
        inside = inside[spaced_indices(len(inside), 300)]
        is_elsewhere = cdist(features.points[inside], features.points) > _OVERLAY_RADIUS_PX
        similarity = features.descriptors[inside] @ features.descriptors.T * is_elsewhere
        return float((similarity > _COPY_SIMILARITY).any(axis=1).sum() / max(len(inside), 1))


def find_features(grey: Array, ignored: Array, max_side: int = WORKING_SIDE) -> Features:
    """In strips: SIFT then needs a third of the memory, and the sides get their share of features."""
    scale = min(1, max_side / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    equalised = cv2.createCLAHE(3.0, (8, 8)).apply(small)
    sift = cv2.SIFT_create(_FEATURES_PER_STRIP, contrastThreshold=0.015)
    points, descriptors = [np.empty((0, 2))], [np.empty((0, _DESCRIPTOR_SIZE), np.float32)]
    for left, right in pairwise(np.linspace(0, small.shape[1], _STRIPS + 1).astype(int).tolist()):
        start = max(left - _STRIP_MARGIN_PX, 0)
        keypoints, found = sift.detectAndCompute(equalised[:, start : right + _STRIP_MARGIN_PX], None)
        if keypoints:
            positions = cv2.KeyPoint_convert(keypoints) + np.array([start, 0])
            keep = (positions[:, 0] >= left) & (positions[:, 0] < right)
            positions = rescale(positions, 1 / scale)
            keep &= ~ignored[positions[:, 1].astype(int), positions[:, 0].astype(int)]
            points.append(positions[keep])
            descriptors.append(np.sqrt(found[keep] / (found[keep].sum(axis=1, keepdims=True) + 1e-6)))
    return Features(np.vstack(points), np.vstack(descriptors))


@one_blas_thread()
def match_features(
    pair: Pair, features1: Features, features2: Features, rays: Sequence[Rays] = (), radius: float = 0.0
) -> Matches:
    """Mutual nearest neighbours that pass the ratio test."""
    if min(len(features1.points), len(features2.points)) < 2:
        return Matches.none(pair)
    rows1, rows2 = features1.descriptors, features2.descriptors
    if rays:
        rows1, rows2 = np.hstack([rows1, rays[0]]), np.hstack([rows2, rays[1]])
    partners, distinct = _nearest(rows1, rows2, radius)
    rows = np.flatnonzero(distinct)
    rows = rows[_nearest(rows2[partners[rows]], rows1, radius)[0] == rows]
    # SIFT repeats a point for each of its orientations, which would count it as several matches.
    pairs = np.unique(np.hstack([features1.points[rows], features2.points[partners[rows]]]), axis=0)
    return Matches(*pair, pairs[:, :2], pairs[:, 2:])


def _nearest(queries: Array, candidates: Array, radius: float) -> tuple[Array, Array]:
    """Each query's nearest neighbour, and its ratio test. A row is a descriptor, and perhaps a ray."""

    def search(block: Array) -> tuple[Array, Array]:
        # A matrix product is much faster than OpenCV's matcher.
        similarity = block[:, :_DESCRIPTOR_SIZE] @ candidates[:, :_DESCRIPTOR_SIZE].T
        if radius:
            cosines = block[:, _DESCRIPTOR_SIZE:] @ candidates[:, _DESCRIPTOR_SIZE:].T
            similarity *= cosines > np.float32(np.cos(radius))
        at_best = np.arange(len(block)), similarity.argmax(axis=1)
        best, similarity[at_best] = similarity[at_best], 0
        return at_best[1], 1 - best < _MAX_DISTANCE_RATIO**2 * (1 - np.maximum(similarity.max(axis=1), 0.7))

    blocks = np.array_split(queries, 1 + len(queries) // _BLOCK_ROWS)
    partners, distinct = zip(*parallel_map(search, blocks), strict=True)
    return np.concatenate(partners), np.concatenate(distinct)


def _is_overlay(matches: Matches, first: WorkingImages, second: WorkingImages) -> Array:
    """Clocks and logos match at the same place in both frames, and their letters match each other nearby."""
    in_first, in_second = matches.in_first, rescale(matches.in_second, np.divide(first.size, second.size))
    fixed = np.hypot(*(in_first - in_second).T) < _SAME_PLACE_PX
    if not fixed.any():
        return fixed
    covered = count_cells(in_first[fixed], 64) * 64**2 / np.prod(first.size)
    if covered > 0.3 and fixed.mean() > 0.6:
        raise refusals.same_view(first.name, second.name)
    overlay = KDTree(in_first[fixed])
    return np.maximum(overlay.query(in_first)[0], overlay.query(in_second)[0]) < _OVERLAY_RADIUS_PX
