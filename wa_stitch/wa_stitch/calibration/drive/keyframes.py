"""Gathers the useful part of a drive, in bounded memory."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.lines import AnyLens
from wa_rectify.intrinsics.working_images import downscale
from wa_rectify.io.frames.yuv import Frame, as_grey
from wa_rectify.io.sources.samples import Moment
from wa_rectify.runtime.threads import executor
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.corner_tracker import Corners, CornerTracker
from wa_stitch.calibration.drive.relative_pose import UNKNOWN, RelativePose, relative_pose
from wa_stitch.calibration.inputs import CameraInput

MAX_KEYFRAMES = 36
ENOUGH_TURN_DEG = 30.0
_MIN_TRAVELLED, _ENOUGH_TRAVELLED = 6, 30
_MIN_INTERVAL_S = 0.29
_MIN_FLOW = 0.012
"""As a share of the frame's longer side."""
# With a smaller share of its corners left, a keyframe is due at once. With fewer still, it needs descriptors.
_FEW_CORNERS, _LOST_CORNERS = 0.45, 0.3
_TRACK_KEYFRAMES = 6
_MIN_PARALLAX = 0.003
_FALSE_PARALLAX = 0.15
"""Through a lens that is 10% off, about this share of a pure rotation looks like parallax."""


@dataclass(frozen=True)
class Shot:
    """One camera's part of a keyframe."""

    stamp_s: float
    grey: Array
    """At the working size."""
    half: Array
    corners: Corners
    """In `half`."""
    moved: RelativePose = UNKNOWN
    """Since the keyframe before."""


@dataclass(frozen=True)
class Progress:
    seconds: float = 0.0
    """Of footage so far."""
    travelled: int = 0
    """In how many of the keyframes that are held the rig did more than rotate."""
    turn_deg: float = 0.0
    """The sum of their turns to either side."""

    @property
    def has_driven(self) -> bool:
        return self.travelled >= _MIN_TRAVELLED

    @property
    def share(self) -> float:
        return (min(self.travelled / _ENOUGH_TRAVELLED, 1) + min(self.turn_deg / ENOUGH_TURN_DEG, 1)) / 2

    @property
    def needs(self) -> str:
        """Empty if it has enough."""
        if self.share == 1:
            return ""
        if not self.has_driven:
            return "Drive forward at walking pace."
        if self.turn_deg < ENOUGH_TURN_DEG:
            return (
                f"Turn by another {10 * math.ceil((ENOUGH_TURN_DEG - self.turn_deg) / 10)}°, to either side."
            )
        return "Drive a little further."


class Keyframes:
    """Keeps the newest, until they hold enough of a turn."""

    def __init__(self, inputs: Sequence[CameraInput], lenses: Sequence[AnyLens]) -> None:
        self._inputs, self._lenses = inputs, lenses
        self._trackers = [CornerTracker(camera.images.ignored[::2, ::2]) for camera in inputs]
        self.shots: list[list[Shot]] = []
        """By keyframe, then by camera."""
        self.progress = Progress()

    def gather(self, footage: Iterable[Moment], goes_on: Callable[[Progress], bool]) -> None:
        cameras, start_s = range(len(self._inputs)), math.inf
        with executor("track", cv2.getNumberOfCPUs()) as pool:
            for moment in footage:
                shots = list(pool.map(self._advance, cameras, *zip(*moment, strict=True)))
                if not self.shots or self._is_due(shots):
                    self.shots = [*self.shots, list(pool.map(self._as_key, cameras, shots))][-MAX_KEYFRAMES:]
                    self.progress = _progress(self.shots[1:])
                start_s = min(start_s, shots[0].stamp_s)
                self.progress = replace(self.progress, seconds=shots[0].stamp_s - start_s)
                if not goes_on(self.progress) or (
                    len(self.shots) == MAX_KEYFRAMES and not self.progress.needs
                ):
                    return

    def tracks(self) -> Tracks:
        columns = [
            (
                shot.corners.ids * len(shots) + camera,
                *np.tile([[keyframe], [camera]], len(shot.corners.ids)),
                2.0 * shot.corners.pixels,
            )
            for keyframe, shots in enumerate(self.shots)
            for camera, shot in enumerate(shots)
        ]
        ids, keyframes, cameras, pixels = map(np.concatenate, zip(*columns, strict=True))
        # A corner drifts, so its track is cut into pieces. Neighbours are cut at different keyframes.
        pieces = (keyframes + ids // len(self._inputs)) // _TRACK_KEYFRAMES
        return Tracks.of(
            ids * MAX_KEYFRAMES + pieces - ids // len(self._inputs) // _TRACK_KEYFRAMES,
            keyframes,
            cameras,
            pixels,
        )

    def _advance(self, camera: int, stamp_s: float, frame: Frame) -> Shot:

        images, free_form = self._inputs[camera].images, self._inputs[camera].free_form
        grey = downscale(as_grey(frame), images.size)
        if free_form:
            [grey] = replace(images, greys=[grey]).undistorted(free_form).greys
        self._trackers[camera].advance(half := cv2.pyrDown(grey))
        return Shot(stamp_s, grey, half, self._trackers[camera].corners)

    def _is_due(self, shots: Sequence[Shot]) -> bool:
        flows, shares = [], []
        for before, now in zip(self.shots[-1], shots, strict=True):
            if now.stamp_s <= before.stamp_s:
                return False
            lengths = np.hypot(*np.subtract(*before.corners.shared_with(now.corners)).T)
            flows.append(np.quantile(lengths, 0.7) / max(now.half.shape) if len(lengths) else 0)
            shares.append(len(lengths) / max(len(before.corners.ids), 1))
        is_late = shots[0].stamp_s - self.shots[-1][0].stamp_s >= _MIN_INTERVAL_S
        return bool(np.median(shares) < _FEW_CORNERS or (is_late and np.median(flows) > _MIN_FLOW))

    def _as_key(self, camera: int, shot: Shot) -> Shot:
        tracker, matched = self._trackers[camera], shot.corners
        if self.shots:
            before = self.shots[-1][camera]
            if len(shot.corners.ids) < _LOST_CORNERS * len(before.corners.ids):
                earlier, matched = tracker.matched(before.half)
                before = self.shots[-1][camera] = replace(before, corners=before.corners.joined(earlier))
            pixels = before.corners.shared_with(shot.corners.joined(matched))
            shot = replace(
                shot, moved=relative_pose(*(self._lenses[camera].rays(2.0 * own) for own in pixels))
            )
        tracker.replenish()
        return replace(shot, corners=tracker.corners.joined(shot.corners).joined(matched))


def _progress(keyframes: Sequence[Sequence[Shot]]) -> Progress:
    if len(keyframes) < 2:
        return Progress()
    rotations = np.array([[shot.moved.rotation for shot in shots] for shots in keyframes])
    parallax = np.median([[shot.moved.parallax for shot in shots] for shots in keyframes], axis=1)
    least = np.maximum(_MIN_PARALLAX, _FALSE_PARALLAX * np.median(np.linalg.norm(rotations, axis=2), axis=1))
    # Pairs of steps are taken together, so that sway cancels.
    angles = np.degrees(np.median(np.linalg.norm(rotations[1:] + rotations[:-1], axis=2), axis=1))
    return Progress(0.0, int((parallax > least).sum()), float(angles[angles > 1].sum() / 2))
