"""A folder of the user's pictures."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_train.frame import SIDE

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_PANORAMA_SIZE = (2048, 1024)
_PHOTO_SIDE = 384


@dataclass(frozen=True)
class Scenes:
    panoramas: list[Image]
    """Level, equirectangular, 360° by 180°."""
    photos: list[Image]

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
                scenes.panoramas.append(cv2.resize(image, _PANORAMA_SIZE, interpolation=cv2.INTER_AREA))
            else:
                scale = min(_PHOTO_SIDE / min(height, width), 1)
                scenes.photos.append(
                    cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                )
        if not scenes.panoramas and not scenes.photos:
            raise InputError(f"There are no pictures in {folder}. Give a folder of panoramas or photographs.")
        return scenes

    def split(self, held_out: float) -> tuple[Scenes, Scenes]:
        """Scenes to train on, and evenly spaced others to validate on."""
        every = max(round(1 / held_out), 2)
        kinds = self.panoramas, self.photos
        if max(map(len, kinds)) < 2:
            raise InputError("Training needs at least two panoramas or two photographs: one is held out.")
        kept = ([image for i, image in enumerate(images) if i % every != 1] for images in kinds)
        return Scenes(*kept), Scenes(*(images[1::every] for images in kinds))
