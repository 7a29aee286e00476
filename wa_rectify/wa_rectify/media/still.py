"""Image files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wa_rectify.arrays import Image, check_image
from wa_rectify.errors import InputError
from wa_rectify.files import replacing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")


@dataclass(frozen=True, eq=False)
class Still:
    path: Path
    image: Image

    def __str__(self) -> str:
        return str(self.path)

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]


def read_image(path: Path) -> Image:
    """Upright by its EXIF tag, and as 8-bit BGR whatever the file holds."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if (image := decoded(data, cv2.IMREAD_COLOR)) is None:
        raise InputError(f"{path} is damaged, or is not an image. Check that it opens in an image viewer.")
    check_image(image, str(path))
    return image


def decoded(data: bytes, mode: int) -> Image | None:
    try:
        return None if _is_unfinished_jpeg(data) else cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    except cv2.error:
        return None


def to_jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_image(path: Path, image: Image, jpeg_quality: int = 95) -> None:
    options = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if path.suffix.lower() in (".jpg", ".jpeg") else []
    try:
        encoded, data = cv2.imencode(path.suffix, image, options)
    except cv2.error:
        encoded = False
    if not encoded:
        height, width = image.shape[:2]
        raise InputError(f"Cannot save {width}×{height} pixels as {path.suffix}. Write a .png file instead.")
    with replacing(path) as temporary:
        temporary.write_bytes(data.tobytes())


def _is_unfinished_jpeg(data: bytes) -> bool:
    """OpenCV 4 makes up the missing rows. The headers are stepped over, as a thumbnail has its own end."""
    if not data.startswith(b"\xff\xd8"):
        return False
    at = 2
    while b"\xff\xe0" <= data[at : at + 2] <= b"\xff\xef":
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return data.find(b"\xff\xd9", at) < 0
