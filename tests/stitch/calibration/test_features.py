"""Features in shrunken images, and the choice between those and all."""

import cv2
import numpy as np
import pytest

from wa_rectify.options.lens import EstimationOptions
from wa_stitch import Hints
from wa_stitch.calibration.initialisation import feature_matcher
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.matching.features import find_features, match_features

SHIFT_PX = 601


def shifted_pair(grain_px):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(400, 1024 + SHIFT_PX)), (0, 0), grain_px)
    wall = (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    return wall[:, :1024].copy(), wall[:, SHIFT_PX:].copy()


@pytest.mark.parametrize("max_side", [512, 700])
def test_features_of_a_shrunken_image_are_in_its_own_pixels(max_side):
    ignored = np.zeros((400, 1024), bool)
    ignored[:100] = True
    features = [find_features(grey, ignored, max_side) for grey in shifted_pair(4)]
    matches = match_features((0, 1), *features)
    assert np.median(matches.in_first - matches.in_second, axis=0) == pytest.approx([SHIFT_PX, 0], abs=0.1)
    assert 100 <= matches.in_first[:, 1].min() < 110


def test_an_overlap_with_only_fine_detail_is_matched_at_full_size():
    frames = [np.dstack([grey] * 3) for grey in shifted_pair(4)]
    patch = shifted_pair(1)[0][:90, :90, None]
    for frame, left in zip(frames, (SHIFT_PX, 0), strict=True):
        frame[:, left : left + 1024 - SHIFT_PX] = 128
        frame[150:240, left + 150 : left + 240] = patch
    inputs = read_inputs(frames, None, None, None, Hints(), EstimationOptions(model="none"))
    matches = feature_matcher(inputs).match((0, 1))
    is_right = np.abs(matches.in_first - matches.in_second - [SHIFT_PX, 0]).max(axis=1) < 0.5
    assert is_right.sum() > 100
