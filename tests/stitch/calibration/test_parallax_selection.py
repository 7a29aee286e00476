"""Errors that only look like parallax."""

from dataclasses import replace

import numpy as np
import pytest

from support.known import WIDE
from support.surroundings import pair_of, street_sphere, view_of
from wa_rectify.arrays import grid_points
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics.lines import Lines
from wa_rectify.options.lens import EstimationOptions
from wa_stitch import Hints
from wa_stitch.calibration.adjustment.bundle_adjustment import adjust_to_convergence
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.parallax_selection import without_false_parallax
from wa_stitch.calibration.rig_estimate import RigEstimate

ROTATIONS = pair_of(50)


def straight_through(lens):
    """Rows and columns of a grid, as this lens would show them."""
    steps, run = np.linspace(-0.9, 0.9, 20), np.linspace(-0.8, 0.8, 24)
    rows = [np.column_stack([run, np.full_like(run, step), np.ones_like(run)]) for step in steps]
    return [lens.to_lens().project(rays) for row in rows for rays in (row, row[:, [1, 0, 2]])]


def test_the_matches_free_lenses_that_curved_edges_hold():
    frames = [view_of(street_sphere(), WIDE, rotation) for rotation in ROTATIONS]
    inputs = read_inputs(frames, None, None, None, Hints(), EstimationOptions(model="none"))
    centred = ParametricLens.centred(*WIDE.size, WIDE.fov_deg[0], 0.05)
    wrong = replace(centred, cy=centred.cy + 30)
    inputs = [replace(own, lines=Lines([*own.lines.edges, *straight_through(wrong)])) for own in inputs]
    points = grid_points(np.linspace(0, WIDE.width - 1, 40), np.linspace(0, WIDE.height - 1, 30))
    seen = WIDE.pixels(WIDE.rays(points) @ ROTATIONS[0].T @ ROTATIONS[1])
    matches = Matches(0, 1, points, seen).where(np.isfinite(seen[:, 0]))

    held = adjust_to_convergence(RigEstimate([wrong, wrong], ROTATIONS), [matches], inputs)
    assert np.median(held.errors_px(matches)) > 0.6
    freed = without_false_parallax(held, [matches], inputs)
    assert np.median(freed.errors_px(matches)) < 0.1
    for lens in freed.lenses:
        assert (lens.cx, lens.cy) == pytest.approx((WIDE.cx, WIDE.cy), abs=3)
        assert lens.fov_deg == pytest.approx(WIDE.fov_deg[0], abs=1)
