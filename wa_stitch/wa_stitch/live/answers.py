"""What a `RigManager` tells its callers: what it is doing, and how a call ended."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from wa_rectify import CalibrationError, InputError
from wa_rectify.io.sources.collector import NoFramesError
from wa_stitch.calibration.calibrator import CancelledError


@dataclass(frozen=True)
class Answer:
    code: str
    """As listed in wa_interfaces/srv/Calibrate."""
    message: str
    error_px: float | None = None
    warnings: Sequence[str] = ()
    time_offsets_s: Sequence[float] = ()
    gap_m: float | None = None

    @property
    def success(self) -> bool:
        return self.code == "ok"


@dataclass
class Activity:
    """A calibration that is under way."""

    doing: str
    share: float | None = None
    """How much of a useful drive it holds."""
    began_s: float = field(default_factory=time.monotonic)
    is_cancelled: bool = False


def code_of(error: Exception) -> str:
    if isinstance(error, CalibrationError):
        return error.code.value
    if isinstance(error, CancelledError):
        return "cancelled"
    if isinstance(error, NoFramesError):
        return "no_frames"
    return "bad_input" if isinstance(error, InputError) else "fault"
