"""Calibrating a rig that turns while its cameras are out of step."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import CalibrationError
from wa_rectify.intrinsics.working_images import OneOrMoreImages, as_list, spaced_indices
from wa_rectify.io.sources.samples import MOMENTS, Clip, clock_skews_s
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_motion import UNKNOWN_DELAY_S, FrameTimes, RigMotion, measure_motion
from wa_stitch.calibration.solve import Solved

# A turn between two cameras' frames is corrected beyond this angle. An unknown one is reported beyond that.
_NEGLIGIBLE_TURN, _UNCERTAIN_TURN = np.radians([0.15, 0.5])
_MAX_INSTANTS = 3
# Frames with no times are taken to be this far apart, so an unknown delay is a quarter of a step.
_LIST_STEP_S = 4 * UNKNOWN_DELAY_S


def in_list_order(cameras: Sequence[OneOrMoreImages], rate_hz: float | None = None) -> FrameTimes:
    """For frames whose times are unknown: evenly spaced, and the same in every camera."""
    lists = list(map(as_list, cameras))
    times_s = [(1 / rate_hz if rate_hz else _LIST_STEP_S) * np.arange(len(frames)) for frames in lists]
    return FrameTimes(lambda: list(map(Clip, map(zip, times_s, lists))), [own.tolist() for own in times_s])


def solve_in_step(
    inputs: Sequence[CameraInput], frame_times: FrameTimes, solve: Callable[[Sequence[CameraInput]], Solved]
) -> Solved:
    """Each instant of a late camera implies another rotation. So use the slowest alone, and undo its turn."""
    is_moving = len(inputs[0].images.greys) > 1
    is_free = not any(camera.is_fixed for camera in inputs)
    if not (is_moving and is_free and len(set(map(len, frame_times.times_s))) == 1):
        return solve(inputs)
    times_s = np.array(frame_times.times_s, float).T[spaced_indices(len(frame_times.times_s[0]), MOMENTS)]
    skews_s = clock_skews_s(times_s)
    times_s -= skews_s
    used = spaced_indices(len(times_s), len(inputs[0].images.greys))
    try:
        solved = solve(inputs)
    except CalibrationError:
        used, solved = _solve_one_instant(inputs, [len(times_s) // 2], solve)
    clips = frame_times.clips()
    if (motion := measure_motion(solved.cameras, clips, skews_s)) is None:
        return solved
    speeds = motion.speeds(times_s[:, 0])
    if (speeds[:, None] * np.abs(motion.lags_s(times_s)))[used].max() > _NEGLIGIBLE_TURN:
        if used != [int(speeds.argmin())]:
            used, solved = _solve_one_instant(inputs, np.argsort(speeds)[:_MAX_INSTANTS].tolist(), solve)
            motion = measure_motion(solved.cameras, clips, skews_s) or motion
        solved = replace(solved, cameras=motion.in_step(solved.cameras, times_s[used[0]]))
    warnings = [*solved.warnings, *_warnings(motion, speeds[used])]
    return replace(
        solved, warnings=warnings, delays_s=motion.delays_s.tolist() if motion.delays_s.any() else []
    )


def _solve_one_instant(
    inputs: Sequence[CameraInput], instants: Sequence[int], solve: Callable[[Sequence[CameraInput]], Solved]
) -> tuple[list[int], Solved]:
    """The first of `instants` that is not refused."""
    for instant in instants[:-1]:
        with suppress(CalibrationError):
            return [instant], solve([camera.at_instant(instant) for camera in inputs])
    return [instants[-1]], solve([camera.at_instant(instants[-1]) for camera in inputs])


def _warnings(motion: RigMotion, speeds: Array) -> list[str]:
    turn = float(np.median(speeds) * motion.sigmas_s.max())
    if turn < _UNCERTAIN_TURN:
        return []
    return [
        "The rig turned steadily, so a late camera cannot be told from one that is turned further. Unless "
        f"the cameras are synchronised, the angle between them may be {np.degrees(turn):.1f}° off. "
        "Calibrate while the rig stands still, or while its speed changes."
    ]
