"""What follows the scene: brightness, colour and the seam. And small canvases."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from seam_quality import brightness_steps, count_cut_frames
from support.known import FISHEYE, WIDE, all_pixels, frames_of, rig_of, street, true_picture
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Rig, Stitcher, View, calibrate
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.render.exposure import ExposureRatio
from wa_stitch.rig.camera import Camera
from wa_stitch.views.framing import frame_view


def scaled(frame, factor):
    return (frame * np.asarray(factor, np.float32)).clip(0, 255).round().astype(np.uint8)


def unevenness(panorama, rig):
    """The largest relative deviation from the true panorama, after one gain for each channel."""
    ratios = cv2.blur(panorama.astype(np.float32), (15, 15)) / cv2.blur(true_picture(rig.canvas), (15, 15))
    return np.abs(ratios / np.median(ratios, axis=(0, 1)) - 1).max()


def test_an_exposure_step_leaves_no_step_at_the_seam():
    assert max(brightness_steps((640, 480))) < 0.02


def test_a_walker_is_cut_far_less_often_than_by_a_fixed_seam():
    following, fixed = count_cut_frames((512, 384))
    assert fixed >= 8 and following <= fixed / 4


@pytest.mark.parametrize(
    ("yaws", "lens"), [((-35, 35), WIDE), ((0, 90, 180, -90), WIDE), ((0, 180), FISHEYE)]
)
def test_gains_follow_a_slow_drift_and_then_hold_still(yaws, lens):
    rig = rig_of(yaws, lens)
    stitcher, (first, *others) = Stitcher(rig), frames_of(rig)
    for tick in range(45):
        frames = [scaled(first, 1 - np.array([0.3, 0.2, 0.1]) * min(tick / 20, 1)), *others]
        panorama = stitcher(frames, seconds=tick / 10)
    assert unevenness(panorama, rig) < 0.02
    assert cv2.absdiff(stitcher(frames, seconds=4.6), panorama).max() <= 1


def test_a_still_scene_is_studied_seldom_and_a_change_at_once(monkeypatch):
    rig, updates = rig_of(), []
    update = ExposureRatio.update
    monkeypatch.setattr(ExposureRatio, "update", lambda *given: updates.append(update(*given)))
    stitcher, (left, right) = Stitcher(rig), frames_of(rig)
    for tick in range(40):
        if tick == 20:
            updates.clear()
        stitcher([left, right], seconds=tick / 10)
    assert 3 <= len(updates) <= 5
    assert unevenness(stitcher([left, scaled(right, 0.9)], seconds=4), rig) < 0.02


def test_noise_neither_flickers_nor_moves_the_seam():
    demo, frames = street(baseline_m=0.2)
    stitcher = Stitcher(calibrate(frames, lenses=[camera.lens for camera in demo.cameras]))
    random = np.random.default_rng(0)
    pictures = [
        stitcher(
            [cv2.add(f, random.normal(0, 3, f.shape), dtype=cv2.CV_8U) for f in frames], seconds=tick / 10
        )
        for tick in range(15)
    ]
    smooth = np.array([cv2.blur(picture, (7, 7)) for picture in pictures], int)
    assert np.abs(np.diff(smooth, axis=0)).max() <= 6
    assert np.abs(np.diff(smooth.mean(axis=(1, 3)), axis=0)).max() < 0.5


def test_a_local_difference_is_spread_widely():
    rig = rig_of()
    left, right = frames_of(rig)
    flare = 1 + 0.15 * np.linspace(-1, 1, 480)[:, None, None]
    ratios = cv2.blur(Stitcher(rig)([left, scaled(right, flare)]) / true_picture(rig.canvas), (5, 25))
    assert np.abs(ratios[:, 12:] - ratios[:, :-12]).max() < 0.03


@pytest.mark.parametrize("strength", [0, 0.2, 0.5])
def test_vignetting_is_measured_and_removed(strength):
    rig = rig_of()
    radii = np.square(all_pixels(640, 480) - [WIDE.cx, WIDE.cy]).sum(axis=1).reshape(480, 640, 1) / 400**2
    frames = [
        scaled(frame, gain * np.exp(-strength * radii))
        for frame, gain in zip(frames_of(rig), (1, 0.8), strict=True)
    ]
    rig = replace(rig, cameras=tuple(with_exposure(rig.cameras, frames)))
    assert [camera.vignetting for camera in rig.cameras] == pytest.approx([strength] * 2, abs=0.03)
    assert unevenness(Stitcher(rig)(frames), rig) < 0.025


def test_night_mode_leaves_the_other_camera_alone_and_stays_grey():
    rig = rig_of()
    stitcher, (left, right) = Stitcher(rig), frames_of(rig)
    day = stitcher([left, right], seconds=0)
    for tick in range(1, 10):
        night = stitcher([left, scaled(right[..., [2, 2, 2]], 0.6)], seconds=tick / 10)
    assert cv2.absdiff(night[:, :300], day[:, :300]).max() <= 1
    assert np.ptp(night[:, -300:], axis=2).max() <= 2


def test_a_white_sky_takes_no_tint():
    rig = rig_of()
    left, right = frames_of(rig)
    right = scaled(right, (0.6, 0.8, 1))
    left[:200] = right[:200] = 255
    assert Stitcher(rig)([left, right])[:50].min() == 255


def test_a_partly_burnt_out_area_gains_no_contrast():
    rig = rig_of()
    left, right = frames_of(rig)
    speckle = cv2.resize(np.random.default_rng(0).integers(225, 275, (20, 30)).astype(np.float32), (300, 200))
    left[140:340, :300] = speckle.clip(0, 255)[..., None]
    panorama = Stitcher(rig)([left, scaled(right, 0.5)])
    x, y = rig.to_panorama(0, [[170, 240]])[0].astype(int)
    assert panorama[y - 40 : y + 40, x - 40 : x + 40].std() < 1.2 * left[200:280, 130:210].std()


def test_unrelated_pictures_do_not_inherit_each_others_blend():
    rig = rig_of()
    stitcher, frames = Stitcher(rig), frames_of(rig)
    stitcher([scaled(255 - frames[0], np.linspace(0.5, 0.8, 480)[:, None, None]), 255 - frames[1]])
    assert cv2.absdiff(stitcher(frames), Stitcher(rig)(frames)).max() <= 4


def test_cameras_above_each_other_are_blended_too():
    cameras = tuple(
        Camera(name, WIDE, from_yaw_pitch_roll(pitch_deg=pitch))
        for name, pitch in (("up", 25), ("down", -25))
    )
    rig = Rig(cameras, frame_view(cameras, View(projection="equirectangular")))
    up, down = frames_of(rig)
    assert unevenness(Stitcher(rig)([up, scaled(down, 0.7)]), rig) < 0.02


@pytest.mark.parametrize("size", [(400, 0), (130, 0), (250, 600)])
def test_a_small_canvas_has_no_aliasing(size):
    stripes = np.broadcast_to(
        (128 + 100 * np.sin(np.arange(640) * 2.9)).astype(np.uint8)[:, None], (480, 640, 3)
    )
    assert Stitcher(rig_of(size=size))([stripes, stripes]).std() < 12


def test_steady_drawing_allocates_nothing_large():
    rig = rig_of(size=(2400, 1000))
    stitcher, frames = Stitcher(rig), frames_of(rig)
    out = stitcher(frames, seconds=0)
    tracemalloc.start()
    for tick in range(1, 6):
        stitcher(frames, out, seconds=tick / 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4
