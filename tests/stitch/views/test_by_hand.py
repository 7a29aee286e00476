"""Gestures on a view, and the settings that they give."""

import numpy as np
import pytest

from support.known import rig_of
from support.vehicle import vehicle
from wa_stitch.views import by_hand


@pytest.mark.parametrize("projection", ["cylindrical", "equirectangular", "planar"])
@pytest.mark.parametrize("seed", range(2))
def test_a_crop_shows_the_box_that_was_chosen(projection, seed):
    rig = rig_of(projection=projection)
    corners = np.random.default_rng(seed).uniform([[0.3, 0.05], [0.55, 0.55]], [[0.4, 0.4], [0.7, 0.9]])
    corners *= rig.canvas.size
    canvas = rig.with_view(by_hand.cropped(rig, "panorama", corners)).canvas
    expected = np.array([[0, 0], canvas.size]) / canvas.size
    found = canvas.pixels(rig.canvas.rays(corners)) / canvas.size
    assert found == pytest.approx(expected, abs=0.1 if projection == "planar" else 0.01)


def test_an_upright_edge_levels_a_view():
    rig = rig_of(roll_deg=7)
    ends = rig.canvas.pixels([[0, -0.3, 1], [0, 0.3, 1]])
    assert by_hand.levelled(rig, "panorama", ends)["roll_deg"] == pytest.approx(0, abs=1e-6)


def test_the_ground_follows_a_drag_of_the_top_view():
    rig, ends = vehicle().with_view({"yaw_deg": 30}, "top"), np.array([[100.0, 120], [160, 90]])
    moved = rig.with_view(by_hand.dragged(rig, "top", ends), "top")
    assert moved.showing("top").view_to_ground(ends[1:]) == pytest.approx(
        rig.showing("top").view_to_ground(ends[:1])
    )
