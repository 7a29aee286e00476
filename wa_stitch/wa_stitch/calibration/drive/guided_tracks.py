"""Tracks across time and across cameras, found where an estimate says that each point must appear."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points, frame_margin, unit
from wa_rectify.intrinsics.working_images import spaced_indices
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.adjustment.shots import Shots
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.drive.corner_tracker import strongest_corners
from wa_stitch.calibration.drive.ground import MIN_DEPRESSION
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.drive.patch_alignment import (
    CENTRE,
    NODES,
    RADIUS,
    Pyramid,
    Templates,
    align,
    jacobians,
)
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import RigEstimate

_SCENE_POINTS_PER_CAMERA, _GROUND_POINTS = 250, 1600
_VIEWS = 4
"""How many other views each point is sought in: from its own camera, and as many from the others."""
_GROUND_CELL_PX = 24
_MAX_ERROR_PX = 2.0
# How much two views of a patch may differ. The ground's shape is known, so it may be seen from any side.
_MAX_SCENE_ANGLE, _MAX_DISTANCE_RATIO = np.radians(25), 2.5
_MIN_STRETCH, _MAX_STRETCH = 0.4, 4.0


class Seeds(NamedTuple):
    """Points, each by one view of it."""

    keyframes: Array
    cameras: Array
    pixels: Points
    inverse_depths: Array
    is_ground: Array


class GuidedTracker:
    def __init__(self, keyframes: Keyframes, inputs: Sequence[CameraInput]) -> None:
        self._greys = [[shot.grey for shot in shots] for shots in keyframes.shots]
        square = np.ones((2 * RADIUS + 1,) * 2, np.uint8)
        self._usable = [cv2.erode(np.uint8(~own.images.ignored), square, borderValue=0) > 0 for own in inputs]
        self._corners = [_corners(keyframes, camera, usable) for camera, usable in enumerate(self._usable)]

    def track(self, estimate: RigEstimate, rough: Tracks) -> Tracks:
        """Scene points come from the `rough` tracks. Corners below the horizon are also tried as ground."""
        structure = Structure(estimate, rough)
        shots = structure.shots
        parts = _scene_seeds(structure), self._ground_seeds(estimate)
        seeds = Seeds(*map(np.concatenate, zip(*parts, strict=True)))
        numbers = shots.numbers(seeds.keyframes, seeds.cameras)
        order = np.argsort(numbers, kind="stable")
        seeds, numbers = Seeds(*(field[order] for field in seeds)), numbers[order]
        ids, targets, nodes = self._warps(estimate, shots, seeds)

        def image(number: int) -> Pyramid:
            return Pyramid(self._greys[shots.keyframes[number]][shots.cameras[number]])

        def cut(number: int) -> Templates:
            return Templates.cut(
                image(number), seeds.pixels[numbers == number], seeds.is_ground[numbers == number]
            )

        def find(number: int) -> tuple[Array, Points, Array]:
            own = np.flatnonzero(targets == number)
            rows, pixels, whitening = align(templates.where(ids[own]), image(number), nodes[own])
            return own[rows], pixels, whitening

        if not len(ids):
            return rough.where(np.zeros(len(rough), bool))
        templates = Templates(*map(np.concatenate, zip(*parallel_map(cut, np.unique(numbers)), strict=True)))
        found = parallel_map(find, np.unique(targets))
        rows, pixels, whitening = map(np.concatenate, zip(*found, strict=True))
        seen = np.r_[numbers, targets[rows]]
        return Tracks.of(
            np.r_[np.arange(len(numbers)), ids[rows]],
            shots.keyframes[seen],
            shots.cameras[seen],
            np.vstack([seeds.pixels, pixels]),
            np.vstack([np.tile(np.eye(2), (len(numbers), 1, 1)), whitening]),
        )

    def _ground_seeds(self, estimate: RigEstimate) -> Seeds:
        parts = []
        for camera, lens in enumerate(estimate.lenses):
            pixels, keyframes = self._corners[camera]
            depressions = lens.rays(pixels) @ estimate.rotations[camera][1]
            rows = np.flatnonzero(depressions > MIN_DEPRESSION)
            rows = np.random.default_rng(camera).permutation(rows)[: _GROUND_POINTS // len(estimate.lenses)]
            inverse_depths = depressions[rows] / -estimate.driven.positions[camera, 1]
            parts.append(
                (keyframes[rows], np.full(len(rows), camera), pixels[rows], inverse_depths, rows >= 0)
            )
        return Seeds(*map(np.concatenate, zip(*parts, strict=True)))

    def _warps(self, estimate: RigEstimate, shots: Shots, seeds: Seeds) -> tuple[Array, Array, Array]:
        """For each view to search: the seed, the shot's number, and the nodes of the patch there."""
        patches, origins = _patches(estimate, shots, seeds)
        sights = patches[:, CENTRE, :3] - patches[:, CENTRE, 3:] * origins
        rng, parts = np.random.default_rng(0), []
        for camera, lens in enumerate(estimate.ros_lenses):
            numbers = np.flatnonzero(shots.cameras == camera)
            offsets = patches[:, CENTRE, None, :3] - patches[:, CENTRE, None, 3:] * shots.centres[numbers]
            ratios = np.sqrt(np.einsum("nki,nki->nk", offsets, offsets))
            is_alike = np.einsum("nki,ni->nk", offsets, sights) > np.cos(_MAX_SCENE_ANGLE) * ratios
            is_alike = (is_alike | seeds.is_ground[:, None]) & (
                np.abs(np.log(ratios)) < np.log(_MAX_DISTANCE_RATIO)
            )
            is_alike[seeds.cameras == camera, seeds.keyframes[seeds.cameras == camera]] = False
            ids, keyframes = np.nonzero(is_alike)
            local = np.einsum("nji,nj->ni", shots.rotations[numbers[keyframes]], offsets[ids, keyframes])
            pixels = lens.project(local)
            is_seen = (frame_margin(pixels, *lens.size) > RADIUS) & (lens.reach(local) > 0)
            is_seen[is_seen] = self._usable[camera][tuple(pixels[is_seen].astype(int).T[::-1])]
            ids, targets = ids[is_seen], numbers[keyframes[is_seen]]
            kept = _at_most(ids, 2 * _VIEWS, rng)
            ids, targets = ids[kept], targets[kept]
            local = (
                patches[ids, :, :3] - patches[ids, :, 3:] * shots.centres[targets, None]
            ) @ shots.rotations[targets]
            parts.append((ids, targets, lens.project(local.reshape(-1, 3)).reshape(-1, len(NODES), 2)))
        ids, targets, nodes = map(np.concatenate, zip(*parts, strict=True))
        (a, b), (c, d) = jacobians(nodes).transpose(1, 2, 0)
        mean, spread = np.hypot(a + d, c - b) / 2, np.hypot(a - d, c + b) / 2
        rows = np.flatnonzero((mean - spread > _MIN_STRETCH) & (mean + spread < _MAX_STRETCH))
        rows = rows[
            _at_most(2 * ids[rows] + (shots.cameras[targets] == seeds.cameras[ids])[rows], _VIEWS, rng)
        ]
        return ids[rows], targets[rows], nodes[rows]


