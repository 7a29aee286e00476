"""The errors of a calibration of the demo's cameras, against the ground truth."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array, Points, grid_points
from wa_rectify.camera.lens import Lens
from wa_stitch import Rig
from wa_stitch.demo.cameras import DemoRig
from wa_stitch.demo.vehicle import DemoVehicle


@dataclass(frozen=True)
class Score:
    seam_px: float
    """The median gap in the panorama between two cameras' pictures of one point. It includes parallax."""
    direction_deg: float
    """The median angular error of the pixels' rays, after the best rotation of the whole rig."""
    fov_deg: float
    """The largest error in a camera's horizontal field of view."""
    tilt_deg: float
    """The angle between the estimated and the true direction of gravity."""


def score(rig: Rig, demo: DemoRig) -> Score:
    grids = [_grid(camera.lens) for camera in demo.cameras]
    estimated = np.vstack([rig.rays(i, points) for i, points in enumerate(grids)])
    true = np.vstack([demo.world_rays(i, points) for i, points in enumerate(grids)])
    valid = np.isfinite(estimated + true).all(axis=1)
    world_from_rig = Rotation.align_vectors(true[valid], estimated[valid])[0]
    gaps = np.concatenate([_gaps_px(rig, demo, a, b) for a, b in pairwise(range(len(grids)))])
    lenses = [(ours.lens, real.lens) for ours, real in zip(rig.cameras, demo.cameras, strict=True)]
    down = np.array([[0.0, 1.0, 0.0]])
    return Score(
        seam_px=float(np.nanmedian(gaps)),
        direction_deg=float(np.median(_angles_deg(world_from_rig.apply(estimated[valid]), true[valid]))),
        fov_deg=max(abs(ours.fov_deg[0] - real.fov_deg[0]) for ours, real in lenses),
        tilt_deg=float(_angles_deg(world_from_rig.apply(down), down)[0]),
    )


def _gaps_px(rig: Rig, demo: DemoRig, first: int, second: int) -> Array:
    points, other = _grid(demo.cameras[first].lens), demo.cameras[second]
    same = other.lens.pixels((demo.world_points(first, points) - other.position_m) @ other.world_from_camera)
    return np.linalg.norm(rig.to_panorama(first, points) - rig.to_panorama(second, same), axis=1)


def _grid(lens: Lens) -> Points:
    return grid_points(np.linspace(0, lens.width - 1, 64), np.linspace(0, lens.height - 1, 48))


def _angles_deg(a: Array, b: Array) -> Array:
    return np.degrees(2 * np.arcsin(np.linalg.norm(a - b, axis=1) / 2))


def ground_errors_m(rig: Rig, demo: DemoVehicle) -> Array:
    """How far off `to_ground` is within 4 m of each camera, from an origin amid the cameras."""
    shift = np.mean([own.position_m for own in demo.cameras], 0) - np.mean(
        [own.position_m for own in rig.cameras], 0
    )
    errors = []
    for index, camera in enumerate(demo.cameras):
        pixels = grid_points(*(np.linspace(0.02, 0.98, 25) * side for side in camera.lens.size))
        points = demo.world_points(index, pixels)
        is_near = (np.abs(points[:, 1]) < 0.01) & (np.linalg.norm(points - camera.position_m, axis=1) < 4)
        true = (points - shift)[is_near][:, [2, 0]] * [1, -1]
        errors.append(np.linalg.norm(rig.to_ground(index, pixels[is_near]) - true, axis=1))
    return np.nan_to_num(np.concatenate(errors), nan=np.inf)
