"""A rig that Kalibr or Basalt calibrated: which camera is which, and their poses in the rig's frame."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.calibration_file import CalibrationFile
from wa_rectify.camera.formats.poses import POSE_KEYS
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import FilePath, read_text
from wa_stitch.rig.camera import MAX_CAMERAS, Camera
from wa_stitch.rig.mounting import axes_of, middle_of_fan, mount_down

_POSE_KEY = re.compile(rf"""(?im)^[^#\n]*?\b({"|".join(POSE_KEYS)})["']?\s*:""")
# The length of the mean of the cameras' y axes, in a ring that is tilted 75° down.
_MIN_AGREEMENT = 0.25


def is_imported(path: FilePath) -> bool:
    """Whether the file is Kalibr's or Basalt's. It is not parsed, so that a damaged one counts too."""
    try:
        text = read_text(path, "file", "") if Path(path).is_file() else ""
    except (InputError, OSError):
        return False
    return "format_version" not in text and bool(_POSE_KEY.search(text))


def refuse_to_replace(path: FilePath) -> None:
    if is_imported(path):
        raise InputError(
            f"{path} is a calibration by Kalibr or Basalt, and is never written to. "
            "Give it as the hints, and calibrate into a rig file of another name."
        )


def names_in_file(file: CalibrationFile, names: Sequence[str]) -> list[str]:
    """The file's camera for each of `names`: by its topic, or by its name, or else by their order."""
    topics = {own: str(fields.get("rostopic", "")) for own, fields in file.cameras.items()}
    for labels in (topics, {own: own for own in file.cameras}):
        found = [[own for own, label in labels.items() if _words(name) in _words(label)] for name in names]
        if all(len(own) == 1 for own in found) and len({own[0] for own in found}) == len(names):
            return [own[0] for own in found]
    if len(file.cameras) == len(names):
        return list(file.cameras)
    if len(file.cameras) == 1:
        raise InputError(
            f"There are {len(names)} cameras, but {file.path} holds one. "
            "Give camera_info once for each camera, in order, with auto for a camera that has no file."
        )
    raise InputError(
        f"{file.path} holds the cameras {', '.join(file.cameras)}, which do not match {', '.join(names)}. "
        "Give an input for each, in that order, or name each input after its camera or its rostopic."
    )


def rig_from_cameras(file: CalibrationFile, chosen: Sequence[str]) -> list[Array]:
    """4×4 poses with the origin amid the cameras, or none. Most cameras are taken to be about upright.

    The file's own frame is a camera's or an IMU's, which may be mounted any way round.
    """
    if not (by_name := file.poses()):
        return []
    poses = np.array([by_name[name] for name in chosen])
    rotations = poses[:, :3, :3]
    mean_down = rotations[:, :, 1].mean(axis=0)
    is_upright = np.linalg.norm(mean_down) > _MIN_AGREEMENT
    down = mount_down(rotations, mean_down if is_upright else rotations[0, :, 1])
    file_from_rig = np.eye(4)
    file_from_rig[:3, :3] = axes_of(down, middle_of_fan(down, rotations))
    file_from_rig[:3, 3] = poses[:, :3, 3].mean(axis=0)
    return list(np.linalg.inv(file_from_rig) @ poses)


def imported_cameras(path: FilePath, names: Sequence[str] | None) -> tuple[Camera, ...]:
    """With `names`, the cameras that match them, under those names."""
    file = CalibrationFile.read(path)
    chosen = names_in_file(file, names) if names else list(file.cameras)
    if not 2 <= len(chosen) <= MAX_CAMERAS:
        raise InputError(f"A rig has 2 to {MAX_CAMERAS} cameras, and {path} holds {len(chosen)}.")
    if not (poses := rig_from_cameras(file, chosen)):
        raise InputError(f"{path} gives its cameras no poses. Give it as the hints, and calibrate.")
    return tuple(
        Camera(name, file.lens(own), pose[:3, :3], position_m=tuple(pose[:3, 3].tolist()))
        for name, own, pose in zip(names or chosen, chosen, poses, strict=True)
    )


def _words(text: str) -> str:
    """So that `left` is found in /stereo/left/image_raw, and `cam1` is not found in cam10."""
    return "_{}_".format(re.sub(r"[\W_]+", "_", text.lower()).strip("_"))
