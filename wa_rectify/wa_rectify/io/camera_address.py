"""A camera's address: where its frames are, and which part of them is its picture."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from wa_rectify.io.address import expand_variables, is_live, redact
from wa_rectify.io.address_words import TOPIC_PREFIX, location_and_words
from wa_rectify.io.frames.cutout import Box, Cell, Cutout


@dataclass(frozen=True)
class CameraAddress:
    location: str = field(repr=False)
    cutout: Cutout = field(default_factory=Cutout)
    track: int | None = None
    """Which video track of a file, from 0."""
    rate_hz: float | None = None

    @classmethod
    def parse(cls, text: str) -> CameraAddress:
        location, words = location_and_words(text)
        numbers = {word: [int(float(number)) for number in values] for word, values in words.items()}
        cell = None
        if "cell" in words:
            number, columns, rows = numbers["cell"]
            cell = Cell(number - 1, (columns, rows))
        crop = Box(*numbers["crop"]) if "crop" in words else None
        cutout = Cutout(cell, crop, "mirror" in words, numbers.get("turn", [0])[0] % 360)
        track = numbers["track"][0] - 1 if "track" in words else None
        return cls(location, cutout, track, float(words["rate"][0]) if "rate" in words else None)

    @classmethod
    def typed(cls, text: str) -> CameraAddress:
        return cls.parse(expand_variables(text))

    def __str__(self) -> str:
        """It holds no secret."""
        track = "" if self.track is None else f"track {self.track + 1} of "
        cell = f"cell {self.cutout.cell.number + 1} of " if self.cutout.cell else ""
        return f"{cell}{track}{redact(self.location)}"

    @property
    def is_recording(self) -> bool:
        return not (is_live(self.location) or self.is_topic)

    @property
    def is_topic(self) -> bool:
        return self.location.startswith(TOPIC_PREFIX)

    def at(self, cell: Cell) -> CameraAddress:
        return replace(self, cutout=replace(self.cutout, cell=cell))
