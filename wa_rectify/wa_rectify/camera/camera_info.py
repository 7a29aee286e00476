"""A lens as the camera_info YAML of ROS's drivers and calibrator."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, model_validator

from wa_rectify.camera.calibration_file import CalibrationFile
from wa_rectify.camera.formats.matrix import Matrix
from wa_rectify.camera.lens import Lens, LensModel
from wa_rectify.camera.offsets import Offsets
from wa_rectify.io.files.access import FilePath, file_and_name, write_yaml
from wa_rectify.options.base import refuse_misspelt


class CameraInfo(BaseModel):
    """The part of a `camera_info` file that describes the raw image. Other keys are ignored."""

    image_width: int
    image_height: int
    camera_matrix: Matrix
    distortion_model: LensModel
    distortion_coefficients: Matrix
    offsets: Offsets | None = None
    """Not part of ROS's format. ROS ignores it."""

    @classmethod
    def of(cls, lens: Lens) -> CameraInfo:
        return cls(
            image_width=lens.width,
            image_height=lens.height,
            camera_matrix=Matrix.of(lens.camera_matrix.tolist()),
            distortion_model=lens.model,
            distortion_coefficients=Matrix.of([list(lens.distortion)]),
            offsets=lens.offsets,
        )

    def lens(self) -> Lens:
        fx, _, cx, _, fy, cy, *_ = self.camera_matrix.data
        size, distortion = (self.image_width, self.image_height), tuple(self.distortion_coefficients.data)
        return Lens(*size, self.distortion_model, fx, fy, cx, cy, distortion, self.offsets)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            refuse_misspelt(values, cls.model_fields)
        return values

    @model_validator(mode="after")
    def _is_a_lens(self) -> CameraInfo:
        if len(self.camera_matrix.data) != 9:
            raise ValueError("camera_matrix should hold 9 numbers")
        if self.camera_matrix.data[6:] != [0, 0, 1]:
            raise ValueError("camera_matrix should be written row by row, and end with 0, 0, 1")
        self.lens()
        return self


def load_lens(path: FilePath) -> Lens:
    """From any usual calibration file. FILE:NAME chooses one of a file's several cameras.

    A model that ROS does not have is fitted to one that it has. The lens's `conversion` then gives the error.
    """
    file, name = file_and_name(path)
    return CalibrationFile.read(file).lens(name)


def save_lens(lens: Lens, path: FilePath, camera_name: str = "camera") -> None:
    identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    content: dict[str, Any] = {
        "camera_name": camera_name,
        **CameraInfo.of(lens).model_dump(mode="json", exclude_none=True),
        "rectification_matrix": Matrix.of(identity).model_dump(),
        "projection_matrix": Matrix.of([[*row, 0.0] for row in lens.camera_matrix.tolist()]).model_dump(),
    }
    write_yaml(path, content)
