"""Two walls of like windows match each other. The faint marks between the windows tell them apart."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.checks.degeneracy import connected_groups
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.matching.tracks import transfer_map
from wa_stitch.calibration.rig_estimate import RigEstimate

# Shares of an overlap's features that repeat: to look at the marks, and to warn if there are none.
_SOME_REPEATED, _MANY_REPEATED = 0.15, 0.3
_NEAR_TRACK_PX, _IN_PLACE_PX = 24, 2
_EDGE_LEVELS = 12
# Coarser than a sensor's noise. A mark's slope, in levels a pixel, is steeper than that of vignetting.
_BLUR_PX, _MIN_SLOPE = 2.5, 0.3
_MIN_MARK_PIXELS = 1500
# Marks of different surfaces have the same sign half the time. In real overlaps it is nine times in ten.
_MIN_SAME_SIGN = 0.65


def check_look_alikes(
    inputs: Sequence[CameraInput], matcher: FeatureMatcher, estimate: RigEstimate, overlaps: Sequence[Matches]
) -> Iterator[str]:
    """Refuses an overlap whose marks differ, if the rig rests on it. Warns of each with too few to tell.

    Hinted rotations settle which repeat is meant.
    """
    if inputs[0].hinted_rotation is not None:
        return
    trusted, unlike = {matches.pair for matches in overlaps}, []
    for matches in overlaps:
        region = tracked_region(inputs, estimate, matches)
        if (repeated := matcher.repeated_share(matches.first, region)) < _SOME_REPEATED:
            continue
        names = [inputs[index].name for index in matches.pair]
        if (agree := marks_agree(inputs, estimate, matches, region)) is False:
            trusted.remove(matches.pair)
            unlike.append(names)
        elif agree is None and repeated > _MANY_REPEATED:
            yield (
                f"The overlap of {names[0]} and {names[1]} shows a repeated pattern, which may have been "
                "matched a step off. Check the panorama, or put something distinct in that part."
            )
    if unlike and connected_groups(len(inputs), trusted).any():
        raise refusals.look_alike(*unlike[0])


def tracked_region(inputs: Sequence[CameraInput], estimate: RigEstimate, matches: Matches) -> Array:
    """The first camera's pixels beside a track that fits. Only there is the warp known to be right."""
    transferred = estimate.transfer(matches.pair, matches.in_first)[0]
    points = matches.in_first[np.hypot(*(transferred - matches.in_second).T) < _IN_PLACE_PX].astype(int)
    tracked = np.zeros(inputs[matches.first].images.size[::-1], np.uint8)
    tracked[points[:, 1], points[:, 0]] = 1
    return cv2.dilate(tracked, np.ones((2 * _NEAR_TRACK_PX + 1,) * 2)) > 0


def marks_agree(
    inputs: Sequence[CameraInput], estimate: RigEstimate, matches: Matches, region: Array
) -> bool | None:
    """None if there are too few marks to tell."""
    first, second = _faint_marks(inputs, estimate, matches, region)
    is_marked = np.minimum(abs(first), abs(second)) > _MIN_SLOPE
    if is_marked.sum() <= _MIN_MARK_PIXELS:
        return None
    return bool((first * second > 0)[is_marked].mean() >= _MIN_SAME_SIGN)


def _faint_marks(
    inputs: Sequence[CameraInput], estimate: RigEstimate, matches: Matches, region: Array
) -> list[Array]:
    """Each camera's gradients, at the pixels of `region` that are far from any edge."""
    first, second = (inputs[index].images for index in matches.pair)
    source, margin = transfer_map(estimate, matches.pair, first.size)
    greys = [first.greys[0], cv2.remap(second.greys[0], source, None, cv2.INTER_LINEAR)]
    smooth = [cv2.GaussianBlur(grey, (0, 0), 1) for grey in greys]
    contrast = np.maximum(*(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))) for grey in smooth))
    is_flat = (cv2.dilate(contrast, np.ones((11, 11))) < _EDGE_LEVELS) & (margin > 8) & ~first.ignored
    blurred = [cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _BLUR_PX) for grey in greys]
    return [np.array(np.gradient(grey))[:, is_flat & region].ravel() for grey in blurred]
