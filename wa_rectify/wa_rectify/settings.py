"""A setting is declared once. Keyword arguments, command options and ROS parameters all come from here."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from wa_rectify.arrays import MAX_SIDE
from wa_rectify.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


class Settings(BaseModel):
    """Values that a person types, so a misspelt name is an error and not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                nearest = get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown name {key!r}; {hint}")
        return values


def validated(model: type[_Model], values: object, source: str, advice: str = "") -> _Model:
    """`values` as a `model`, or an InputError that names `source` and the first values at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = "; ".join(_describe(fault["loc"], fault["msg"]) for fault in error.errors()[:3])
        stop = "" if faults.endswith((".", "?")) else "."
        raise InputError(f"{source}: {faults}{stop} {advice}".rstrip()) from None


def _describe(place: tuple[int | str, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    return f"{'.'.join(map(str, place))}: {message}" if place else message


def pair(value: Any) -> Any:
    """Options and ROS parameters give a pair as text, such as 1920x1080, and no pair as "auto"."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() in ("", "auto"):
        return None
    parts = re.split(r"\s*[xX×]\s*", value.strip())
    if len(parts) != 2:
        raise ValueError(f"{value!r} is not two numbers with an x between them, such as 180x60")
    return parts


_Side = Annotated[int, Field(ge=0, le=MAX_SIDE)]
Size = Annotated[tuple[_Side, _Side] | None, BeforeValidator(pair)]


class Estimation(Settings):
    """How a lens is found when no calibration is given."""

    correction: Literal["lens", "free_form"] = Field(
        "lens",
        description="lens: the network's guess is fitted to a lens model, and refined with the picture's "
        "geometry. free_form: the network's own warp, for a dome or a windscreen that no lens model fits.",
    )
    model: str = Field(
        "shipped",
        description="The correction network: shipped, the path of an ONNX file that you trained, or none to "
        "use geometry alone.",
    )

    @model_validator(mode="after")
    def _free_form_has_a_model(self) -> Estimation:
        if (self.correction, self.model) == ("free_form", "none"):
            raise ValueError("the free_form correction is the network's warp, so model cannot be none")
        return self


class Correction(Settings):
    """What a corrected image shows."""

    keep: Literal["inside", "all"] = Field(
        "inside",
        description="inside: a pinhole image of the input's size, with no black edge. all: everything that "
        "the lens sees, as a pinhole image, or as an ideal fisheye if the lens is too wide for one.",
    )
