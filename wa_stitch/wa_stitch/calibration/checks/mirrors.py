"""A camera that gives a mirror image, as reversing cameras do, matches no other until it is flipped."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.checks.look_alikes import marks_agree, tracked_region
from wa_stitch.calibration.initialisation import plain_overlap
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.tracks import Overlap

_DOUBTFUL_AGREEMENT = 0.7
_CLEARLY_MORE = 2


def require_not_mirrored(
    inputs: Sequence[CameraInput], matcher: FeatureMatcher, connected: Collection[int]
) -> None:
    """For a rig in which nothing joins the `connected` cameras to the rest."""
    rest = [index for index in range(len(inputs)) if index not in connected]
    if pairs := [pair for pair in product(connected, rest) if _tracks_if_flipped(inputs, matcher, *pair)]:
        _refuse(inputs, pairs, trusted=connected if len(connected) > len(rest) else ())


def require_no_better_mirrored(
    inputs: Sequence[CameraInput], matcher: FeatureMatcher, overlaps: Sequence[Overlap]
) -> None:
    """A sports hall is symmetric enough for a mirror image to match in part."""
    verified = [own for own in overlaps if own.is_verified and not own.is_correlated]
    pairs = [
        own.matches.pair
        for own in verified
        if own.agreement < _DOUBTFUL_AGREEMENT
        and _tracks_if_flipped(inputs, matcher, *own.matches.pair) > _CLEARLY_MORE * len(own.matches)
    ]
    if pairs:
        others = [own.matches.pair for own in verified if own.matches.pair not in pairs]
        _refuse(inputs, pairs, trusted={index for pair in others for index in pair})


def _tracks_if_flipped(
    inputs: Sequence[CameraInput], matcher: FeatureMatcher, first: int, second: int
) -> int:
    pair = [inputs[first], replace(inputs[second], images=inputs[second].images.mirrored())]
    if not (found := plain_overlap(pair, matcher.match_mirrored(first, second))):
        return 0
    # Rows of symmetric windows match their own mirror image, wherever they are.
    return 0 if marks_agree(pair, *found, tracked_region(pair, *found)) is False else len(found[1])


def _refuse(inputs: Sequence[CameraInput], pairs: Sequence[Pair], trusted: Collection[int]) -> None:
    """Pictures cannot tell which side is true, so the odd one out is blamed."""
    suspects = (set.intersection(*map(set, pairs)) or set(pairs[0])) - set(trusted)
    raise refusals.mirrored([inputs[index].name for index in sorted(suspects or pairs[0])])
