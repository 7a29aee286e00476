"""How two calibrations of the same cameras differ."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wa_rectify.camera.rotations import angle_between
from wa_rectify.errors import InputError
from wa_stitch.rig.rig import Rig


class CameraChange(NamedTuple):
    name: str
    turn_deg: float
    """Against the other cameras. With two, each gets half."""
    shift_m: float
    fov_deg: tuple[float, float]
    """The horizontal field of view in each rig."""


def compare(first: Rig, second: Rig) -> list[CameraChange]:
    """A turn or a shift of the whole rig is left out, since each calibration chooses its own frame."""
    by_name = {camera.name: camera for camera in second.cameras}
    if by_name.keys() != {camera.name for camera in first.cameras}:
        raise InputError("These rigs are for different cameras, so they cannot be compared.")
    pairs = [(camera, by_name[camera.name]) for camera in first.cameras]
    turns = np.array([a.rig_from_camera @ b.rig_from_camera.T for a, b in pairs])
    common = Rotation.from_matrix(turns).mean().as_matrix()
    shifts = np.array([np.array(a.position_m) - common @ b.position_m for a, b in pairs])
    return [
        CameraChange(
            a.name,
            math.degrees(angle_between(turn, common)),
            float(np.linalg.norm(shift)),
            (a.lens.fov_deg[0], b.lens.fov_deg[0]),
        )
        for (a, b), turn, shift in zip(pairs, turns, shifts - shifts.mean(axis=0), strict=True)
    ]
