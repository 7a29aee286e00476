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
_LANE_HEIGHTS, _ROAD_HEIGHTS = 2.0, 3.0
_ROLLS = np.linspace(-2.5, 2.5, 25)
"""In standard deviations."""
_GUESS_SIGMA_DEG = 8.0


def with_heights(estimate: RigEstimate, tracks: Tracks) -> RigEstimate | None:
    """Each camera is raised and rolled to stand on its own ground, in mean heights. None if none sees any."""
    motion, (places, _, is_usable) = estimate.driven, _nearest_places(Structure(estimate, tracks))
    positions, rotations = motion.positions.copy(), np.array(estimate.rotations)
    cameras, is_found = np.arange(len(positions)), np.zeros(len(positions), bool)
    is_usable &= ~tracks.is_shared
    # Cameras that share points already agree on their heights and rolls.
    for group in [cameras] if tracks.is_shared.any() else cameras[:, None]:
        middle = positions[group].mean(axis=0)
        offsets = places[is_usable & np.isin(tracks.cameras[tracks.starts], group)] - middle
        # Only a turn shows how a camera is rolled about the direction of travel.
        sigma_deg = min(estimate.pose_sigmas[group[0]].degrees, _GUESS_SIGMA_DEG / np.sqrt(len(group)))
        rolls_deg = _ROLLS * sigma_deg
        planes = np.array([_lowest_plane(offsets @ from_yaw_pitch_roll(roll_deg=own).T) for own in rolls_deg])
        best = np.argmax(planes[:, 0] * np.exp(-(_ROLLS**2) / 8))
        (support, height), roll_deg = planes[best], rolls_deg[best]
        if support >= _MIN_SUPPORT:
            roll, is_found[group] = from_yaw_pitch_roll(roll_deg=roll_deg), True
            rotations[group] = roll @ rotations[group]
            positions[group] = (positions[group] - middle) @ roll.T + [middle[0], -height, middle[2]]
    if not is_found.any():
        return None
    positions[~is_found, 1] = np.median(positions[is_found, 1])
    motion = replace(motion, positions=positions)
    return replace(estimate, rotations=list(rotations), motion=motion.scaled(1 / motion.height))


def on_ground(estimate: RigEstimate, tracks: Tracks, tolerance: float) -> Tracks:
    """With those points marked that lie within this many camera heights of the ground."""
    structure = Structure(estimate, tracks.without_ground())
    places, keyframes, is_usable = _nearest_places(structure)
    is_ground = is_usable & (np.abs(places[:, 1]) < tolerance * estimate.driven.height)
    # A road is cambered, so only the vehicle's own lane is sure to be in the plane of its wheels.
    weights = 1 / (1 + (places[:, 0] / (_LANE_HEIGHTS * estimate.driven.height)) ** 2)
    return tracks.with_ground(np.where(is_ground, keyframes, OFF_GROUND), weights)


def _nearest_places(structure: Structure) -> tuple[Array, Array, Array]:
    """Each point in the vehicle's frame at its steepest view, that keyframe, and if it may be ground."""
    tracks, shots = structure.tracks, structure.shots
    downs = shots.rotations[shots.numbers(tracks.keyframes, shots.vehicle), :, 1]
    depressions = np.einsum("ni,ni->n", structure.sight_lines[1], downs)
    steepest = np.lexsort([-depressions, tracks.points])[tracks.starts]
    is_usable = (depressions[steepest] > MIN_DEPRESSION) & (structure.parallax_px > _MIN_PARALLAX_PX)
    keyframes = tracks.keyframes[steepest]
    return structure.in_vehicle(keyframes), keyframes, is_usable & (structure.inverse_depths > 0)


def _lowest_plane(offsets: Array) -> tuple[float, float]:
    """The support and the depth of the level plane that holds many points, and has few beneath it."""
    offsets = offsets[unit(offsets)[:, 1] > MIN_DEPRESSION / 2]
    # Beside the road there may be a pavement or a ditch.
    depths, weights = np.log(offsets[:, 1]), 1 / (1 + (offsets[:, 0] / offsets[:, 1] / _ROAD_HEIGHTS) ** 4)
    if not len(depths):
        return 0.0, np.nan
    candidates = np.quantile(depths, np.linspace(0.1, 1, 60))
    beneath = depths - candidates[:, None]
    support = (np.exp(-((beneath / _HEIGHT_SHARE) ** 2) / 2) - (beneath > _BELOW_SHARE) / 2) @ weights
    return float(support.max()), float(np.exp(candidates[support.argmax()]))
