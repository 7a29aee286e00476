"""Initialisation: the intrinsics that give the most inliers, a spanning tree, and loop closures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.camera.rotations import angle_between
from wa_rectify.intrinsics.lines import AnyLens
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.adjustment.bundle_adjustment import adjust_to_convergence, bundle_adjust
from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.loop_error import with_loops_closed
from wa_stitch.calibration.matching.back_to_back import BackToBack
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.matching.relative_rotation import RelativeRotation, find_relative_rotation
from wa_stitch.calibration.matching.tracks import Overlap, overlapping_pairs, track_overlap
from wa_stitch.calibration.parallax import Parallax
from wa_stitch.calibration.rig_estimate import RigEstimate

_FOCAL_SCALES = 1.13 ** np.r_[-9:0, 1:10]
_MIN_SUPPORT_RATIO = 1.6
_STRONG_SUPPORT, _MIN_AGREEMENT = 8, 0.45
_COARSE_SIDE, _AMPLE_SUPPORT = 512, 16
_MAX_LOOP_ERROR = np.radians(60)
_USUAL_INVERSE_DEPTH = 0.005
_HINT_RADIUS, _LOOP_RADIUS = np.radians([25, 20])


def feature_matcher(inputs: Sequence[CameraInput]) -> FeatureMatcher:
    """SIFT takes a third of a pair's time, so a pair that matches amply in small images uses those.

    A larger rig keeps every feature, since its weakest overlap may be the one that closes a ring.
    """
    images = [camera.images for camera in inputs]
    if len(inputs) == 2:
        coarse = FeatureMatcher(images, _COARSE_SIDE)
        candidates = [coarse.match((0, 1))]
        edges = (edge for lenses in _shared_candidates(inputs) for edge in _edges(lenses, candidates))
        if any(edge.support >= _AMPLE_SUPPORT for edge in edges):
            return coarse
    return FeatureMatcher(images)


def initialise(inputs: Sequence[CameraInput], matcher: FeatureMatcher) -> tuple[RigEstimate, list[Matches]]:
    """A first estimate of the rig, and its inlier matches."""
    hinted_rotations = [camera.hinted_rotation for camera in inputs if camera.hinted_rotation is not None]
    if hinted_rotations:
        lenses = [camera.candidates()[-1] for camera in inputs]
        hinted = bundle_adjust(RigEstimate(lenses, hinted_rotations), [], inputs)
        pairs = overlapping_pairs(hinted, _HINT_RADIUS / 2)
        candidates = [matcher.match(pair, hinted, _HINT_RADIUS) for pair in pairs]
        lenses, edges = _best_lenses(inputs, candidates)
        edges = [edge for edge in edges if _disagreement(hinted, edge) < _HINT_RADIUS]
        edges = [edge for edge in edges if _track(inputs, lenses, edge).is_verified]
        estimate = replace(hinted, lenses=lenses) if edges else hinted
        return _adjust(estimate, edges, inputs)

    pairs = matcher.likely_pairs()
    candidates = [matcher.match(pair) for pair in pairs]
    lenses, edges = _best_lenses(inputs, candidates)
    rotations, tree = _spanning_tree(inputs, lenses, edges)
    if len(rotations) < len(inputs):
        others = [pair for pair in combinations(range(len(inputs)), 2) if pair not in pairs]
        candidates += [
            matcher.match(pair) for pair in others if (pair[0] in rotations) != (pair[1] in rotations)
        ]
        lenses, edges = _best_lenses(inputs, candidates)
        rotations, tree = _spanning_tree(inputs, lenses, edges)
    if len(rotations) < len(inputs):
        raise refusals.no_overlap(inputs, set(rotations))
    estimate = RigEstimate(lenses, [rotations[index] for index in sorted(rotations)])
    estimate, inliers = _adjust(estimate, tree, inputs)
    in_graph = {edge.pair for edge in tree}
    spare = [matches for matches in candidates if matches.pair not in in_graph]
    closures = _consistent(inputs, estimate, spare)
    in_graph |= {edge.pair for edge in closures}
    unmatched = [pair for pair in overlapping_pairs(estimate, _LOOP_RADIUS / 2) if pair not in in_graph]
    closures += loop_closures(inputs, estimate, matcher, unmatched)
    return _adjust(estimate, tree + closures, inputs) if closures else (estimate, inliers)


def initialise_back_to_back(inputs: Sequence[CameraInput], rims: BackToBack) -> RigEstimate:
    lenses = [camera.with_circle_fov(rims.fov_deg) for camera in inputs]
    rotation = inputs[0].hinted_rotation if inputs[0].hinted_rotation is not None else np.eye(3)
    # The baseline is known to lie along the axis, so near things cannot pass for a tilt.
    behind = np.array([0, 0, -1.0])
    parallax = {(0, 1): Parallax(behind, _USUAL_INVERSE_DEPTH, np.zeros(3), behind)}
    estimate = RigEstimate(lenses, [rotation, rotation @ rims.first_from_second], parallax)
    # These few matches would lose against the lines, of which some are really curved.
    return adjust_to_convergence(
        estimate, [rims.matches.hold_out()[0]], [camera.with_longest_lines(0) for camera in inputs]
    )


def plain_overlap(pair: Sequence[CameraInput], candidates: Matches) -> tuple[RigEstimate, Matches] | None:
    """The pair's estimate and its tracks, if features match strongly and tracking verifies them."""
    lenses, edges = _best_lenses(pair, [candidates])
    if not edges or edges[0].support < _STRONG_SUPPORT:
        return None
    overlap = _track(pair, lenses, edges[0])
    if not overlap.is_verified:
        return None
    return adjust_to_convergence(_estimate_of(lenses, edges[0]), [overlap.matches], pair), overlap.matches