def _corners(keyframes: Keyframes, camera: int, usable: Array) -> tuple[Points, Array]:
    """One camera's corners in some of the keyframes, and the keyframe of each."""
    chosen = spaced_indices(len(keyframes.shots), 12)
    halves = (keyframes.shots[index][camera].half for index in chosen)
    found = [strongest_corners(half, usable[::2, ::2], _GROUND_CELL_PX // 2) for half in halves]
    return 2 * np.vstack(found), np.repeat(chosen, list(map(len, found)))


def _scene_seeds(structure: Structure) -> Seeds:
    tracks = structure.tracks
    is_good = structure.worst_errors_px < _MAX_ERROR_PX
    good = np.flatnonzero(is_good & (tracks.ground_keyframes[tracks.starts] == OFF_GROUND))
    points = good[spaced_indices(len(good), _SCENE_POINTS_PER_CAMERA * structure.shots.vehicle)]
    rows = (tracks.starts + tracks.lengths // 2)[points]
    scene, centres = structure.points[points], structure.sight_lines[0][rows]
    inverse_depths = np.maximum(scene[:, 3], 0) / np.linalg.norm(
        scene[:, :3] - scene[:, 3:] * centres, axis=1
    )
    return Seeds(
        tracks.keyframes[rows], tracks.cameras[rows], tracks.pixels[rows].round(), inverse_depths, rows < 0
    )


def _patches(estimate: RigEstimate, shots: Shots, seeds: Seeds) -> tuple[Array, Array]:
    """Each patch's homogeneous nodes, and where it was seen from. Off the ground, it stands upright."""
    numbers, rays = (
        shots.numbers(seeds.keyframes, seeds.cameras),
        np.empty((len(seeds.pixels), len(NODES), 3)),
    )
    for camera, lens in enumerate(estimate.lenses):
        pixels = seeds.pixels[seeds.cameras == camera, None] + NODES
        rays[seeds.cameras == camera] = np.nan_to_num(lens.rays(pixels.reshape(-1, 2)), nan=0.5).reshape(
            -1, len(NODES), 3
        )
    rays = rays @ shots.rotations[numbers].swapaxes(1, 2)
    downs = shots.rotations[shots.numbers(seeds.keyframes, shots.vehicle), :, 1]
    normals = np.where(seeds.is_ground[:, None], downs, unit(rays[:, CENTRE] * [1, 0.3, 1]))
    facing = rays @ normals[..., None]
    inverse_depths = seeds.inverse_depths[:, None, None] * facing / facing[:, CENTRE, None]
    origins = shots.centres[numbers]
    return np.dstack([rays + inverse_depths * origins[:, None], inverse_depths]), origins


def _at_most(groups: Array, count: int, rng: np.random.Generator) -> Array:
    """The rows of up to `count` of each group, at random."""
    order = np.argsort(groups + rng.random(len(groups)))
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]
