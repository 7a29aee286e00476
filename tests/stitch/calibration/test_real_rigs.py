"""Rings, mixed lenses, circular fisheyes and cameras that stand apart."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from simulated import KINDS, PanoramaRig
from support.known import CLOCK, all_pixels, calibrated, rig_of, street, through, with_text
from wa_rectify import CalibrationError, Lens, Refusal
from wa_rectify.arrays import grid_points
from wa_rectify.camera.rotations import to_yaw_pitch_roll
from wa_rectify.intrinsics.image_circle import find_image_circle
from wa_rectify.intrinsics.pooling import pool_over_time
from wa_rectify.intrinsics.spline_grid import SplineGrid
from wa_rectify.intrinsics.working_images import WorkingImages
from wa_stitch import Rig, Stitcher, View, calibrate, examine
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.demo.score import score

APART = {"baseline_m": 0.4}
RING = {"size": (640, 480), "count": 6, "fov_deg": 90, "yaw_deg": 60}


def ground_gaps_px(rig, demo):
    points, other = grid_points(np.linspace(500, 790, 30), np.linspace(400, 590, 20)), demo.cameras[1]
    world = demo.world_points(0, points)
    is_road = np.abs(world[:, 1] - np.nanmedian(world[:, 1])) < 0.02
    same = other.lens.pixels((world - other.position_m) @ other.world_from_camera)
    gaps = np.linalg.norm(rig.to_panorama(0, points) - rig.to_panorama(1, same), axis=1)[is_road]
    assert np.isfinite(gaps).sum() > 50
    return gaps[np.isfinite(gaps)]


def test_a_ring_in_any_order_closes():
    demo, frames = street(**RING)
    order = [3, 0, 5, 1, 4, 2]
    rig = calibrate([frames[index] for index in order])
    rig = replace(rig, cameras=tuple(rig.cameras[order.index(index)] for index in range(6)))
    result = score(rig, demo)
    assert result.seam_px < 0.1 and result.fov_deg < 0.2 and result.direction_deg < 0.1
    assert rig.canvas.fov_deg[0] == pytest.approx(360)
    assert Stitcher(rig)([np.full_like(frame, 100) for frame in frames]).min() > 60


def test_only_likely_pairs_are_matched():
    pairs = FeatureMatcher([WorkingImages.of(frame, "") for frame in street(**RING)[1]]).likely_pairs()
    assert {(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5)} <= set(pairs)
    assert len(pairs) < 15


def test_an_overlap_that_reaches_past_a_camera_is_not_judged():
    found = examine(street(size=(480, 360), count=3, fov_deg=130, yaw_deg=45)[1])
    assert [fit.pair for fit in found.overlap_fits] == [(0, 1), (1, 2)]


def test_a_fit_that_runs_away_still_gives_offsets():
    grid = SplineGrid.over((640, 480), 3)
    offsets = grid.to_offsets(np.resize([5000.0, -5000, 0], 2 * len(grid.nodes)))
    assert np.abs(offsets.x).max() == 1000 and offsets.min_area_scale < 0


def test_a_seam_at_the_ends_of_a_ring_leaves_no_step():
    fisheye = Lens(640, 640, "equidistant", 220, 220, 319.5, 319.5)
    rig = rig_of((0, 120, -120), fisheye)
    picture = Stitcher(rig)([np.full((640, 640, 3), level, np.uint8) for level in (100, 60, 200)]).astype(int)
    assert rig.canvas.wraps
    assert np.abs(picture[:, 0] - picture[:, -1]).max() < 15


def test_mixed_lenses_and_sizes():
    demo, (left, right) = street()
    narrow = Lens(700, 400, "plumb_bob", 620, 620, 349.5, 199.5)
    rig = calibrate([left, through(right, demo.cameras[1].lens, narrow)])
    assert rig.cameras[1].lens.fov_deg == pytest.approx(narrow.fov_deg, abs=1.5)
    assert rig.cameras[0].lens.fov_deg == pytest.approx(demo.cameras[0].lens.fov_deg, abs=2)
    assert rig.error_px < 0.3


def test_non_square_pixels():
    demo, frames = street(seed=3, size=(1280, 720))
    rig = calibrate([cv2.resize(frame, (800, 600), interpolation=cv2.INTER_AREA) for frame in frames])
    assert rig.cameras[0].lens.fov_deg == pytest.approx(demo.cameras[0].lens.fov_deg, abs=1.5)
    assert rig.error_px < 0.3


def test_a_night_scene_has_no_image_circle():
    grey = street()[1][0][..., 1]
    lamp = np.exp(-np.sum(((all_pixels(800, 600) - [430, 330]) / [330, 150]) ** 2, axis=1)).reshape(600, 800)
    assert find_image_circle(grey) is None
    assert find_image_circle((grey * lamp).astype(np.uint8)) is None


def over_bare_ground(fading_rows, baseline_m=0.6, seed=2):
    """Cameras that stand apart, over ground with no straight edge that fades into a blank sky."""
    noise = np.random.default_rng(seed).normal(size=(1024, 2048, 3))
    detail = 150 * cv2.GaussianBlur(noise, (0, 0), 1.5) + 600 * cv2.GaussianBlur(noise, (0, 0), 6)
    ground = 128 + detail * np.interp(np.arange(1024), fading_rows, [0, 1])[:, None, None]
    kind = replace(KINDS["apart"], baseline_m=(baseline_m, baseline_m))
    return PanoramaRig(kind, seed, ground.clip(0, 255).astype(np.uint8))


def test_wide_parallax_is_modelled():
    truth = over_bare_ground([469, 470])
    rig = calibrate(truth.frames(), lenses=[camera.lens for camera in truth.cameras])
    assert score(rig, truth).seam_px < 0.15


def test_bare_ground_is_not_taken_for_a_narrower_lens():
    truth = over_bare_ground([400, 520], 0.2, 0)
    assert score(calibrate(truth.frames()), truth).fov_deg < 2


def test_over_bare_ground_a_lens_is_right_or_is_refused_with_a_remedy():
    truth = over_bare_ground([469, 470], 0.2, 30)
    frames, rough = truth.frames(), {"fov_deg": 1.05 * truth.cameras[0].lens.fov_deg[0]}
    try:
        rig = calibrate(frames)
    except CalibrationError as refusal:
        assert refusal.code == Refusal.NO_LINES and "rough field of view" in str(refusal)
        rig = calibrate(frames, hints={"cameras": [rough, rough]})
    assert score(rig, truth).fov_deg < 3


def test_cameras_that_stand_apart_are_aligned(tmp_path):
    demo, frames = street(**APART)
    rig, plain = calibrated(**APART), calibrate(frames, align=False)
    assert np.median(ground_gaps_px(plain, demo)) > 10
    assert np.median(ground_gaps_px(rig, demo)) < 1
    assert score(rig, demo).fov_deg < 2

    rig.save(tmp_path / "rig.yaml")
    loaded = Rig.load(tmp_path / "rig.yaml")
    assert [camera.alignment for camera in loaded.cameras] == [camera.alignment for camera in rig.cameras]
    far_from_seam = grid_points([20, 120], [100, 300, 500])
    np.testing.assert_allclose(
        rig.cameras[0].viewpoint_rays(far_from_seam), rig.rays(0, far_from_seam), atol=0.004
    )


def test_the_picture_is_drawn_where_to_panorama_says():
    rig = calibrated(**APART).with_view(View(crop="all"))
    spot = np.array([[600.0, 520.0]])
    frame = 200 * np.exp(-np.sum((all_pixels(800, 600) - spot) ** 2, axis=1) / 8).reshape(600, 800, 1)
    light = Stitcher(rig)([frame.repeat(3, axis=2).astype(np.uint8), None])[..., 1].ravel().astype(float)
    middle = light @ all_pixels(*rig.canvas.size) / light.sum()
    assert np.linalg.norm(rig.canvas.pixels(rig.rays(0, spot))[0] - middle) > 3
    np.testing.assert_allclose(rig.to_panorama(0, spot)[0], middle, atol=0.4)
    np.testing.assert_allclose(rig.to_camera(0, rig.to_panorama(0, spot)), spot, atol=1e-3)


def test_a_stereo_pair_is_refused_for_what_it_is():
    with pytest.raises(CalibrationError, match="look the same way") as caught:
        calibrate(street(yaw_deg=0.01, baseline_m=0.1)[1])
    assert caught.value.code is Refusal.SAME_VIEW


def test_a_still_rig_loses_its_passers_by():
    clean = street()[1][0]
    frames = [
        cv2.rectangle(clean.copy(), (150 * i, 200), (150 * i + 90, 500), (9, 9, 9), -1) for i in range(5)
    ]
    [images] = pool_over_time([WorkingImages.of(frames, "left")])
    np.testing.assert_array_equal(images.greys, [cv2.cvtColor(clean, cv2.COLOR_BGR2GRAY)])


def test_a_moving_rig_loses_its_bonnet_and_clock():
    bonnet = street(seed=5)[1][1][200:300]
    frames = [
        with_text(np.vstack([np.roll(street()[1][0], 70 * i, axis=1)[:500], bonnet]), CLOCK) for i in range(5)
    ]
    [images] = pool_over_time([WorkingImages.of(frames, "left")])
    assert len(images.greys) == 3
    assert images.ignored[510:].mean() > 0.8 and images.ignored[25:40, 30:230].mean() > 0.9
    assert images.ignored[80:480].mean() < 0.01


def test_a_weak_overlap_is_named():
    left, right = street()[1]
    hidden = np.full((600, 800), 255, np.uint8)
    hidden[:, 500:] = 0
    hidden[235:320, 630:750] = 255
    rig = calibrate([left, right], names=["port", "starboard"], masks=[hidden, None])
    assert any("port and starboard rests on few matches" in warning for warning in rig.warnings)
    assert not calibrated().warnings


def test_calibrating_again_keeps_the_canvas_and_the_heading():
    demo, (left, right) = street()
    before, lens = calibrated().with_view(View(size=(900, 300), yaw_deg=5)), demo.cameras[1].lens
    rotated = through(right, lens, lens, cv2.Rodrigues(np.radians([0.0, -4, 0]))[0])
    after = calibrate([left, rotated], names=["left", "right"], previous=before, moved=["right"])
    assert after.canvas.size == (900, 300)
    middle = [[449.5, 149.5]]
    np.testing.assert_allclose(after.to_camera(0, middle), before.to_camera(0, middle), atol=1.5)
    yaws = [to_yaw_pitch_roll(rig.cameras[1].rig_from_camera)[0] for rig in (before, after)]
    assert yaws[0] - yaws[1] == pytest.approx(4, abs=0.5)
    assert Stitcher(after)([np.full_like(left, 100)] * 2).min() > 60
