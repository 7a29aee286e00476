"""The cameras' poses in a calibration by Kalibr or Basalt."""

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array
from wa_rectify.camera.formats.matrix import Matrix
from wa_rectify.errors import InputError
from wa_rectify.options.base import validated

POSE_KEYS = "T_imu_cam", "T_cam_imu", "T_cn_cnm1"
# Enough for a rotation that was typed with two decimals.
_ROUNDING = 0.02
_MAX_DISTANCE_M = 100


class _BasaltPose(BaseModel, allow_inf_nan=False):
    px: float
    py: float
    pz: float
    qx: float
    qy: float
    qz: float
    qw: float


def camera_poses(cameras: Mapping[str, Mapping[str, Any]]) -> dict[str, Array]:
    """For each camera, the 4×4 transform from its optical frame to a shared one. Empty if none has a pose."""
    names = in_chain_order(cameras)
    if not any(key in camera for camera in cameras.values() for key in POSE_KEYS):
        return {}

    def pose(name: str, key: str) -> Array:
        return _transform(cameras[name][key], f"The {key} of {name or 'its camera'}")

    if all("T_imu_cam" in camera or "T_cam_imu" in camera for camera in cameras.values()):
        return {
            name: pose(name, "T_imu_cam")
            if "T_imu_cam" in cameras[name]
            else np.linalg.inv(pose(name, "T_cam_imu"))
            for name in names
        }
    if missing := [name for name in names[1:] if "T_cn_cnm1" not in cameras[name]]:
        raise InputError(
            f"It has no pose for {', '.join(missing)}. Give each camera after the first a T_cn_cnm1, "
            "or every camera a T_cam_imu."
        )
    if (numbers := [_number(name) for name in names])[-1] >= 0 and np.ptp(numbers) != len(names) - 1:
        raise InputError(
            "Each T_cn_cnm1 starts from the camera before, and one is missing among "
            f"{', '.join(names)}. Put it back."
        )
    steps = [np.linalg.inv(pose(name, "T_cn_cnm1")) for name in names[1:]]
    return dict(zip(names, accumulate(steps, np.matmul, initial=np.eye(4)), strict=True))


def in_chain_order(cameras: Mapping[str, object]) -> list[str]:
    """Kalibr's cam0, cam1 and so on go by their numbers, since a writer may sort cam10 before cam2."""
    return sorted(cameras, key=_number) if min(map(_number, cameras)) >= 0 else list(cameras)


def _number(name: str) -> int:
    found = re.search(r"(?:^|/)cam(\d{1,3})$", name)
    return int(found[1]) if found else -1


def _transform(value: object, what: str) -> Array:
    if isinstance(value, dict) and not value.keys() & {"rows", "data"}:
        *position, x, y, z, w = dict(validated(_BasaltPose, value, f"{what} is wrong")).values()
        if abs(np.linalg.norm([x, y, z, w]) - 1) > _ROUNDING:
            raise InputError(f"{what} is no rotation: the squares of qx, qy, qz and qw must add up to 1.")
        rotation = Rotation.from_quat([x, y, z, w])
    else:
        numbers = validated(Matrix, value, f"{what} is wrong").data
        if len(numbers) not in (12, 16) or numbers[12:] not in ([], [0, 0, 0, 1]):
            raise InputError(f"{what} should be four rows of four numbers, and end with 0, 0, 0, 1.")
        rows = np.reshape(numbers[:12], (3, 4))
        matrix, position = rows[:, :3], rows[:, 3].tolist()
        if not np.allclose(matrix @ matrix.T, np.eye(3), 0, _ROUNDING) or np.linalg.det(matrix) < 0:
            raise InputError(f"{what} is no rotation. Check its numbers and their signs.")
        rotation = Rotation.from_matrix(matrix)
    if not np.linalg.norm(position) <= _MAX_DISTANCE_M:
        raise InputError(f"{what} is over {_MAX_DISTANCE_M} m long. Give it in metres.")
    return np.vstack([np.column_stack([rotation.as_matrix(), position]), [0, 0, 0, 1]])
