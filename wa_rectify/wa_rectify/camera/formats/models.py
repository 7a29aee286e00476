"""From a model's name and numbers to a `Lens`. Files and `CameraInfo` messages both come through here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wa_rectify.camera import other_models
from wa_rectify.camera.conversion import converted
from wa_rectify.camera.lens import COEFFICIENTS, Lens
from wa_rectify.camera.other_models import OtherLens, Radial
from wa_rectify.errors import InputError
from wa_rectify.options.base import refuse_unknown

_MEI, _UNIFIED, _EXTENDED, _DOUBLE_SPHERE = "Mei", "unified", "extended unified", "double sphere"
_FOV, _SCARAMUZZA = "field-of-view", "Scaramuzza"
_NAMES = {
    "plumb_bob": "plumb_bob radtan radial_tangential brown_conrady none opencv_standard",
    "rational_polynomial": "rational_polynomial rational radtan8 pinhole_radtan8",
    "equidistant": "equidistant equi fisheye kannala_brandt kb4 opencv_fisheye",
    _MEI: "omni omnidir omnidirectional mei",
    _UNIFIED: "ucm",
    _EXTENDED: "eucm extended_unified",
    _DOUBLE_SPHERE: "ds double_sphere",
    _FOV: "fov",
    _SCARAMUZZA: "ocam scaramuzza",
}
MODELS = {name: model for model, names in _NAMES.items() for name in names.split()}
SHAPE_PARAMETERS = {
    _MEI: ("xi",),
    _UNIFIED: ("alpha",),
    _EXTENDED: ("alpha", "beta"),
    _DOUBLE_SPHERE: ("xi", "alpha"),
}
"""The parameters that a model has beside its camera matrix and distortion, in the order that lists have."""
_RANGES = {"xi": (-1.0, 100.0), "alpha": (0.0, 1.0), "beta": (0.0, 100.0)}
# No tangential coefficient is this large.
_MIN_XI = 0.2


def model_named(name: str) -> str:
    try:
        refuse_unknown([normalised(name)], MODELS)
    except ValueError as error:
        raise InputError(f"Its lens model has the {error}") from None
    return MODELS[normalised(name)]


def normalised(name: object) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower()) if isinstance(name, str) else ""


@dataclass(frozen=True)
class Intrinsics:
    """A lens as its calibration gives it."""

    size: tuple[int, int]
    matrix: Sequence[float]
    """The camera matrix, row by row."""
    model: str
    """One of the values of `MODELS`."""
    coefficients: Sequence[float]
    shape: Mapping[str, float] = field(default_factory=dict)
    """The model's `SHAPE_PARAMETERS`. Without them, they are taken from the coefficients."""

    def lens(self) -> Lens:
        fx, skew, cx, shear, fy, cy, *last_row = self.matrix
        if last_row != [0, 0, 1]:
            raise InputError("Its camera_matrix should be written row by row, and end with 0, 0, 1.")
        pinhole = Lens(*self.size, "plumb_bob", fx, fy, cx, cy)
        if not np.isfinite([skew, shear, *self.coefficients]).all():
            raise InputError("A lens needs finite numbers. Is this camera uncalibrated?")
        if self.model not in COEFFICIENTS:
            return converted(self._other(self.model, *self._radial_and_distortion()))
        if self.model == "equidistant":
            lens = replace(pinhole, model="equidistant", distortion=tuple(self.coefficients))
            skewed = self._other("skewed equidistant", other_models.kannala_brandt(lens.distortion))
            return converted(skewed, lens) if skew or shear else lens
        # OpenCV, and so ROS, tells these two apart by the count alone, whatever the label says.
        model: Any = "rational_polynomial" if len(self.coefficients) > 5 else self.model
        lens = replace(pinhole, model=model, distortion=tuple(self.coefficients[:8]))
        extras = {"skewed": (skew, shear), "thin prism": self.coefficients[8:12]}
        extras["tilted sensor"] = self.coefficients[12:]
        if name := ", ".join(name for name, values in extras.items() if any(values)):
            return converted(self._other(f"{name} pinhole", np.tan, self.coefficients), lens)
        return lens

    def _other(self, name: str, radius: Radial, distortion: Sequence[float] = ()) -> OtherLens:
        if any(distortion[14:]):
            raise InputError(f"It has {len(distortion)} distortion coefficients. OpenCV has at most 14.")
        return OtherLens(name, self.size, np.reshape(self.matrix, (3, 3)), radius, distortion[:14])

    def _radial_and_distortion(self) -> tuple[Radial, Sequence[float]]:
        first, *others = self.coefficients or [0.0]
        if self.model == _SCARAMUZZA:
            if abs(first) != self.matrix[0]:
                raise InputError("For the Scaramuzza model, give OCamCalib's calib_results.txt.")
            return other_models.scaramuzza(self.coefficients, 2 * max(self.size)), ()
        if self.model == _FOV:
            if any(others) or not abs(first) < np.pi:
                raise InputError("The fov model has one coefficient, which is an angle in radians below π.")
            return other_models.field_of_view(first), ()
        shape, distortion = self._shape_and_distortion()
        for name, value in shape.items():
            low, high = _RANGES[name]
            if not low <= value <= high:
                raise InputError(
                    f"Its {name} is {value:g}, but must be from {low:g} to {high:g}. "
                    f"The {self.model} model has {' and then '.join(shape)}."
                )
        radial = {_MEI: other_models.unified, _DOUBLE_SPHERE: other_models.double_sphere}
        function: Any = radial.get(self.model, other_models.extended_unified)
        return function(**shape), distortion

    def _shape_and_distortion(self) -> tuple[dict[str, float], Sequence[float]]:
        """A `CameraInfo` has no field for xi or alpha, so drivers put them among the coefficients."""
        names, numbers = SHAPE_PARAMETERS[self.model], list(self.coefficients)
        if self.shape:
            shape, distortion = dict(self.shape), numbers
        elif self.model == _MEI and len(numbers) == 5 and numbers[-1] > _MIN_XI:
            shape, distortion = {"xi": numbers[-1]}, numbers[:-1]
        elif self.model == _UNIFIED or (self.model == _MEI and len(numbers) not in (1, 5, 6)):
            # With ucm, the number could be xi or alpha. Four of Mei's numbers leave xi out.
            shape, distortion = {}, numbers
        else:
            shape, distortion = dict(zip(names, numbers, strict=False)), numbers[len(names) :]
        if len(shape) < len(names):
            raise InputError(
                f"The {self.model} model needs {' and '.join(names)}. A file can give each as a key. "
                "In a camera_info, omni has xi, k1, k2, p1, p2, double_sphere has xi, alpha, "
                "and eucm has alpha, beta."
            )
        if self.model != _MEI and any(distortion):
            raise InputError(f"The {self.model} model has no distortion coefficients, but some are not zero.")
        return shape, distortion
