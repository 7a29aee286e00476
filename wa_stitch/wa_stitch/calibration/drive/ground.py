"""Which scene points lie on the ground, and so how high each camera is."""

from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.rig_estimate import RigEstimate

MIN_DEPRESSION = 0.11
"""The sine of the angle below the horizon. Further away, a road need not be in the vehicle's plane."""
_MIN_PARALLAX_PX = 6.0
_MIN_SUPPORT = 8.0
_HEIGHT_SHARE, _BELOW_SHARE = 0.03, 0.15
_ROLLS = np.linspace(-1, 1, 25)
_MIN_ROLL_RANGE_DEG, _MAX_ROLL_RANGE_DEG = 1.0, 20.0


def with_heights(estimate: RigEstimate, tracks: Tracks) -> RigEstimate | None:
    """Each camera is raised and rolled to stand on its own ground, in mean heights. None if none sees any."""
    motion, (places, _, is_usable) = estimate.driven, _nearest_places(Structure(estimate, tracks))
    heights, rotations = np.full(len(motion.positions), np.nan), list(estimate.rotations)
    for camera, (position, sigma) in enumerate(zip(motion.positions, estimate.pose_sigmas, strict=True)):
        offsets = places[is_usable & (tracks.cameras[tracks.starts] == camera)] - position
        # Only a turn shows how a camera is rolled about the direction of travel.
        rolls_deg = _ROLLS * np.clip(3 * sigma.degrees, _MIN_ROLL_RANGE_DEG, _MAX_ROLL_RANGE_DEG)
        support, height, roll_deg = max(
            (*_lowest_plane(offsets @ from_yaw_pitch_roll(roll_deg=roll).T), roll) for roll in rolls_deg
        )
        if support >= _MIN_SUPPORT:
            heights[camera] = height
            rotations[camera] = from_yaw_pitch_roll(roll_deg=roll_deg) @ rotations[camera]
    if np.isnan(heights).all():
        return None
    positions = motion.positions.copy()
    positions[:, 1] = -np.nan_to_num(heights, nan=float(np.nanmedian(heights)))
    motion = replace(motion, positions=positions)
    return replace(estimate, rotations=rotations, motion=motion.scaled(1 / motion.height))


def on_ground(estimate: RigEstimate, tracks: Tracks, tolerance: float) -> Tracks:
    """With those points marked that lie within this many camera heights of the ground."""
    structure = Structure(estimate, tracks.with_ground(np.full(len(tracks.starts), OFF_GROUND)))
    places, keyframes, is_usable = _nearest_places(structure)
    is_ground = is_usable & (np.abs(places[:, 1]) < tolerance * estimate.driven.height)
    return tracks.with_ground(np.where(is_ground, keyframes, OFF_GROUND))


def _nearest_places(structure: Structure) -> tuple[Array, Array, Array]:
    """Each point in the vehicle's frame when it is seen most steeply, that keyframe, and if it may be ground."""
    tracks, shots = structure.tracks, structure.shots
    downs = shots.rotations[shots.numbers(tracks.keyframes, shots.vehicle), :, 1]
    depressions = np.einsum("ni,ni->n", structure.sight_lines[1], downs)
    steepest = np.lexsort([-depressions, tracks.points])[tracks.starts]
    is_usable = (depressions[steepest] > MIN_DEPRESSION) & (structure.parallax_px > _MIN_PARALLAX_PX)
    keyframes = tracks.keyframes[steepest]
    return structure.in_vehicle(keyframes), keyframes, is_usable & (structure.inverse_depths > 0)


def _lowest_plane(offsets: Array) -> tuple[float, float]:
    """The support and the depth of the level plane that holds many points, and has few beneath it."""
    depths = np.log(offsets[unit(offsets)[:, 1] > MIN_DEPRESSION / 2, 1])
    if not len(depths):
        return 0.0, np.nan
    candidates = np.quantile(depths, np.linspace(0.1, 1, 60))
    beneath = depths - candidates[:, None]
    support = (
        np.exp(-((beneath / _HEIGHT_SHARE) ** 2) / 2).sum(axis=1) - (beneath > _BELOW_SHARE).sum(axis=1) / 2
    )
    return float(support.max()), float(np.exp(candidates[support.argmax()]))
