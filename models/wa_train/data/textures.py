"""Square textures for the surfaces of built scenes."""

import cv2
import numpy as np
from numpy.random import Generator

from wa_rectify.arrays import Array, Image
from wa_train.data.lens_views import pose
from wa_train.data.panoramas import look_up
from wa_train.data.scenes import Scenes

TEXTURE_SIDE = 128
_SIZE = TEXTURE_SIDE, TEXTURE_SIDE
_LINE = np.linspace(-1, 1, TEXTURE_SIDE, dtype=np.float32)
_PINHOLE_RAYS = np.stack([*np.meshgrid(_LINE, _LINE), np.ones(_SIZE, np.float32)])


def random_colour(rng: Generator, darkest: float = 20, lightest: float = 235) -> Array:
    """Mostly near grey, as built things are."""
    return np.clip(rng.uniform(darkest, lightest) * np.exp(rng.normal(0, rng.choice([0.04, 0.3]), 3)), 0, 255)


def plain(colour: Array, rng: Generator) -> Image:
    """Paint, concrete or tarmac."""
    stains = cv2.resize(rng.standard_normal((8, 8), np.float32), _SIZE, interpolation=cv2.INTER_CUBIC)
    shade = 1 + rng.uniform(0, 0.05) * stains + rng.uniform(0, 0.08) * rng.standard_normal(_SIZE, np.float32)
    return cv2.convertScaleAbs(shade[..., None] * colour.astype(np.float32))


def panels(rng: Generator) -> Image:
    """Tiles, planks, windows or shelves."""
    texture, colour = plain(random_colour(rng), rng), random_colour(rng)
    xs, ys = (np.linspace(0, TEXTURE_SIDE, rng.choice([1, 2, 3, 4, 8]) + 1) for _ in range(2))
    gap_x, gap_y = np.maximum(rng.choice([0.02, 0.25]) * rng.uniform(0.4, 1.2, 2) * [xs[1], ys[1]], 0.6)
    variety = rng.choice([0.03, 0.3])
    for x in xs[:-1]:
        for y in ys[:-1]:
            corners = np.round([[x + gap_x, y + gap_y], [x + xs[1] - gap_x, y + ys[1] - gap_y]]).astype(int)
            cv2.rectangle(texture, *corners.tolist(), (colour * rng.normal(1, variety)).tolist(), cv2.FILLED)
    return texture


def chequers(rng: Generator) -> Image:
    squares = np.indices([int(rng.integers(3, 11))] * 2).sum(axis=0) % 2
    colours = np.array([random_colour(rng, 10, 70), random_colour(rng, 150, 250)], np.uint8)
    return cv2.resize(colours[squares], _SIZE, interpolation=cv2.INTER_NEAREST)


def ground(scenes: Scenes, rng: Generator) -> Image:
    """What lies under a panorama's tripod."""
    return _view(scenes, pose(rng.uniform(0, 360), -90, 0), rng.uniform(0.8, 1.6), rng)


def picture(scenes: Scenes, rng: Generator) -> Image:
    """An upright photograph, or a level look into a panorama."""
    if scenes.photos and rng.random() < 0.6:
        return cv2.resize(
            scenes.photos[rng.integers(len(scenes.photos))], _SIZE, interpolation=cv2.INTER_AREA
        )
    return _view(scenes, pose(rng.uniform(0, 360), 0, 0), rng.uniform(0.15, 0.4), rng)


def _view(scenes: Scenes, world_from_camera: Array, spread: float, rng: Generator) -> Image:
    rays = np.tensordot((world_from_camera * [spread, spread, 1]).astype(np.float32), _PINHOLE_RAYS, 1)
    return look_up(scenes.panoramas[rng.integers(len(scenes.panoramas))], rays)
