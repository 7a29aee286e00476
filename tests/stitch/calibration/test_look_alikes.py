"""A hall with one pattern on all its walls."""

from functools import cache

import cv2
import numpy as np
import pytest

from support.known import WIDE
from support.surroundings import pair_of, relative_error_deg, sphere_rays, view_of
from wa_rectify import CalibrationError
from wa_rectify.options.lens import EstimationOptions
from wa_stitch import Hints, calibrate
from wa_stitch.calibration.checks.mirrors import require_not_mirrored
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.matching.features import FeatureMatcher


@cache
def hall(stain_levels):
    """Square, with a row of like hatches every 1.5 m."""
    x, y, z = np.moveaxis(sphere_rays(), 2, 0)
    distance = 6 / (np.maximum(abs(x), abs(z)) + 1e-9)
    along, down = np.where(abs(x) > abs(z), z, x) * distance, y * distance
    u, v = along % 1.5 - 0.75, down % 1.5 - 0.75
    is_hatch = (abs(u) < 0.4) & (abs(v) < 0.5) & (np.hypot(u, v - 0.2) > 0.12) & (abs(v + 0.2) > 0.04)
    grey = np.where(abs(down + 1.5) > 3, 100.0, np.where(is_hatch, 50, 180))
    stains = np.random.default_rng(0).normal(0, stain_levels, (80, 160))
    grey = cv2.GaussianBlur(
        grey + cv2.resize(stains, grey.shape[::-1], interpolation=cv2.INTER_CUBIC), (0, 0), 1
    )
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def frames(stain_levels, rotations):
    return [view_of(hall(stain_levels), WIDE, rotation) for rotation in rotations]


@pytest.mark.parametrize("yaw_deg", [135, 150])
def test_like_walls_with_no_shared_view_are_refused(yaw_deg):
    with pytest.raises(CalibrationError, match="not the same place"):
        calibrate(frames(6, pair_of(yaw_deg, 10)))


def test_a_true_overlap_is_confirmed_by_its_stains():
    rig = calibrate(frames(6, pair_of(40, 10)))
    assert relative_error_deg(rig, pair_of(40)) < 1 and not rig.warnings


def test_spotless_walls_are_reported():
    assert any("repeated pattern" in warning for warning in calibrate(frames(0, pair_of(135, 10))).warnings)


def test_symmetric_hatches_do_not_pass_for_a_mirrored_camera():
    def check(pictures):
        inputs = read_inputs(pictures, None, [WIDE] * 2, None, Hints(), EstimationOptions(model="none"))
        require_not_mirrored(inputs, FeatureMatcher([camera.images for camera in inputs]), [0])

    check(frames(6, pair_of(135, 10)))
    left, right = frames(6, pair_of(40, 10))
    with pytest.raises(CalibrationError, match="mirror image"):
        check([left, cv2.flip(right, 1)])


def test_a_mirrored_camera_is_named_though_part_of_the_scene_is_symmetric():
    rows, columns = sphere_rays().shape[:2]
    blots = np.random.default_rng(0).uniform(0, 255, (rows // 8, columns // 8)).astype(np.uint8)
    scene = cv2.resize(blots, (columns, rows), interpolation=cv2.INTER_CUBIC)
    band = slice(int(0.44 * rows), int(0.53 * rows))
    scene[band, columns // 2 :] = scene[band, : columns // 2][:, ::-1]
    left, right = (view_of(cv2.merge([scene] * 3), WIDE, rotation) for rotation in pair_of(30))
    assert relative_error_deg(calibrate([left, right], lenses=[WIDE] * 2), pair_of(30)) < 0.1
    with pytest.raises(CalibrationError, match="mirror image"):
        calibrate([left, cv2.flip(right, 1)], lenses=[WIDE] * 2)
