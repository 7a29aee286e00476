"""The exposure ratio of two cameras in their overlap: one global value, and a smooth local residual."""

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image
from wa_stitch.render.gains import BRIGHT, DARK, MIN_PIXELS, find_grey_side, mean_chroma, median_ratio

_LOG = np.log(np.maximum(np.arange(256, dtype=np.float32), 1))
_USABLE = (DARK,) * 3, (BRIGHT,) * 3
_TIME_CONSTANT_S, _LOCAL_TIME_CONSTANT_S = 0.25, 0.6
# A larger change of the log ratio means that a camera changed its exposure. It is not smoothed.
_SUDDEN_CHANGE = 0.06
# A larger residual means that the cameras see different objects, because of parallax.
_MAX_RESIDUAL = 0.25
_COARSE_STEP = 8, 4


class ExposureRatio:
    """`ratio` and `local` are logarithms of the second camera's blue, green and red over the first's."""

    def __init__(self, mask: Array, vignetting: Array, ratio: Array) -> None:
        """`mask` marks the overlap. `vignetting` is the part of the log ratio that vignetting explains."""
        self._mask = mask.astype(np.uint8)
        self._vignetting = vignetting.astype(np.float32)[..., None].repeat(3, axis=2)
        self._coarse_size = -(-mask.shape[1] // _COARSE_STEP[0]), -(-mask.shape[0] // _COARSE_STEP[1])
        self.ratio = ratio
        self.local = np.zeros((*self._coarse_size[::-1], 3), np.float32)
        self.grey_side: int | None = None
        """0 or 1 if only that camera of the pair has no colour, as in an infrared night mode."""

    def update(self, images: Sequence[Image], elapsed_s: float) -> None:
        """If too few pixels are usable, the ratio stays as it was."""
        first, second = (cv2.blur(image, (3, 3)) for image in images)
        self.grey_side = find_grey_side(
            [mean_chroma(image, self._mask) for image in (first, second)], self.grey_side
        )
        usable = cv2.inRange(first, *_USABLE) & cv2.inRange(second, *_USABLE) & self._mask
        ratios = cv2.LUT(second, _LOG) - cv2.LUT(first, _LOG) - self._vignetting
        is_usable = usable[::2, ::2].view(bool)
        samples = ratios[::2, ::2][is_usable]
        local = np.zeros_like(self.local)
        if len(samples) >= MIN_PIXELS:
            ratio = median_ratio(samples, cv2.min(first, second)[::2, ::2][is_usable])
            ratio = ratio if self.grey_side is None else np.full(3, ratio.mean())
            is_sudden = np.abs(ratio - self.ratio).max() > _SUDDEN_CHANGE
            self.ratio = low_pass(self.ratio, ratio, np.inf if is_sudden else elapsed_s / _TIME_CONSTANT_S)
            if self.grey_side is None:
                local = self._smooth(cv2.subtract(ratios, (*ratio, 0)), usable)
        self.local = low_pass(self.local, local, elapsed_s / _LOCAL_TIME_CONSTANT_S)

    def _smooth(self, residuals: Array, usable: Array) -> Array:
        """A normalised convolution. It fades to zero where no pixel is usable."""
        usable = usable & cv2.inRange(residuals, (-_MAX_RESIDUAL,) * 3, (_MAX_RESIDUAL,) * 3)
        total, count = (
            cv2.GaussianBlur(cv2.resize(term, self._coarse_size, interpolation=cv2.INTER_AREA), (0, 0), 0.8)
            for term in (cv2.copyTo(residuals, usable), usable.astype(np.float32))
        )
        return total / (count[..., None] + 0.03)


def low_pass(old: Array, new: Array, time_constants: float) -> Array:
    return new + (old - new) * float(np.exp(-time_constants))