def _adjust(
    estimate: RigEstimate, edges: Sequence[RelativeRotation], inputs: Sequence[CameraInput]
) -> tuple[RigEstimate, list[Matches]]:
    inliers = [edge.inliers for edge in edges]
    return with_loops_closed(adjust_to_convergence(estimate, inliers, inputs), inliers, inputs), inliers


def _edges(lenses: Sequence[AnyLens], candidates: Sequence[Matches]) -> list[RelativeRotation]:
    return [edge for matches in candidates if (edge := find_relative_rotation(matches, lenses))]


def _shared_candidates(inputs: Sequence[CameraInput]) -> list[Sequence[AnyLens]]:
    """The lenses of all cameras, for each way to guess a lens."""
    return list(dict.fromkeys(zip(*(camera.candidates() for camera in inputs), strict=True)))


def _best_lenses(
    inputs: Sequence[CameraInput], candidates: Sequence[Matches]
) -> tuple[list[AnyLens], list[RelativeRotation]]:
    """Try the same candidate in all cameras. Then scale each focal length, if that is clearly better."""

    def support(lenses: Sequence[AnyLens], among: Sequence[Matches]) -> float:
        # Random matches give every pair a little support, which must not add up.
        return sum(max(edge.support - 3, 0.1) for edge in _edges(lenses, among))

    lenses = list(max(_shared_candidates(inputs), key=lambda row: support(row, candidates)))
    for index, camera in enumerate(inputs):
        lens, involved = lenses[index], [matches for matches in candidates if index in matches.pair]
        if isinstance(lens, ParametricLens) and not camera.hint.fov_deg and (index or len(inputs) > 2):
            scaled = [
                [*lenses[:index], replace(lens, focal=lens.focal * scale), *lenses[index + 1 :]]
                for scale in _FOCAL_SCALES
            ]
            best = max(scaled, key=lambda row: support(row, involved))
            if support(best, involved) > _MIN_SUPPORT_RATIO * support(lenses, involved) + 2:
                lenses = best
    return lenses, _edges(lenses, candidates)


def _spanning_tree(
    inputs: Sequence[CameraInput], lenses: list[AnyLens], edges: Sequence[RelativeRotation]
) -> tuple[dict[int, Array], list[RelativeRotation]]:
    """A maximum spanning tree from the first camera, which prefers pairs that tracking verifies."""
    rotations, tree = {0: np.eye(3)}, []
    ranked = sorted(edges, key=lambda edge: -edge.support)
    # The weak edges and the strongest will most likely be checked, so track them on all cores at once.
    strongest = len(inputs) - 1 if len(ranked) > 1 else 0
    likely = [edge for rank, edge in enumerate(ranked) if rank < strongest or edge.support < _STRONG_SUPPORT]
    overlaps = parallel_map(partial(_track, inputs, lenses), likely)
    tracked = {overlap.matches.pair: overlap for overlap in overlaps}
    # Repeated texture, such as paving, matches anywhere. So a pair with few inliers must also track well.
    ranked = [
        edge
        for edge in ranked
        if edge.support >= _STRONG_SUPPORT or tracked[edge.pair].agreement >= _MIN_AGREEMENT
    ]
    while outward := [edge for edge in ranked if (edge.pair[0] in rotations) != (edge.pair[1] in rotations)]:
        for edge in outward if len(outward) > 1 else ():
            if edge.pair not in tracked:
                tracked[edge.pair] = _track(inputs, lenses, edge)
            if tracked[edge.pair].is_verified:
                break
        else:
            edge = outward[0]
        first, second = edge.pair
        if first in rotations:
            rotations[second] = rotations[first] @ edge.second_from_first.T
        else:
            rotations[first] = rotations[second] @ edge.second_from_first
        tree.append(edge)
    return rotations, tree


def loop_closures(
    inputs: Sequence[CameraInput], estimate: RigEstimate, matcher: FeatureMatcher, pairs: Sequence[Pair]
) -> list[RelativeRotation]:
    """Relative rotations, by guided matching, of cameras that should overlap by the estimate."""
    return _consistent(inputs, estimate, [matcher.match(pair, estimate, _LOOP_RADIUS) for pair in pairs])


def _consistent(
    inputs: Sequence[CameraInput], estimate: RigEstimate, candidates: Sequence[Matches]
) -> list[RelativeRotation]:
    """Rotations that agree with the estimate and that tracking verifies, such as one closing a ring."""
    near = [
        edge
        for edge in _edges(estimate.lenses, candidates)
        if _disagreement(estimate, edge) < _MAX_LOOP_ERROR
    ]
    overlaps = parallel_map(partial(_track, inputs, estimate.lenses), near)
    return [edge for edge, overlap in zip(near, overlaps, strict=True) if overlap.is_verified]


def _track(inputs: Sequence[CameraInput], lenses: list[AnyLens], edge: RelativeRotation) -> Overlap:
    return track_overlap([camera.images for camera in inputs], _estimate_of(lenses, edge), edge.pair)


def _estimate_of(lenses: list[AnyLens], edge: RelativeRotation) -> RigEstimate:
    """Only the edge's two cameras are placed."""
    rotations = [np.eye(3)] * len(lenses)
    rotations[edge.pair[1]] = edge.second_from_first.T
    return RigEstimate(lenses, rotations)


def _disagreement(estimate: RigEstimate, edge: RelativeRotation) -> float:
    return angle_between(estimate.second_from_first(*edge.pair), edge.second_from_first)
