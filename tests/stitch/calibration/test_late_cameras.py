"""A rig that turns while one camera is late."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from support.known import WIDE
from support.surroundings import pair_of, relative_error_deg, street_sphere, view_of
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.samples import Clip
from wa_stitch import Hints, calibrate
from wa_stitch.calibration.calibrator import Calibrator
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.rig_motion import FrameTimes
from wa_stitch.options.stitching import CalibrationOptions

YAW_DEG, RATE_HZ = 70, 15


def filmed(heading_deg, times_s, late_s):
    return [
        [view_of(street_sphere(), WIDE, pair_of(YAW_DEG, heading_deg(t - lag_s))[index]) for t in times_s]
        for index, lag_s in enumerate([0, late_s])
    ]


def uneven(seconds):
    """Always to the right, at 15° to 45° a second."""
    return 30 * seconds - 45 + 5 * np.sin(3 * seconds)


@pytest.mark.parametrize("late_s", [0.1, -0.025, 0])
def test_the_delay_is_measured_and_kept_out_of_the_rig(tmp_path, late_s):
    paths = [tmp_path / name for name in ("left.mp4", "right.mp4")]
    for path, frames in zip(paths, filmed(uneven, np.arange(45) / RATE_HZ, late_s), strict=True):
        write_video(path, frames, Fraction(RATE_HZ))
    calibrator = Calibrator(CalibrationOptions(), lambda names: Hints())
    result = calibrator(Recordings(list(map(str, paths))).samples())
    assert relative_error_deg(result.rig, pair_of(YAW_DEG)) < 0.5
    assert list(result.time_offsets_s) == (pytest.approx([0, -late_s], abs=0.004) if late_s else [])
    assert not result.rig.warnings


@pytest.mark.parametrize("focal_error", [-0.08, 0.08])
def test_a_pan_through_a_wrong_lens_is_no_drive(focal_error):
    times_s = np.arange(30) / 10
    frames = filmed(uneven, times_s, 0)
    inputs = read_inputs([own[0] for own in frames], None, [WIDE] * 2, None, Hints(), CalibrationOptions())
    wrong = replace(WIDE, fx=WIDE.fx * (1 + focal_error), fy=WIDE.fy * (1 + focal_error))
    keyframes = Keyframes(inputs, [wrong] * 2)
    keyframes.gather(zip(*(zip(times_s, own, strict=True) for own in frames), strict=True), lambda _: True)
    assert keyframes.progress.travelled <= 1 and keyframes.progress.turn_deg > 55


def test_unrelated_clocks_are_not_taken_for_a_delay():
    times_s = np.arange(30) / RATE_HZ
    frames, clocks = filmed(uneven, times_s, 0), [times_s, times_s + 37]
    clips = [Clip(zip(*own, strict=True)) for own in zip(clocks, frames, strict=True)]
    rig = calibrate(frames, frame_times=FrameTimes(lambda: clips, clocks))
    assert relative_error_deg(rig, pair_of(YAW_DEG)) < 0.5


def test_a_steady_turn_hides_the_delay_and_that_is_reported():
    rig = calibrate(filmed(lambda seconds: 30 * seconds - 24, 0.4 * np.arange(5), 0.1))
    assert relative_error_deg(rig, pair_of(YAW_DEG)) == pytest.approx(3, abs=0.5)
    assert "turned steadily" in rig.warnings[0] and "3.0° off" in rig.warnings[0]
