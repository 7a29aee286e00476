"""Views through the commands and their console."""

import cv2
import numpy as np
import pytest

from support.commands import succeed
from support.vehicle import CAR, film, vehicle
from wa_stitch import Rig, Stitcher
from wa_stitch.cli.main import app

IMAGES = [f"{name}.png" for name in CAR]


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vehicle().save("rig.yaml")
    frames = film(vehicle())
    for name, frame in zip(IMAGES, frames, strict=True):
        cv2.imwrite(name, frame)
    return frames


def test_views_are_added_drawn_and_removed(frames):
    said = succeed(
        app, "view", "rig.yaml", "rear", "--projection", "planar", "--yaw-deg", 180, "--fov-deg", "90x60"
    )
    assert "--projection planar --fov-deg 90x60 --yaw-deg 180" in said
    succeed(app, "run", *IMAGES, "--rig", "rig.yaml", "--view", "rear", "--size", "320x0", "-o", "rear.png")
    settings = {"projection": "planar", "yaw_deg": 180, "fov_deg": (90, 60), "size": (320, 0)}
    np.testing.assert_array_equal(cv2.imread("rear.png"), Stitcher(vehicle().with_view(settings))(frames))
    assert Rig.load("rig.yaml").views["rear"].size is None
    succeed(app, "view", "rig.yaml", "bowl", "--remove")
    assert Rig.load("rig.yaml").view_names == ["panorama", "top", "rear"]
