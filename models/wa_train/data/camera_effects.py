"""What real cameras do to a picture, besides bending it."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from wa_rectify.arrays import Array, Image
from wa_train.frame import SIDE

_LINE = np.linspace(-1, 1, SIDE, dtype=np.float32)


def degrade(image: Image, rng: Generator) -> Image:
    """Vignetting, exposure, colour cast, focus, noise and JPEG."""
    vignette = 1 - rng.uniform(0, 0.25) * (_LINE[:, None] ** 2 + _LINE**2)
    saturation = 0 if rng.random() < 0.1 else rng.uniform(0.5, 1.4)
    colours = saturation * np.eye(3) + (1 - saturation) / 3
    colours *= np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06 * saturation, (3, 1)))
    tones = (np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25)) * 255).astype(np.float32)
    light = cv2.transform(cv2.LUT(image, tones), colours) * vignette[..., None]
    blur = rng.uniform(-0.8, 0.8)
    light = cv2.addWeighted(light, 1 - blur, cv2.GaussianBlur(light, (5, 5), 1), blur, 0)
    light += (rng.random(light.shape, np.float32) - 0.5) * min(rng.exponential(5), 30)
    image = np.clip(light, 0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        return image
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def obstruct(image: Image, rng: Generator) -> Image:
    """Sometimes a burnt-in clock, a privacy mask, or the bonnet of the vehicle."""
    image = image.copy()
    if rng.random() < 0.3:
        text = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*rng.integers(0, [2100, 13, 32, 24, 60, 60]))
        corner = int(rng.integers(2, SIDE // 2)), int(rng.choice([14, SIDE - 10]) + rng.integers(-4, 8))
        scale = rng.uniform(0.2, 0.4)
        for grey, thickness in ((0, 2), (255, 1)):
            cv2.putText(
                image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (grey,) * 3, thickness, cv2.LINE_AA
            )
    colour = (rng.uniform(0, 130) + rng.uniform(0, 30, 3)).tolist()
    if rng.random() < 0.1:
        (left, top), (width, height) = rng.integers(0, SIDE, 2), rng.integers(10, 60, 2)
        image[top : top + height, left : left + width] = colour
    if rng.random() < 0.12:
        centre = int(rng.normal(SIDE / 2, 15)), SIDE + 10
        axes = int(rng.integers(100, 260)), int(rng.integers(20, 65))
        cv2.ellipse(image, centre, axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
    return image


def image_circle(aspect: float, rng: Generator) -> Array:
    """(SIDE, SIDE, 1) light that a fisheye lets through when it does not cover the sensor's corners."""
    radius = np.hypot(_LINE * min(aspect, 1), _LINE[:, None] / max(aspect, 1))
    return np.clip((rng.uniform(0.92, 1.25) - radius) / rng.uniform(0.01, 0.06), 0.03, 1)[..., None]
