"""Frames as calibration reads them: scaled to one working size, so that one set of thresholds serves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, check_image, grid_points
from wa_rectify.camera.offsets import Offsets
from wa_rectify.errors import CalibrationError, InputError, Refusal
from wa_rectify.intrinsics.image_circle import ImageCircle, find_image_circle
from wa_rectify.intrinsics.pixel_aspect import aspect_by_circle, usual_aspect
from wa_rectify.io.sources.samples import MOMENTS

OneOrMoreImages: TypeAlias = Image | Sequence[Image]
WORKING_SIDE = 1024
# The height of a line of burnt-in text, in an image of 96 rows.
_TEXT_ROWS = 8
MIN_SIDE = 64
LIT_SHARE = 0.985
"""The usable share of an image circle's radius. Beyond it the image is dim and has colour fringes."""


@dataclass(frozen=True)
class WorkingImages:
    """What one camera saw, at a few instants."""

    name: str
    frame_size: tuple[int, int]
    greys: list[Array]
    colours: list[Image]
    ignored: Array
    """True where the images show something other than the scene."""
    circle: ImageCircle | None

    @classmethod
    def of(cls, frames: OneOrMoreImages, name: str, pixel_aspect: float | None = None) -> WorkingImages:
        """The working pixels are square, if a frame's pixel is `pixel_aspect` times as wide as high."""
        images = as_list(frames)
        if not images:
            raise InputError(f"No frames were given for {name}. Pass an image or a list of images.")
        for image in images:
            check_image(image, f"The frame of {name}")
        height, width = np.shape(images[0])[:2]
        if any(np.shape(image)[:2] != (height, width) for image in images):
            raise InputError(f"The frames of {name} differ in size. Pass frames from one camera mode.")
        chosen = [np.asarray(images[index]) for index in spaced_indices(len(images), MOMENTS)]
        pixel_aspect = pixel_aspect or aspect_by_circle(chosen) or usual_aspect((width, height))
        square = width * max(pixel_aspect, 1), height / min(pixel_aspect, 1)
        scale = min(1, WORKING_SIDE / max(square))
        size = round(square[0] * scale), round(square[1] * scale)
        if min(size) < MIN_SIDE:
            raise InputError(
                f"{name} is {width}×{height}, too small or thin to calibrate. Use larger frames."
            )
        colours = [downscale(image, size) for image in chosen]
        greys = [cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY) for colour in colours]
        circle = find_image_circle(np.max(greys, axis=0))
        ignored = circle.outside(size, LIT_SHARE) if circle else np.zeros(size[::-1], bool)
        return cls(name, (width, height), greys, colours, ignored, circle)

    @property
    def size(self) -> tuple[int, int]:
        return self.greys[0].shape[1], self.greys[0].shape[0]

    def at_instant(self, index: int) -> WorkingImages:
        colour = self.colours[index]
        return replace(self, greys=[cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)], colours=[colour])

    def mirrored(self) -> WorkingImages:
        greys, colours = ([cv2.flip(image, 1) for image in own] for own in (self.greys, self.colours))
        circle = self.circle and replace(self.circle, x=self.size[0] - 1 - self.circle.x)
        return replace(
            self, greys=greys, colours=colours, ignored=self.ignored[:, ::-1].copy(), circle=circle
        )

    def ignoring(self, part: Array) -> WorkingImages:
        return replace(self, ignored=self.ignored | part)

    def undistorted(self, offsets: Offsets) -> WorkingImages:
        """With the free-form distortion removed, so that a lens model fits them."""
        source = offsets.apply(grid_points(*map(np.arange, self.size)), self.size).astype(np.float32)
        source = source.reshape(*self.greys[0].shape, 2)
        border = cv2.BORDER_REPLICATE
        greys = [cv2.remap(grey, source, None, cv2.INTER_CUBIC, borderMode=border) for grey in self.greys]
        return replace(self, greys=greys)

    def require_detail(self) -> None:
        if all(map(is_blank, self.greys)):
            raise CalibrationError(
                Refusal.BLANK_VIEW,
                f"The view of {self.name} is blank. Check its lens cap, exposure and focus, "
                "and point it at a lit scene with some detail.",
            )


def with_shared_stretch(
    cameras: Sequence[WorkingImages], frames: Sequence[OneOrMoreImages]
) -> list[WorkingImages]:
    """Dark things may hide the ellipse of one lens of a 360° camera. It is then stretched as the other is."""
    first, second = cameras[0], cameras[-1]
    if len(cameras) > 2 or first.frame_size != second.frame_size or first.size == second.size:
        return list(cameras)
    for known in filter(lambda images: images.circle, cameras):
        aspect = known.size[0] / known.size[1] * known.frame_size[1] / known.frame_size[0]
        both = [
            WorkingImages.of(own, images.name, aspect) for own, images in zip(frames, cameras, strict=True)
        ]
        if all(images.circle for images in both):
            return both
    return list(cameras)


def as_list(frames: Any) -> list[Image]:
    is_list = isinstance(frames, list | tuple) or np.ndim(frames) == 4
    return list(frames) if is_list else [np.asarray(frames) if np.ndim(frames) else frames]


def spaced_indices(count: int, max_count: int) -> list[int]:
    """Up to `max_count` evenly spaced indices."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int).tolist()


def downscale(image: Array, size: tuple[int, int]) -> Array:
    # When it enlarges, INTER_AREA is nearly nearest-neighbour, which would put steps into lines.
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def is_blank(grey: Array) -> bool:
    """Whether almost no detail is left once noise is averaged away. A burnt-in clock does not count."""
    small = downscale(grey.astype(np.float32), (128, 96))
    detail = np.abs(small - cv2.GaussianBlur(small, (0, 0), 1.5))
    # Neighbouring pixels differ by about the noise, of which a little survives the averaging.
    noise = np.median(np.abs(np.diff(grey[::8].astype(np.float32)))) * np.sqrt(small.size / grey.size)
    by_row = np.sort((detail > 0.5 + 4 * noise).mean(axis=1))
    return bool(by_row[:-_TEXT_ROWS].mean() < 0.02)
