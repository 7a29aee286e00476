"""A setting is declared once. Keyword arguments, command options and ROS parameters all come from here."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from wa_rectify.arrays import MAX_SIDE
from wa_rectify.errors import InputError
from wa_rectify.io.address import is_url, redact

DECIMAL_COMMA = "a decimal comma makes two numbers of one, so write a point"
NOT_AT_LAUNCH = "not a launch argument"
"""Annotates a parameter that the launch sets itself, or whose name other launch files are likely to use."""
_MOST_COMPARED = 200
_Model = TypeVar("_Model", bound=BaseModel)


class Settings(BaseModel):
    """Values that a person types, so a misspelt name is an error and not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise input_error(error, f"Cannot make this {type(self).__name__}") from None

    # Marked as pydantic's own, so that it is not called for nested models, whose errors keep their place.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            refuse_unknown(values, cls.model_fields)
        return values


def refuse_unknown(keys: Iterable[Any], names: Collection[str]) -> None:
    for key in keys:
        if key not in names:
            nearest = _nearest(key, names, 0.6)
            hint = f"did you mean {nearest!r}?" if nearest else f"use {', '.join(names)}"
            raise ValueError(f"unknown name {key!r}; {hint}")


def refuse_misspelt(keys: Collection[Any], names: Collection[str]) -> None:
    """Where other programs' keys are welcome: refuses only one that is very like a name left out."""
    absent = [name for name in names if name not in keys]
    refuse_unknown((key for key in islice(keys, _MOST_COMPARED) if _nearest(key, absent, 0.8)), names)


def _nearest(key: object, names: Collection[str], cutoff: float) -> str:
    return "".join(get_close_matches(str(key).lower(), names, 1, cutoff))


def validated(model: type[_Model], values: object, source: str, advice: str = "") -> _Model:
    """`values` as a `model`, or an InputError that names `source` and the first values at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise input_error(error, source, advice) from None


def input_error(error: ValidationError, source: str, advice: str = "") -> InputError:
    faults = "; ".join(map(_describe, error.errors()[:3]))
    stop = "" if faults.endswith((".", "?", "./")) else "."
    return InputError(f"{source}: {faults}{stop} {advice}".rstrip())


def _describe(fault: Mapping[str, Any]) -> str:
    message, given = fault["msg"].removeprefix("Value error, "), fault["input"]
    if fault["type"] in ("float_parsing", "int_parsing"):
        kind = "a number with a decimal point" if fault["type"] == "float_parsing" else "a whole number"
        message = f"{redact(str(given))!r:.40} is not a plain number; write {kind}, and no comma or unit"
    elif fault["type"] == "too_long" and any(isinstance(item, int) for item in given):
        message += f" ({DECIMAL_COMMA})"
    elif given is None:
        message = "it has no value"
    elif isinstance(given, str) and re.match(r"[a-z_]+[:=](?!//)\S", given) and "type" in fault["type"]:
        message += " (write a colon and a space after each name)"
    return f"{'.'.join(map(str, fault['loc']))}: {message}" if fault["loc"] else message


def default_text(field: FieldInfo) -> str:
    """A setting's default, for its help."""
    if field.default is None:
        return "auto"
    return "none" if field.default in ("", [], {}) else str(field.default).lower()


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


def local_path(text: str) -> str:
    """A URL may hold a secret, and would be made into a folder."""
    if is_url(text):
        raise InputError(
            "A file or folder is needed, and this looks like a URL. If it is a path, begin it with ./"
        )
    return text


LocalPath = Annotated[str, AfterValidator(local_path)]
_Side = Annotated[int, Field(ge=0, le=MAX_SIDE)]
Size = Annotated[tuple[_Side, _Side] | None, BeforeValidator(pair)]
