"""The lag between two fixed cameras, by changes of the light.

On a drive, the front camera enters a shadow before the rear one. So a moving rig is left out.
"""

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.sources.line_up.correlation import MIN_EVENTS, Lag, canonical_lag, event_lag, normal_scores
from wa_rectify.io.sources.line_up.thumbnails import Thumbnails

_CELLS = 4, 4
_DARK = 10
# As shares of the brightness, from one picture to the next.
_MIN_FLICKER, _MIN_STEP = 0.002, 0.05


def light_changes(thumbnails: Thumbnails) -> Array | None:
    """The change that three quarters of the picture share, which a passing thing does not cause."""
    if not thumbnails.is_still:
        return None
    pictures = thumbnails.at_ticks().astype(np.float32)
    cells = [cv2.resize(picture, _CELLS, interpolation=cv2.INTER_AREA).ravel() for picture in pictures]
    low, high = np.percentile(np.diff(np.log(np.add(cells, _DARK)), axis=0), [25, 75], axis=1)
    changes: Array = np.clip(0, low, high)
    return changes if _flickers(changes) or _steps(changes).any() else None


def light_lag(first: Array, second: Array, rate_hz: float) -> Lag | None:
    if _flickers(first) and _flickers(second):
        return canonical_lag(normal_scores(first[:, None]), normal_scores(second[:, None]), rate_hz)
    lag = event_lag(_steps(first), _steps(second), rate_hz, 1)
    # Each camera could switch to night mode at its own time.
    return lag._replace(doubt_s=1.5 / rate_hz) if lag and lag.strength < MIN_EVENTS else lag


def _flickers(changes: Array) -> bool:
    return bool(np.percentile(np.abs(changes), 60) > _MIN_FLICKER)


def _steps(changes: Array) -> Array:
    """1 where the light goes up, and -1 where it goes down. A step that takes two frames counts once."""
    signs = np.sign(changes) * (np.abs(changes) > _MIN_STEP)
    return np.where(np.diff(signs, prepend=0), signs, 0)
