"""The rig file: YAML that a person can read, edit and keep in git."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, PositiveFloat, model_validator
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array, check_size
from wa_rectify.camera_info import CameraInfo
from wa_rectify.errors import InputError
from wa_rectify.files import FilePath, read_yaml, write_yaml
from wa_rectify.settings import Settings, validated
from wa_stitch.camera import MAX_CAMERAS, Camera
from wa_stitch.canvas import Canvas
from wa_stitch.view import ProjectionName

FORMAT_VERSION = 1
_HEADER = """\
# A wa_stitch rig. Its frame is x right, y down and z forward. Each camera and the panorama is turned
# right by yaw, then up by pitch, then clockwise by roll. Each lens is a ROS camera_info.
"""
_Gain = Annotated[float, Field(gt=0, lt=16)]


class _Orientation(Settings):
    yaw: float
    pitch: float
    roll: float

    @classmethod
    def of(cls, rig_from_frame: Array) -> _Orientation:
        # Yaw comes from the axis, and roll from what is left, so that looking straight down loses nothing.
        x, y, z = rig_from_frame[:, 2]
        yaw, pitch = np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))
        rest = Rotation.from_euler("YX", [yaw, pitch]).as_matrix().T @ rig_from_frame
        yaw, pitch, roll = (np.degrees([yaw, pitch, np.arctan2(rest[1, 0], rest[0, 0])]) + 0.0).tolist()
        return cls(yaw=yaw, pitch=pitch, roll=roll)

    def matrix(self) -> Array:
        return Rotation.from_euler("YXZ", [self.yaw, self.pitch, self.roll], degrees=True).as_matrix()


class _Camera(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    orientation_deg: _Orientation
    gain_bgr: tuple[_Gain, _Gain, _Gain]
    lens: CameraInfo


class _Panorama(Settings):
    projection: ProjectionName
    width: int
    height: int
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    orientation_deg: _Orientation

    @model_validator(mode="after")
    def _is_drawable(self) -> _Panorama:
        check_size(self.width, self.height, "it")
        return self


class _RigFile(Settings):
    format_version: int = Field(ge=1)
    cameras: list[_Camera] = Field(min_length=2, max_length=MAX_CAMERAS)
    # Last, so that a file cut short anywhere misses a required key or a closing brace.
    error_px: float = Field(ge=0)
    panorama: _Panorama

    @model_validator(mode="after")
    def _has_distinct_names(self) -> _RigFile:
        if len({camera.name for camera in self.cameras}) < len(self.cameras):
            raise ValueError("two cameras have the same name")
        return self


def write(path: FilePath, cameras: Sequence[Camera], canvas: Canvas, error_px: float) -> None:
    entries = [
        {
            "name": camera.name,
            "orientation_deg": _Orientation.of(camera.rig_from_camera),
            "gain_bgr": camera.gain,
            "lens": CameraInfo.of(camera.lens),
        }
        for camera in cameras
    ]
    panorama = {name: value for name, value in vars(canvas).items() if name != "rig_from_view"}
    panorama["orientation_deg"] = _Orientation.of(canvas.rig_from_view)
    content = {
        "format_version": FORMAT_VERSION,
        "cameras": entries,
        "error_px": error_px,
        "panorama": panorama,
    }
    write_yaml(path, validated(_RigFile, content, "Cannot save this rig").model_dump(mode="json"), _HEADER)


def read(path: FilePath) -> tuple[tuple[Camera, ...], Canvas, float]:
    content = read_yaml(path, "rig file")
    version = content.get("format_version")
    if version is None:
        raise InputError(
            f"{path} is not a rig file: it has no format_version. Check the path, or calibrate again."
        )
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The rig file {path} has format {version}, and this wa_stitch reads up to {FORMAT_VERSION}. "
            "Upgrade wa_stitch, or calibrate again."
        )
    rig = validated(_RigFile, content, f"The rig file {path} is damaged", "Fix it, or calibrate again.")
    cameras = tuple(
        Camera(camera.name, camera.lens.lens(), camera.orientation_deg.matrix(), camera.gain_bgr)
        for camera in rig.cameras
    )
    layout = rig.panorama.model_dump(exclude={"orientation_deg"})
    return cameras, Canvas(**layout, rig_from_view=rig.panorama.orientation_deg.matrix()), rig.error_px
