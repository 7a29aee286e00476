"""`sensor_msgs/CameraInfo` to and from lenses."""

from __future__ import annotations

from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from wa_rectify.errors import InputError
from wa_rectify.lens import Lens


def to_lens(info: CameraInfo | None, what: str = "The camera_info") -> Lens | None:
    """The lens of the image that goes with `info`, or None for an uncalibrated camera."""
    if info is None or info.k[0] == 0:
        return None
    fx, _, cx, _, fy, cy, *_ = map(float, info.k)
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    model: Any = info.distortion_model or "plumb_bob"
    try:
        return Lens(width, height, model, fx, fy, cx - roi.x_offset, cy - roi.y_offset, tuple(info.d))
    except InputError as error:
        raise InputError(f"{what} cannot be used. {error}") from None


def to_camera_info(lens: Lens, header: Header) -> CameraInfo:
    return CameraInfo(
        header=header,
        width=lens.width,
        height=lens.height,
        distortion_model=lens.model,
        d=list(lens.distortion),
        k=lens.camera_matrix.ravel().tolist(),
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[value for row in lens.camera_matrix.tolist() for value in (*row, 0.0)],
    )
