"""Wheel odometry, and the scale that it gives to a drive."""

from __future__ import annotations

import csv
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.bags.topic import bag_and_topic, messages_of_type
from wa_rectify.io.files.access import FilePath, read_text
from wa_rectify.io.frames.messages import stamp_ns
from wa_stitch.calibration.adjustment.motion import Motion

COLUMNS = "seconds", "forward_m", "left_m", "yaw_rad"
_MAX_BYTES = 50 << 20
_OFFSETS_S = np.arange(-20, 21) * 0.05
_MIN_STEPS = 5
# As shares: of the steps' length, and of the turns, which may also drift by so much in a step.
_MAX_STEP_MISFIT, _MAX_TURN_MISFIT, _TURN_DRIFT = 0.15, 0.3, np.radians(0.3)
_LEVER_SIGMA_M, _STEP_SIGMA_M = 0.3, 0.02


@dataclass(frozen=True)
class Odometry:
    rows: Array
    """(N, 4): seconds, metres forward, metres left and yaw, in any fixed frame as in REP 103."""

    @classmethod
    def load(cls, name: FilePath) -> Odometry:
        """A CSV file, or a bag's nav_msgs/Odometry as BAG or BAG:TOPIC."""
        bag = bag_and_topic(str(name))
        rows = list(map(row_of, messages_of_type(*bag, "nav_msgs/msg/Odometry"))) if bag else _read_csv(name)
        if len(rows) < _MIN_STEPS:
            raise InputError(f"{name} has only {len(rows)} poses. Give the odometry of the whole drive.")
        return cls(np.array(rows))

    def metres_per_unit(self, motion: Motion, epoch_s: float = 0.0) -> float:
        """Negative if `motion` faces backwards. `epoch_s` is the stamp of the frames' time 0.

        The odometry's clock may start with the frames, or be their stamps' own, and may be a second out.
        """
        rows = self.rows[np.unique(self.rows[:, 0], return_index=True)[1]]
        rows[:, 3] = np.unwrap(rows[:, 3])
        offsets_s = np.add.outer([0, epoch_s, rows[0, 0]], _OFFSETS_S).ravel()
        misfit, scale = min(_fit(rows, motion, offset_s) for offset_s in offsets_s)
        if math.isinf(misfit):
            raise InputError(
                "The odometry does not cover the drive. Check that it is of the same time, in seconds."
            )
        if misfit > 1:
            raise InputError(
                "The odometry does not match the drive that the cameras saw. Check that it is of the "
                "same drive, that each row is a pose and not a step, and that its yaw is in radians and "
                "grows to the left."
            )
        return scale


def row_of(message: Any) -> list[float]:
    place, q = message.pose.pose.position, message.pose.pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return [stamp_ns(message) / 1e9, place.x, place.y, yaw]


def _fit(rows: Array, motion: Motion, offset_s: float) -> tuple[float, float]:
    """The misfit, which is 1 at its limit, and the scale."""
    times_s = motion.times_s + offset_s
    is_covered = (times_s >= rows[0, 0]) & (times_s <= rows[-1, 0])
    used = is_covered[1:] & is_covered[:-1]
    if used.sum() < max(_MIN_STEPS, len(used) / 2):
        return math.inf, 0.0
    x, y, yaw = (np.interp(times_s, rows[:, 0], column) for column in rows[:, 1:].T)
    headings = (yaw[1:] + yaw[:-1]) / 2
    steps_m, turns = (np.diff(x) * np.cos(headings) + np.diff(y) * np.sin(headings))[used], np.diff(yaw)[used]
    steps, seen_turns = motion.steps[used, 2], -np.diff(motion.poses[:, 0])[used]
    # In a turn, a frame that lies to one side of the odometry's covers more ground, or less.
    design = np.vstack([np.column_stack([steps, seen_turns]), [0, _STEP_SIGMA_M / _LEVER_SIGMA_M]])
    solution = np.linalg.lstsq(design, np.r_[steps_m, 0], rcond=None)[0]
    step_misfit = np.abs(design[:-1] @ solution - steps_m).mean() / (
        _MAX_STEP_MISFIT * np.abs(steps_m).mean() + 1e-9
    )
    turn_misfit = np.abs(turns - seen_turns).mean() / (
        _MAX_TURN_MISFIT * np.abs(seen_turns).mean() + _TURN_DRIFT
    )
    return float(np.hypot(step_misfit, turn_misfit)) if steps_m.any() else 2.0, float(solution[0])


def _read_csv(path: FilePath) -> list[list[float]]:
    """With commas, or as spreadsheets save it: with tabs, or with semicolons and decimal commas."""
    text = read_text(path, "odometry file", "export it again", _MAX_BYTES)
    lines = [
        (number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip(",; \t")
    ]
    # NumPy writes the header as a comment.
    lines = [(number, line.lstrip("# ")) for number, line in lines if line[:2] != "# " or "yaw_rad" in line]
    delimiter = next((mark for mark in ";\t" if lines and mark in lines[0][1]), ",")
    try:
        table = list(csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}. Check that it is the odometry.") from None
    header = [cell.strip().lower() for cell in table[0]] if table else []
    if any(header.count(name) != 1 for name in COLUMNS):
        raise InputError(f"The first line of {path} must name each of the columns {','.join(COLUMNS)} once.")
    rows, places = [], list(map(header.index, COLUMNS))
    for (number, line), cells in zip(lines[1:], table[1:], strict=False):
        try:
            rows.append([float(cells[place].replace(",", ".")) for place in places])
            if not all(map(math.isfinite, rows[-1])) or any(cells[len(header) :]):
                raise ValueError
        except (ValueError, IndexError):
            raise InputError(
                f"Line {number} of {path} is not a number for each column: {line[:60]!r}. Correct it."
            ) from None
    return rows
