"""Whether the blend follows the scene."""

from typing import Literal

from pydantic import Field

from wa_rectify.settings import Settings


class Blending(Settings):
    exposure: Literal["follow", "fixed"] = Field(
        "follow",
        description="follow matches the cameras' brightness and colour live. fixed keeps the rig's gains.",
    )
    seam: Literal["follow", "fixed"] = Field(
        "follow",
        description="follow moves each seam out of the way of things. fixed keeps it where it rests.",
    )
