"""Rough matches between whole pictures, before anything is known of the rig."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from wa_rectify.arrays import Array, Points
from wa_stitch.calibration.matches import Matches

_MAX_FEATURES = 5000
_MAX_DISTANCE_RATIO = 0.85
_SAME_PLACE_PX = 2.0
_OVERLAY_REACH_PX = 30.0


@dataclass(frozen=True)
class Features:
    points: Points
    descriptors: Array
    """RootSIFT, so of unit length."""


def find_features(grey: Array) -> Features:
    even = cv2.createCLAHE(3.0, (8, 8)).apply(grey)
    keypoints, descriptors = cv2.SIFT_create(_MAX_FEATURES, contrastThreshold=0.015).detectAndCompute(
        even, None
    )  # type: ignore[attr-defined]
    if descriptors is None:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
    points = np.array([keypoint.pt for keypoint in keypoints])
    return Features(points, np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6)))


def match_features(first: int, second: int, ours: Features, theirs: Features) -> Matches:
    """Pairs of features that are each other's best, and clearly better than the next."""
    if min(len(ours.points), len(theirs.points)) < 2:
        return Matches(first, second, np.empty((0, 2)), np.empty((0, 2)))
    likeness = ours.descriptors @ theirs.descriptors.T
    rows, partners = np.arange(len(likeness)), likeness.argmax(axis=1)
    best = likeness[rows, partners]
    mutual = best >= likeness.max(axis=0)[partners]
    likeness[rows, partners] = 0
    distinct = 1 - best < _MAX_DISTANCE_RATIO**2 * (1 - likeness.max(axis=1))
    # SIFT repeats a point for each of its orientations, which would count it as several matches.
    pairs = np.unique(np.hstack([ours.points, theirs.points[partners]])[mutual & distinct], axis=0)
    return Matches(first, second, pairs[:, :2], pairs[:, 2:])


def is_overlay(matches: Matches) -> Array:
    """Clocks and logos match at the same pixel in both frames, and their letters match each other nearby."""
    fixed = np.hypot(*(matches.in_first - matches.in_second).T) < _SAME_PLACE_PX
    if not fixed.any():
        return fixed
    overlay = KDTree(matches.in_first[fixed])
    return (
        np.maximum(overlay.query(matches.in_first)[0], overlay.query(matches.in_second)[0])
        < _OVERLAY_REACH_PX
    )
