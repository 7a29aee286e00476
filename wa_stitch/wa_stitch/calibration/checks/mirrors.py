"""A camera that gives a mirror image, as reversing cameras do, matches no other until it is flipped."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.checks.look_alikes import marks_agree, tracked_region
from wa_stitch.calibration.initialisation import plain_overlap
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.features import FeatureMatcher


def require_not_mirrored(
    inputs: Sequence[CameraInput], matcher: FeatureMatcher, connected: Collection[int]
) -> None:
    """For a rig in which nothing joins the `connected` cameras to the rest."""
    rest = [index for index in range(len(inputs)) if index not in connected]

    def match_if_flipped(first: int, second: int) -> bool:
        pair = [inputs[first], replace(inputs[second], images=inputs[second].images.mirrored())]
        if not (found := plain_overlap(pair, matcher.match_mirrored(first, second))):
            return False
        # Rows of symmetric windows match their own mirror image, wherever they are.
        return marks_agree(pair, *found, tracked_region(pair, *found)) is not False

    if not (pairs := [pair for pair in product(connected, rest) if match_if_flipped(*pair)]):
        return
    # Pictures cannot tell which side is true, so the odd one out is blamed.
    suspects = set.intersection(*map(set, pairs)) or set(pairs[0])
    suspects -= set(connected) if len(connected) > len(rest) else set()
    raise refusals.mirrored([inputs[index].name for index in sorted(suspects or pairs[0])])
