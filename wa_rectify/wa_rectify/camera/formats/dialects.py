"""The layouts of Basalt, CamOdoCal and Gyroflow, rewritten with the keys that Kalibr and OpenCV use."""

import math
from typing import Any

from pydantic import BaseModel, Field, RootModel

from wa_rectify.camera.formats.matrix import Matrix
from wa_rectify.camera.formats.models import MODELS, model_named, normalised
from wa_rectify.errors import InputError
from wa_rectify.options.base import refuse_unknown, validated

_WRONG = "It has a wrong value"
_SECTIONS = "intrinsics", "projection_parameters", "distortion_parameters", "mirror_parameters"
_ALIASES = {"gamma1": "fx", "gamma2": "fy", "mu": "fx", "mv": "fy", "u0": "cx", "v0": "cy"}
_PINHOLE, _SHAPE = ("fx", "fy", "cx", "cy"), ("xi", "alpha", "beta")
_BROWN = "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"
# Gyroflow itself passes over the principal point. One further off centre than this did not converge.
_MAX_OFF_CENTRE = 0.05


def in_usual_keys(node: dict[Any, Any]) -> dict[Any, Any]:
    """Any other node is returned as it is."""
    if "fisheye_params" in node:
        return validated(_GyroflowProfile, node, _WRONG).camera()
    if isinstance(cereal := node.get("value0"), dict):
        return in_usual_keys(cereal)
    cameras = node.get("intrinsics")
    if isinstance(cameras, list) and any(isinstance(own, dict) and "camera_type" in own for own in cameras):
        return _from_basalt(node)
    sections = [node[key] for key in _SECTIONS if isinstance(node.get(key), dict)]
    named = {_ALIASES.get(key, key): value for section in sections for key, value in section.items()}
    label = node.get("camera_type") or node.get("model_type")
    is_named = label and named.keys() & {"fx", "fy"} and node.keys().isdisjoint({"camera_matrix", "K"})
    return _from_named_parameters(node, str(label), named) if is_named else node


def _from_basalt(node: dict[Any, Any]) -> dict[str, Any]:
    """It has a list of lenses, a list of sizes and a list of poses."""
    cameras = node["intrinsics"]
    for index, camera in enumerate(cameras):
        if not (isinstance(camera, dict) and camera.get("camera_type") and camera.get("intrinsics")):
            raise InputError(
                f"Its cam{index} needs a camera_type and intrinsics. Fix it, or calibrate again."
            )
    for key in ("resolution", "T_imu_cam"):
        values = node.get(key)
        if isinstance(values, list) and len(values) == len(cameras):
            cameras = [camera | {key: value} for camera, value in zip(cameras, values, strict=True)]
        elif values or key == "resolution":
            raise InputError(f"It has {len(cameras)} intrinsics, so it needs a {key} list of as many.")
    return {f"cam{index}": camera for index, camera in enumerate(cameras)}


def _from_named_parameters(node: dict[Any, Any], label: str, named: dict[Any, Any]) -> dict[Any, Any]:
    name = "plumb_bob" if normalised(label) == "pinhole" else label
    numbers = validated(RootModel[dict[str, float]], named, _WRONG).root
    # CamOdoCal counts the term θ itself as k1.
    fisheye = ("k2", "k3", "k4", "k5") if "k5" in numbers else ("k1", "k2", "k3", "k4")
    brown = _BROWN[: 8 if numbers.keys() & _BROWN[5:] else 5 if "k3" in numbers else 4]
    terms = {"equidistant": fisheye, MODELS["fov"]: ("w",)}.get(model_named(name), brown)
    try:
        refuse_unknown(numbers, [*_PINHOLE, *_SHAPE, *terms, "rpmax"])
    except ValueError as error:
        raise InputError(f"Its {label} lens has a parameter with the {error}") from None
    needed = [*_PINHOLE, *(terms if terms != brown or numbers.keys() & brown else ())]
    if missing := [key for key in needed if key not in numbers]:
        raise InputError(f"Its {label} lens has no {', '.join(missing)}. Fix it, or calibrate again.")
    return {
        **{key: value for key, value in node.items() if key not in _SECTIONS},
        **{key: numbers[key] for key in _SHAPE if key in numbers},
        "camera_matrix": [numbers[key] for key in _PINHOLE],
        "distortion_model": name,
        "distortion_coefficients": [numbers.get(key, 0.0) for key in terms],
    }


class _Dimension(BaseModel):
    w: int = Field(gt=0)
    h: int = Field(gt=0)


class _GyroflowLens(BaseModel):
    camera_matrix: Matrix
    distortion_coeffs: Matrix


class _GyroflowProfile(BaseModel, allow_inf_nan=False):
    calib_dimension: _Dimension
    fisheye_params: _GyroflowLens
    distortion_model: str | None = None
    digital_lens: str | None = None
    is_superview: bool | None = None
    asymmetrical: bool | None = None
    crop: float | None = Field(None, ge=0)
    input_horizontal_stretch: float | None = Field(None, ge=0, le=10)
    input_vertical_stretch: float | None = Field(None, ge=0, le=10)

    def camera(self) -> dict[str, Any]:
        if self.digital_lens or self.is_superview:
            raise InputError(
                f"Its pictures are stretched unevenly in the camera ({self.digital_lens or 'SuperView'}), "
                "which no lens model describes. Film in the Wide or Linear mode, and use that profile."
            )
        model, coefficients = self.distortion_model or "opencv_fisheye", self.fisheye_params.distortion_coeffs
        if model not in ("opencv_fisheye", "opencv_standard"):
            raise InputError(
                f"Gyroflow's {model} model is not supported. Use a profile that its calibrator made, "
                "or leave the file out to have the lens estimated."
            )
        return {**self._geometry(), "distortion_model": model, "distortion_coefficients": coefficients.data}

    def _geometry(self) -> dict[str, Any]:
        matrix, width, height = self.fisheye_params.camera_matrix.data, *dict(self.calib_dimension).values()
        if len(matrix) != 9 or not matrix[0] * matrix[4] > 0:
            return {"camera_matrix": matrix, "image_size": [width, height]}
        fx, _, cx, _, fy, cy, *last_row = matrix
        # Some profiles have two negative focal lengths. That is the same lens, turned by 180°.
        fx, fy = abs(fx), abs(fy)
        if not self.asymmetrical and max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MAX_OFF_CENTRE:
            cx, cy = width / 2, height / 2
        # An anamorphic picture is stretched to square pixels, and then calibrated. Old profiles were not.
        stretch = [max(own or 1, 0.1) for own in (self.input_horizontal_stretch, self.input_vertical_stretch)]
        was_stretched = abs(math.log(fx / fy)) < abs(math.log(fx / fy * stretch[0] / stretch[1]))
        size = [round(width / stretch[0]), round(height / stretch[1])] if was_stretched else [width, height]
        x, y, zoom = size[0] / width, size[1] / height, 1 / (self.crop or 1)
        rows = [zoom * fx * x, 0, cx * x + (x - 1) / 2, 0, zoom * fy * y, cy * y + (y - 1) / 2]
        return {"camera_matrix": [*rows, *last_row], "image_size": size}
