"""A lens in the YAML form that ROS's camera drivers and calibrator use."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field, model_validator

from wa_rectify.files import FilePath, read_yaml, write_yaml
from wa_rectify.lens import Lens, LensModel
from wa_rectify.offsets import Offsets
from wa_rectify.settings import validated


class _Matrix(BaseModel):
    rows: int
    cols: int
    data: list[float] = Field(max_length=16)

    @classmethod
    def of(cls, rows: list[list[float]]) -> _Matrix:
        return cls(rows=len(rows), cols=len(rows[0]), data=[value for row in rows for value in row])

    @model_validator(mode="after")
    def _is_whole(self) -> _Matrix:
        if len(self.data) < self.rows * self.cols:
            raise ValueError(f"it should hold {self.rows * self.cols} numbers, but has {len(self.data)}")
        return self


class CameraInfo(BaseModel):
    """The part of a `camera_info` file that describes the raw image. Other keys are passed over."""

    image_width: int
    image_height: int
    camera_matrix: _Matrix
    distortion_model: LensModel
    distortion_coefficients: _Matrix
    offsets: Offsets | None = None
    """Our own addition, which ROS passes over."""

    @classmethod
    def of(cls, lens: Lens) -> CameraInfo:
        return cls(
            image_width=lens.width,
            image_height=lens.height,
            camera_matrix=_Matrix.of(lens.camera_matrix.tolist()),
            distortion_model=lens.model,
            distortion_coefficients=_Matrix.of([list(lens.distortion)]),
            offsets=lens.offsets,
        )

    def lens(self) -> Lens:
        fx, _, cx, _, fy, cy, *_ = self.camera_matrix.data
        distortion = tuple(self.distortion_coefficients.data)
        return Lens(
            self.image_width,
            self.image_height,
            self.distortion_model,
            fx,
            fy,
            cx,
            cy,
            distortion,
            self.offsets,
        )

    @model_validator(mode="after")
    def _is_a_lens(self) -> CameraInfo:
        if len(self.camera_matrix.data) != 9:
            raise ValueError("camera_matrix should hold 9 numbers")
        if self.camera_matrix.data[6:8] != [0, 0]:
            raise ValueError("camera_matrix should be written row by row, and end with 0, 0, 1")
        self.lens()
        return self


def load_lens(path: FilePath) -> Lens:
    content = read_yaml(path, "camera_info file", "calibrate again")
    advice = "It should be YAML as ROS's camera_calibration writes it."
    return validated(CameraInfo, content, f"Cannot use the camera_info file {path}", advice).lens()


def save_lens(lens: Lens, path: FilePath, camera_name: str = "camera") -> None:
    identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    content: dict[str, Any] = {
        "camera_name": camera_name,
        **CameraInfo.of(lens).model_dump(mode="json", exclude_none=True),
        "rectification_matrix": _Matrix.of(identity).model_dump(),
        "projection_matrix": _Matrix.of([[*row, 0.0] for row in lens.camera_matrix.tolist()]).model_dump(),
    }
    write_yaml(path, content)
