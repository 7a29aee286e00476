"""Image files."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from wa_rectify.arrays import MAX_PIXELS, Array, Image, check_size
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import read_bytes, replacing
from wa_rectify.io.files.photo_tags import LOSSLESS_FORMATS, tagged_jpeg, tagged_lossless
from wa_rectify.io.files.tags import NO_TAGS, Tags
from wa_rectify.views.sphere import Sphere

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
MAX_IMAGE_BYTES = 1 << 29
_AS_STORED = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
_ORIENTATION = 0x0112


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
    """Rotated by its EXIF tag, and converted to 8-bit BGR."""
    data = read_bytes(path, "image", MAX_IMAGE_BYTES)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # They are about odd tags, or sizes that we refuse.
        image = decoded(data, _AS_STORED, str(path))
        if image is None or image.dtype not in (np.uint8, np.uint16):
            raise InputError(
                f"{path} is damaged, or is not an image of 8 or 16 bits a sample. "
                "Open it in an image viewer, and save it as PNG."
            )
        return _apply_orientation(image if image.dtype == np.uint8 else _to_8_bits(image), data)


def decoded(data: bytes, mode: int, what: str = "The frame") -> Image | None:
    """The size is checked from the header, since a few kilobytes can unpack to gigabytes."""
    try:
        size = PIL.Image.open(io.BytesIO(data)).size
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{what} has over {MAX_PIXELS // 10**6} million pixels. Scale it down.") from None
    except Exception:  # A damaged header can raise any exception.
        return None
    check_size(*size, what)
    try:
        return None if _is_truncated_jpeg(data) else cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    except cv2.error:
        return None


def to_jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_image(path: Path, image: Image, jpeg_quality: int = 95, tags: Tags = NO_TAGS) -> None:
    """A BMP has no tags."""
    suffix, (height, width) = path.suffix.lower(), image.shape[:2]
    sphere, is_jpeg = Sphere.of(tags.canvas, (width, height)), suffix in (".jpg", ".jpeg")
    data = b""
    with suppress(cv2.error, OSError, ValueError):
        if suffix in LOSSLESS_FORMATS and (sphere or tags.filmed_at):
            data = tagged_lossless(image, suffix, sphere, tags.filmed_at)
        else:
            encoded, array = cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] * is_jpeg)
            data = array.tobytes() if encoded else b""
    if not data:
        raise InputError(f"Cannot save {width}×{height} pixels as {path.suffix}. Write a .png file instead.")
    with replacing(path) as temporary:
        temporary.write_bytes(tagged_jpeg(data, sphere, tags.filmed_at) if is_jpeg else data)


def _apply_orientation(image: Image, data: bytes) -> Image:
    """Old OpenCV applies EXIF rotation only to JPEG. A TIFF has no EXIF block: its decoder rotates it."""
    tags, orientation = PIL.Image.Exif(), None
    with suppress(Exception):  # A damaged tag can raise any exception, and the picture is still usable.
        tags.load(PIL.Image.open(io.BytesIO(data)).info.get("exif", b""))
        orientation = tags.get(_ORIENTATION)
    if orientation not in range(2, 9):
        return image
    picture = PIL.Image.fromarray(image)
    picture.getexif()[_ORIENTATION] = orientation
    return np.array(PIL.ImageOps.exif_transpose(picture))


def _to_8_bits(image: Array) -> Image:
    """Industrial cameras save 10 or 12 bits in the low end of 16, and the file does not say so."""
    brightest = image.max()
    white = next(2**bits - 1 for bits in (10, 12, 16) if brightest < 2**bits)
    return cv2.convertScaleAbs(image, alpha=255 / white)


def _is_truncated_jpeg(data: bytes) -> bool:
    """OpenCV 4 accepts a truncated JPEG. Skip the APP segments, as a thumbnail has its own end marker."""
    if not data.startswith(b"\xff\xd8"):
        return False
    offset = 2
    while b"\xff\xe0" <= data[offset : offset + 2] <= b"\xff\xef":
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4], "big")
    return data.find(b"\xff\xd9", offset) < 0
