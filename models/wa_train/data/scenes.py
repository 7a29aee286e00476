"""A folder of the user's pictures."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from wa_rectify.arrays import Array, Image
from wa_rectify.errors import InputError
from wa_train.data.panoramas import aligned_to_walls
from wa_train.frame import SIDE

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_MAX_PANORAMA_WIDTH = 4096
_MIN_PIXELS_ACROSS = 300
_PHOTO_SIDE = 384
_TRAINING_STRETCH = 0.17


@dataclass(frozen=True)
class Scenes:
    panoramas: list[Image]
    """Level, equirectangular, 360° by 180°."""
    photos: list[Image]
    stretch: float = 0.0
    """The standard deviation of the logarithm of `random_stretch` along each axis."""

    @classmethod
    def load(cls, folder: Path) -> Scenes:
        """Every picture under `folder`. One exactly twice as wide as high is taken for a panorama."""
        scenes = cls([], [])
        for path in sorted(p for p in folder.rglob("*") if p.suffix.lower() in _SUFFIXES):
            image = cv2.imread(str(path))
            if image is None:
                raise InputError(f"{path} cannot be read as a picture. Repair or remove it.")
            height, width = image.shape[:2]
            if width == 2 * height and height >= 2 * SIDE:
                scenes.panoramas.append(aligned_to_walls(_at_most(image, _MAX_PANORAMA_WIDTH / width)))
            else:
                scenes.photos.append(_at_most(image, _PHOTO_SIDE / min(height, width)))
        if not scenes.panoramas and not scenes.photos:
            raise InputError(f"There are no pictures in {folder}. Give a folder of panoramas or photographs.")
        return scenes

    def panorama_for(self, fov_deg: float, rng: Generator) -> Image:
        """One at random, of those that are sharp enough for so narrow a view."""
        widths = np.array([panorama.shape[1] for panorama in self.panoramas])
        needed = min(_MIN_PIXELS_ACROSS * 360 / fov_deg, np.median(widths))
        return self.panoramas[rng.choice(np.flatnonzero(widths >= needed))]

    def random_stretch(self, rng: Generator) -> Array:
        """Pano Stretch (Sun et al. 2019). Else the network learns each thing's angular size by heart."""
        return np.diag(np.exp(rng.normal(0, self.stretch, 3)))

    def split(self, held_out: float) -> tuple[Scenes, Scenes]:
        """Scenes to train on, and evenly spaced others to validate on."""
        every = max(round(1 / held_out), 2)
        kinds = self.panoramas, self.photos
        if max(map(len, kinds)) < 2:
            raise InputError("Training needs at least two panoramas or two photographs: one is held out.")
        panoramas, photos = ([image for i, image in enumerate(images) if i % every != 1] for images in kinds)
        others = Scenes(self.panoramas[1::every], self.photos[1::every])
        return Scenes(panoramas, photos, _TRAINING_STRETCH), others


def _at_most(image: Image, scale: float) -> Image:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else image
