"""Frames as calibration reads them: grey, and of one working size, so that thresholds mean the same for all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, check_image
from wa_rectify.errors import CalibrationError, InputError, Refusal

Frames: TypeAlias = Image | Sequence[Image]
WORKING_SIDE = 1024
MAX_FRAMES = 3
MIN_SIDE = 64


@dataclass(frozen=True)
class Pictures:
    """What one camera saw, at a few instants."""

    name: str
    frame_size: tuple[int, int]
    greys: list[Array]
    colour: Image
    """The middle one of those frames, as it was given."""

    @classmethod
    def of(cls, frames: Frames, name: str) -> Pictures:
        is_list = isinstance(frames, list | tuple) or np.ndim(frames) == 4
        images = list(frames) if is_list else [np.asarray(frames) if np.ndim(frames) else frames]
        if not images:
            raise InputError(f"No frames were given for {name}. Pass an image or a list of images.")
        for image in images:
            check_image(image, f"The frame of {name}")
        height, width = np.shape(images[0])[:2]
        if any(np.shape(image)[:2] != (height, width) for image in images):
            raise InputError(f"The frames of {name} differ in size. Pass frames from one camera mode.")
        scale = min(1, WORKING_SIDE / max(width, height))
        size = round(width * scale), round(height * scale)
        if min(size) < MIN_SIDE:
            raise InputError(
                f"{name} is {width}×{height}, too small or thin to calibrate. Use larger frames."
            )
        chosen = np.linspace(0, len(images) - 1, min(len(images), MAX_FRAMES)).round().astype(int)
        greys = [
            _shrink(cv2.cvtColor(np.asarray(images[index]), cv2.COLOR_BGR2GRAY), size) for index in chosen
        ]
        if all(map(_is_blank, greys)):
            raise CalibrationError(
                Refusal.BLANK_VIEW,
                f"The view of {name} is blank. Check its lens cap, exposure and focus, "
                "and point it at a lit scene with some detail.",
            )
        return cls(name, (width, height), greys, np.asarray(images[chosen[len(chosen) // 2]]))

    @property
    def size(self) -> tuple[int, int]:
        return self.greys[0].shape[1], self.greys[0].shape[0]


def _shrink(grey: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _is_blank(grey: Array) -> bool:
    """Hardly any detail is left once sensor noise is averaged away. A burnt-in clock does not count."""
    small = _shrink(grey.astype(np.float32), (128, 96))
    detail = np.abs(small - cv2.GaussianBlur(small, (0, 0), 1.5))
    # Neighbouring pixels differ by about the noise, of which a little survives the averaging.
    noise = np.median(np.abs(np.diff(grey[::8].astype(np.float32)))) * np.sqrt(small.size / grey.size)
    return bool((detail > 0.5 + 4 * noise).mean() < 0.04)
