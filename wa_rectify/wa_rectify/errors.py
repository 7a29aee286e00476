"""Failures that a user can act on. Each message names the cause and what to try."""

from enum import Enum


class WaError(Exception):
    """Shown to the user as it is, with no traceback."""


class InputError(WaError, ValueError):
    """A file, frame or setting cannot be used."""


class Refusal(Enum):
    """Why the images do not support a calibration."""

    BLANK_VIEW = "blank_view"
    NO_LINES = "no_lines"
    NO_OVERLAP = "no_overlap"
    TOO_FAR_APART = "too_far_apart"
    SAME_VIEW = "same_view"
    NO_GROUND = "no_ground"
    POOR_FIT = "poor_fit"


class CalibrationError(WaError):
    """The images do not support a calibration, so it is refused."""

    def __init__(self, code: Refusal, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
