"""The search of each overlap for matches, and how much evidence makes them convincing."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.patch_matches import PatchMatches, Search, match_patches
from wa_stitch.calibration.matching.rectified_pair import RectifiedPair
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.surface import Surface

WIDE = Search(step_px=3.1, reach_px=(36, 20), spacing_px=8, candidates=8, error_share=1.0)
FINE = Search(step_px=1.6, reach_px=(10, 7), spacing_px=14, candidates=2, error_share=0.12)
# Tuned on three real vehicles and on rendered ones, also with cameras swapped and from other scenes.
SURE_EVIDENCE = 60.0
_MIN_SCENE_EVIDENCE, _MIN_GROUND_EVIDENCE, _MIN_EVIDENCE_PER_GROUND_PATCH = 14.0, 12.0, 0.45
_RETRY_SIGMAS = np.radians([2, 0, 7])


def placed(inputs: Sequence[CameraInput], estimate: RigEstimate) -> list[Camera]:
    """In working pixels, and in the estimate's unit of length."""
    parts = zip(
        inputs, estimate.ros_lenses, estimate.rotations, estimate.driven.positions.tolist(), strict=True
    )
    return [
        Camera(own.name, lens, rotation, position_m=tuple(position), surface=Surface(ground_m=0))
        for own, lens, rotation, position in parts
    ]


def search_overlaps(
    inputs: Sequence[CameraInput], estimates: Sequence[RigEstimate], pairs: Sequence[Pair], search: Search
) -> list[PatchMatches]:
    """Each pair is warped by one estimate after another, until its match is sure."""

    def best(pair: Pair) -> PatchMatches:
        found = []
        for estimate in estimates:
            are_known = all(inputs[camera].given_lens for camera in pair)
            view = RectifiedPair(
                pair, placed(inputs, estimate), estimate.ros_lenses, search.step_px, are_known
            )
            images = [
                view.warped(side, own.greys[-1], own.ignored)
                for side, own in enumerate(inputs[camera].images for camera in pair)
            ]
            found.append(match_patches(view, images, search))
            if found[-1].evidence > SURE_EVIDENCE:
                break
        return max(found, key=lambda own: own.evidence)

    return parallel_map(best, pairs)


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
    return [own for own in found if own.is_convincing]


def is_verified(camera: int, found: Sequence[PatchMatches]) -> bool:
    """Symmetric mats half fit even if left and right are swapped. So most must fit, or the scene too."""
    own = [matches for matches in convincing(found) if camera in matches.pair]
    total, scene = sum(matches.evidence for matches in own), sum(matches.scene_evidence for matches in own)
    ground_needs = _MIN_EVIDENCE_PER_GROUND_PATCH * sum(matches.ground_patches for matches in own)
    # Far things say nothing of a position, so some of the ground must always fit.
    return total - scene > (
        _MIN_GROUND_EVIDENCE if scene > _MIN_SCENE_EVIDENCE else max(ground_needs, SURE_EVIDENCE)
    )
