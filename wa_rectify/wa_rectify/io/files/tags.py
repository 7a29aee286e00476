"""What a picture or a video that we write says about itself."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wa_rectify.views.canvas import Canvas


class Tags(NamedTuple):
    """Nothing else is copied from an input, so a file that is shared gives no place away."""

    canvas: Canvas | None = None
    """An equirectangular one gets the 360° tags."""
    filmed_at: datetime | None = None
    """A video's is in UTC, so there one with no zone is taken for this computer's."""


NO_TAGS = Tags()
