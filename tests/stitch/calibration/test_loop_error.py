"""A ring of narrow lenses, in which small errors of focal length add up to degrees."""

from dataclasses import replace

import numpy as np
import pytest

from support.known import street
from wa_rectify.options.lens import EstimationOptions
from wa_stitch import Hints
from wa_stitch.calibration.initialisation import feature_matcher, initialise
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.loop_error import with_loops_closed

RING = {"size": (640, 480), "count": 8, "fov_deg": 62.5, "yaw_deg": 45, "baseline_m": 0.05}


@pytest.fixture(scope="module")
def started():
    inputs = read_inputs(street(**RING)[1], None, None, None, Hints(), EstimationOptions(model="none"))
    return (*initialise(inputs, feature_matcher(inputs)), inputs)


def test_the_last_overlap_fits_as_well_as_the_others(started):
    estimate, overlaps, _ = started
    assert len(overlaps) == 8 and max(map(estimate.median_error_px, overlaps)) < 1
    true_deg = [camera.lens.fov_deg[0] for camera in street(**RING)[0].cameras]
    assert [lens.fov_deg for lens in estimate.lenses] == pytest.approx(true_deg, abs=0.7)


def test_a_false_closure_is_not_shared_out(started):
    estimate, (*tree, last), inputs = started
    overlaps = [*tree, replace(last, in_second=last.in_second + np.array([0, 60]))]
    kept = with_loops_closed(estimate, overlaps, inputs)
    assert max(map(kept.median_error_px, tree)) < 1
