"""One camera's fields in a calibration file, and the lens that they describe."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, field_validator

from wa_rectify.camera.formats.matrix import Matrix
from wa_rectify.camera.formats.models import MODELS, SHAPE_PARAMETERS, Intrinsics, model_named, normalised
from wa_rectify.camera.formats.syntax import Syntax
from wa_rectify.camera.lens import COEFFICIENTS, Lens
from wa_rectify.camera.offsets import Offsets
from wa_rectify.errors import InputError
from wa_rectify.options.base import DECIMAL_COMMA, pair, validated

_WRONG = "It has a wrong value"


class _Size(BaseModel):
    image_width: int
    image_height: int


class _Shape(BaseModel, allow_inf_nan=False):
    xi: float | None = None
    alpha: float | None = None
    beta: float | None = None

    @field_validator("xi", mode="before")
    @classmethod
    def _from_matrix(cls, value: Any) -> Any:
        """cv2.omnidir gives xi as a matrix of one number."""
        value = value.get("data") if isinstance(value, dict) else value
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        return value


class CameraFields(BaseModel):
    camera_matrix: Matrix | None = None
    distortion_coefficients: Matrix | None = None
    distortion_model: str | None = None
    camera_model: Any = None
    """Kalibr's projection. In other files it may be anything, such as the name of a product."""
    fisheye_model: bool | None = None
    image_width: int | None = None
    image_height: int | None = None
    image_size: Any = None
    offsets: Offsets | None = None
    xi: Any = None
    alpha: Any = None
    """Read only for a model that has it. In other files it may be a skew, or the zoom of a rectification."""
    beta: Any = None

    @field_validator("distortion_coefficients")
    @classmethod
    def _has_decimals(cls, matrix: Matrix | None) -> Matrix | None:
        for first, second in pairwise(matrix.data if matrix else ()):
            if first.is_integer() and second.is_integer() and second > 0:
                raise ValueError(f"{first:g},{second:g} are whole numbers ({DECIMAL_COMMA})")
        return matrix

    def lens(self, syntax: Syntax) -> Lens:
        size = validated(_Size, dict(zip(_Size.model_fields, self._size(syntax), strict=True)), _WRONG)
        named = self._named_model()
        (matrix, shape), coefficients = self._matrix_and_shape(named), self._coefficients(named)
        model = named or _model_by_count(len(coefficients), syntax)
        lens = Intrinsics((size.image_width, size.image_height), matrix, model, coefficients, shape).lens()
        if self.offsets and lens.offsets:
            raise InputError("It has offsets, which go only with ROS's models and no skew. Take them out.")
        return replace(lens, offsets=self.offsets) if self.offsets else lens

    def _size(self, syntax: Syntax) -> list[Any]:
        if None not in (size := [self.image_width, self.image_height]):
            return size
        both = pair(self.image_size)
        if isinstance(both, dict):
            both = both.get("data", [both.get("width"), both.get("height")])
        if isinstance(both, list) and len(both) == 2:
            return both
        wanted = zip(("image_width", "image_height"), ("WIDTH", "HEIGHT"), size, strict=True)
        entries = " and ".join(syntax.entry.format(key, value) for key, value, given in wanted if not given)
        raise InputError(f"It does not give the size of the images that were calibrated. Add {entries}.")

    def _matrix_and_shape(self, model: str | None) -> tuple[list[float], dict[str, float]]:
        """Kalibr's intrinsics are the model's shape parameters, and then fx, fy, cx and cy."""
        if self.camera_matrix is None:
            raise InputError("It has no camera_matrix. Add one, or calibrate again.")
        numbers, names = self.camera_matrix.data, SHAPE_PARAMETERS.get(model or "", ())
        keyed = validated(_Shape, {name: getattr(self, name) for name in names}, _WRONG)
        shape = keyed.model_dump(exclude_none=True)
        if len(numbers) == 9:
            return numbers, shape
        if len(numbers) == 4 + len(names) and model != MODELS["ucm"]:
            shape, numbers = dict(zip(names, numbers, strict=False)), numbers[len(names) :]
        if len(numbers) != 4 or self.camera_matrix.rows == 2:
            raise InputError(
                f"Its camera matrix has {len(numbers)} numbers. Give all 9, or "
                f"{''.join(f'{name}, ' for name in names)}fx, fy, cx and cy ({DECIMAL_COMMA})."
            )
        fx, fy, cx, cy = numbers
        return [fx, 0, cx, 0, fy, cy, 0, 0, 1], shape

    def _coefficients(self, model: str | None) -> list[float]:
        has_none = normalised(self.distortion_model) == "none" or (
            model in SHAPE_PARAMETERS and model != MODELS["mei"]
        )
        if self.distortion_coefficients is None and not has_none:
            raise InputError("It has no distortion_coefficients. Add them, as zeros if the lens has none.")
        numbers = self.distortion_coefficients.data if self.distortion_coefficients else []
        if model in (None, *COEFFICIENTS) and len(numbers) not in (0, 1, 2, 4, 5, 8, 12, 14):
            raise InputError(
                f"It has {len(numbers)} distortion coefficients. Give 4, 5, 8, 12 or 14 ({DECIMAL_COMMA})."
            )
        return numbers

    def _named_model(self) -> str | None:
        """Kalibr names a projection and a distortion. Other files name one model, by either key."""
        projection = MODELS.get(normalised(self.camera_model))
        distortion = model_named(self.distortion_model) if self.distortion_model else None
        if self.xi and {projection, distortion} <= {None, MODELS["ucm"], *COEFFICIENTS}:
            if self.alpha and projection is distortion is None:
                raise InputError("It has xi and alpha, but names no model. Add the camera_model ds or omni.")
            return self._with_distortion(MODELS["mei"], None if distortion == MODELS["ucm"] else distortion)
        if projection and projection not in COEFFICIENTS:
            return self._with_distortion(projection, distortion)
        if distortion is None and self.fisheye_model is not None:
            return "equidistant" if self.fisheye_model else "plumb_bob"
        return distortion or projection

    def _with_distortion(self, projection: str, distortion: str | None) -> str:
        if distortion not in (None, projection, "plumb_bob", "rational_polynomial"):
            raise InputError(
                f"It joins the {projection} model with {self.distortion_model} distortion, which is not "
                "supported. Calibrate again with radtan distortion, or with none."
            )
        return projection


def _model_by_count(count: int, syntax: Syntax) -> str:
    if 0 < count < COEFFICIENTS["plumb_bob"]:
        fisheye, pinhole = (
            syntax.entry.format("distortion_model", name) for name in ("equidistant", "plumb_bob")
        )
        raise InputError(
            f"It has {count} distortion coefficients and names no model, so it is ambiguous. "
            f"Add {fisheye} if they are a fisheye's k1, k2, k3, k4, as from cv2.fisheye, "
            f"or {pinhole} if they are k1, k2, p1, p2."
        )
    return "plumb_bob"
