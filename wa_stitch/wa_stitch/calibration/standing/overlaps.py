"""The search of each overlap for matches, and how much evidence makes them convincing."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from wa_rectify.runtime.threads import executor
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.standing.patch_matches import PatchMatches, Search, match_patches
from wa_stitch.calibration.standing.rectified_pair import RectifiedPair

WIDE = Search(step_px=3.1, reach_px=(36, 20), spacing_px=8, candidates=8, error_share=1.0)
FINE = Search(step_px=1.6, reach_px=(10, 7), spacing_px=14, candidates=2, error_share=0.12)
# Tuned on three real vehicles and on rendered ones, also with cameras swapped and from other scenes.
_MIN_EVIDENCE, SURE_EVIDENCE = 12.0, 60.0
_MIN_SCENE_EVIDENCE, _MIN_EVIDENCE_PER_GROUND_PATCH = 14.0, 0.45
_RETRY_SIGMAS = np.radians([2, 0, 7])
_MAX_AXIS_ANGLE = np.radians(150)


def neighbours(estimate: RigEstimate) -> list[Pair]:
    """Cameras that follow each other round the vehicle, and that stand apart."""
    axes, positions = np.array(estimate.rotations)[:, :, 2], estimate.driven.positions
    order = np.argsort(np.arctan2(axes[:, 0], axes[:, 2])).tolist()
    return [
        (first, second)
        for first, second in zip(order, order[1:] + order[:1], strict=True)
        if np.cross(axes[first], axes[second])[1] > 0
        and axes[first] @ axes[second] > np.cos(_MAX_AXIS_ANGLE)
        and (positions[first] != positions[second])[::2].any()
    ]


def search_overlaps(
    inputs: Sequence[CameraInput], estimates: Sequence[RigEstimate], pairs: Sequence[Pair], search: Search
) -> list[PatchMatches]:
    """Each pair is warped by one estimate after another, until its match is sure."""

    def best(pair: Pair) -> PatchMatches:
        found = []
        for estimate in estimates:
            found.append(match_patches(RectifiedPair(inputs, estimate, pair, search.step_px), search))
            if found[-1].evidence > SURE_EVIDENCE:
                break
        return max(found, key=lambda own: own.evidence)

    with executor("overlaps", cv2.getNumberOfCPUs()) as pool:
        return list(pool.map(best, pairs))


def retries(estimate: RigEstimate) -> list[RigEstimate]:
    """Four others. An error of over 5° in a camera's roll turns its patches too far to correlate."""
    turns = np.random.default_rng(0).normal(0, _RETRY_SIGMAS, (2, len(estimate.rotations), 3))
    return [
        replace(
            estimate,
            rotations=[
                own @ cv2.Rodrigues(turn)[0] for own, turn in zip(estimate.rotations, row, strict=True)
            ],
        )
        for row in (*turns, *-turns)
    ]


def convincing(found: Sequence[PatchMatches]) -> list[PatchMatches]:
    return [own for own in found if own.evidence > _MIN_EVIDENCE and own.tracks]


def is_verified(camera: int, found: Sequence[PatchMatches]) -> bool:
    """Symmetric mats half fit even if left and right are swapped. So most must fit, or the scene too."""
    own = [matches for matches in convincing(found) if camera in matches.pair]
    total, scene = sum(matches.evidence for matches in own), sum(matches.scene_evidence for matches in own)
    ground_needs = _MIN_EVIDENCE_PER_GROUND_PATCH * sum(matches.ground_patches for matches in own)
    return scene > _MIN_SCENE_EVIDENCE or total - scene > max(ground_needs, SURE_EVIDENCE)
