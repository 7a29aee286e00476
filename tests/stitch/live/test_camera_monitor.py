import cv2
import numpy as np
import pytest

from support.known import CLOCK, calibrated, street, through, with_text
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Hints
from wa_stitch.calibration.layout import Layout
from wa_stitch.demo import DemoVehicle
from wa_stitch.live.camera_monitor import PERIOD_S, CameraMonitor, Findings
from wa_stitch.rig.camera import Camera

THREE = {"count": 3}


def rotated(camera, rotation, **options):
    demo, frames = street(**options)
    lens = demo.cameras[camera].lens
    return [through(frame, lens, lens, rotation) if i == camera else frame for i, frame in enumerate(frames)]


def findings_after(monitor, frames, seconds):
    return [monitor.check(frames) for _ in range(round(seconds / PERIOD_S))][-1]


def last_check(monitor, frames, seconds=8):
    return findings_after(monitor, frames, seconds).movement


@pytest.mark.parametrize(
    ("camera", "rotation", "degrees"),
    [
        (0, from_yaw_pitch_roll(yaw_deg=1), 1),
        (1, from_yaw_pitch_roll(pitch_deg=-3), 3),
        (1, from_yaw_pitch_roll(yaw_deg=25), 25),
        (0, from_yaw_pitch_roll(roll_deg=2), 2),
    ],
)
def test_a_knocked_camera_is_named_until_it_is_turned_back(camera, rotation, degrees):
    monitor, frames = CameraMonitor(calibrated().cameras), street()[1]
    assert monitor.check([with_text(frame, CLOCK) for frame in frames]) == Findings()
    movement = last_check(monitor, [with_text(frame, CLOCK) for frame in rotated(camera, rotation)], 4)
    assert (movement.cameras, movement.is_certain) == ((["left", "right"][camera],), True)
    assert movement.angle_deg == pytest.approx(degrees, abs=0.5)
    assert monitor.check(frames) == Findings()


def test_with_no_earlier_picture_the_seams_alone_tell():
    assert last_check(
        CameraMonitor(calibrated().cameras), rotated(1, from_yaw_pitch_roll(pitch_deg=3))
    ).message.startswith("left or right has")
    movement = last_check(
        CameraMonitor(calibrated(**THREE).cameras), rotated(2, from_yaw_pitch_roll(yaw_deg=-3), **THREE)
    )
    assert (movement.cameras, movement.is_certain) == (("camera2",), True)


def test_a_passer_by_the_night_and_a_silent_camera_are_no_movement():
    monitor, (left, right) = CameraMonitor(calibrated().cameras), street()[1]
    monitor.check([left, right])
    coat = street(seed=5)[1][0]
    blocked = [np.hstack([left[:, :420], coat[:, :380]]), np.hstack([coat[:, 40:420], right[:, 380:]])]
    for frames in (blocked, [left // 60, right // 60], [left, None], [left, coat], [left // 3, right]):
        assert last_check(monitor, frames, 7) is None


def test_a_rig_that_turns_as_a_whole_or_drives_on_is_no_movement():
    monitor = CameraMonitor(calibrated(baseline_m=0.4).cameras)
    assert monitor.check(street(baseline_m=0.4)[1]) == Findings()
    assert last_check(monitor, street(baseline_m=0.4, seed=1, pitch_deg=-12)[1]) is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda left, right: [right, left],
        lambda left, right: [left, right[:, ::-1].copy()],
        lambda left, right: [np.zeros_like(left), right],
        lambda left, right: [left, np.full_like(right, 90)],
        lambda left, right: [left, cv2.resize(right[100:500, 133:667], (800, 600))],
    ],
    ids=["swapped", "mirrored", "first covered", "second covered", "another lens"],
)
def test_a_seam_that_stays_wrong_is_reported_whatever_the_cause(spoil):
    monitor, frames = CameraMonitor(calibrated().cameras), street()[1]
    monitor.check(frames)
    assert not findings_after(monitor, spoil(*frames), 10).mismatch
    assert "between left and right" in findings_after(monitor, spoil(*frames), 6).mismatch
    assert monitor.check(frames) == Findings()


def test_a_frozen_camera_is_named_and_its_neighbour_is_not_blamed():
    monitor, (left, right) = CameraMonitor(calibrated().cameras), street()[1]
    monitor.check([left, right])
    turning = [rotated(1, from_yaw_pitch_roll(yaw_deg=2 * step))[1] for step in range(1, 6)]
    findings = [monitor.check([left, frame]) for frame in turning]
    assert findings[-1] == Findings(frozen=("left",)) and not any(each.movement for each in findings)
    assert findings_after(monitor, [left, turning[-1]], 8) == Findings(frozen=("left",))
    assert monitor.check([left + 1, right]) == Findings()


def test_a_camera_that_froze_before_the_rig_turned_causes_no_calibration():
    monitor, (left, right) = CameraMonitor(calibrated().cameras), street()[1]
    monitor.check([left, right])
    turned, rng = rotated(1, from_yaw_pitch_roll(yaw_deg=10))[1], np.random.default_rng(0)
    noisy = [cv2.add(turned, rng.integers(0, 5, turned.shape, np.uint8)) for _ in range(16)]
    findings = [monitor.check([left, frame]) for frame in noisy]
    assert findings[-1].mismatch and not any(each.movement for each in findings)


def test_identical_frames_raise_nothing():
    assert findings_after(CameraMonitor(calibrated().cameras), street()[1], 16) == Findings()


def test_parallax_is_no_mismatch_but_a_mirror_image_is():
    monitor, (left, right) = CameraMonitor(calibrated(baseline_m=0.4).cameras), street(baseline_m=0.4)[1]
    assert not findings_after(monitor, [left, np.roll(right, -10, axis=1)], 16).mismatch
    assert findings_after(monitor, [left, right[:, ::-1].copy()], 16).mismatch


def test_the_noise_of_a_dark_night_is_no_mismatch(good_rig, pictures):
    monitor, random = CameraMonitor(good_rig.cameras), np.random.default_rng(0)
    for _ in range(16):
        dark = 12 + 0.03 * np.array(pictures) + random.normal(0, 5, (2, 480, 640, 1))
        findings = monitor.check(list(dark.clip(0, 255).astype(np.uint8)))
    assert findings == Findings() and findings.is_aligned is None


def test_a_car_raises_no_alarm_as_it_drives_and_turns_until_a_camera_is_knocked():
    demo = DemoVehicle((480, 360))
    placed = [Camera(own.name, own.lens, own.world_from_camera) for own in demo.cameras]
    monitor = CameraMonitor(Layout.of(Hints(**demo.hints()), [own.name for own in placed]).placed(placed))
    for seconds in range(3, 10):
        late = [demo.frame(camera, seconds + 0.03 * camera) for camera in range(4)]
        assert monitor.check(late) == Findings()
    for seconds in range(10, 15):
        frames, lens = demo.frames(seconds), demo.lenses[1]
        frames[1] = through(frames[1], lens, lens, from_yaw_pitch_roll(pitch_deg=4))
        movement = monitor.check(frames).movement
    assert (movement.cameras, movement.is_certain) == (("right",), True)
    assert movement.angle_deg == pytest.approx(4, abs=1)
    assert [monitor.check(demo.frames(seconds)) for seconds in range(15, 20)][-1] == Findings()
