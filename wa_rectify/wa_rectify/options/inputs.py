"""What is taken from each input: which cameras, and from when."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wa_rectify.options.base import Settings, pair


def _seconds(value: Any) -> Any:
    """Also as a player shows it: 1:30 or 1:02:30.5."""
    if isinstance(value, str) and re.fullmatch(r"\d+(:[0-5]\d){1,2}(\.\d+)?", value.strip()):
        return sum(float(part) * 60**power for power, part in enumerate(reversed(value.split(":"))))
    return value


_Count = Annotated[int, Field(ge=1, le=8)]


class StartOptions(Settings):
    start_s: Annotated[float, BeforeValidator(_seconds)] = Field(
        0.0, ge=0, description="Where recordings begin, in seconds or as 1:30, from when all of them run."
    )


class InputOptions(StartOptions):
    split: Annotated[tuple[_Count, _Count] | None, BeforeValidator(pair)] = Field(
        None,
        description="COLUMNSxROWS, for a source whose frames hold several cameras: 2x1 side by side, 1x2 "
        "stacked, or a recorder's 2x2. auto recognises two image circles.",
    )
