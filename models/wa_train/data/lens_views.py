"""Full-frame views of panoramas through realistic lenses, with their exact geometry."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array, Image, Points
from wa_rectify.lens_shape import PINHOLE, LensShape, angle_at, radius_at
from wa_train.frame import CELLS, SIDE, centres, nodes

_COMMON_ASPECTS = (4 / 3, 4 / 3, 16 / 9, 16 / 9, 3 / 2, 16 / 10, 5 / 4, 1.0)
_RAY_GRID = 128
_HEIGHT = 1000


@dataclass(frozen=True)
class LensView:
    lens: LensShape
    world_from_camera: Array
    """Not quite a rotation: it may stretch the world upward, which keeps lines straight and walls upright."""

    @property
    def aspect(self) -> float:
        return self.lens.width / self.lens.height

    @property
    def fov_deg(self) -> float:
        """Along the longer side."""
        radius = max(self.lens.width, self.lens.height) / 2 / self.lens.focal
        return float(2 * np.degrees(angle_at(np.array(radius), self.lens.curve)))

    @property
    def shrink(self) -> float:
        """The share by which the lens pulls in a point that a pinhole would put half a diagonal out."""
        return float(1 - self._scale(np.array(self.lens.half_diagonal)))

    def warp(self) -> Points:
        """Where the lens puts each node of the pinhole picture with its size, centre and focal length."""
        axis = np.array([self.lens.cx, self.lens.cy])
        outward = self._pixels(nodes()) - axis
        moved = axis + outward * self._scale(np.hypot(*outward.T) + 1e-9)[:, None]
        return (moved + 0.5) / [self.lens.width / 2, self.lens.height / 2] - 1

    def upright(self) -> Array:
        """(CELLS, CELLS, 3): the sine of each cell's elevation, and the way that vertical lines run in it."""
        points = centres(CELLS)
        here, right, down = (self._world_rays(points + step) for step in ([0, 0], [1e-3, 0], [0, 1e-3]))
        east_x, east_y = (here[:, 2] * ray[:, 0] - here[:, 0] * ray[:, 2] for ray in (right, down))
        length = np.hypot(east_x, east_y) + 1e-12
        return np.column_stack([-here[:, 1], east_y / length, -east_x / length]).reshape(CELLS, CELLS, 3)

    def render(self, panorama: Image) -> Image:
        """Drawn at twice the size and averaged, so that aliasing does not betray the field of view."""
        rays = self._world_rays(centres(_RAY_GRID)).astype(np.float32).T.reshape(3, _RAY_GRID, _RAY_GRID)
        x, y, z = (cv2.resize(plane, (2 * SIDE, 2 * SIDE)) for plane in rays)
        height, width = panorama.shape[:2]
        u = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * width - 0.5
        v = np.clip((np.arctan2(y, np.sqrt(x * x + z * z)) / np.pi + 0.5) * height - 0.5, 0, height - 1)
        image = cv2.remap(panorama, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)

    def _scale(self, pinhole_radius: Array) -> Array:
        tangent = pinhole_radius / self.lens.focal
        return radius_at(np.arctan(tangent), self.lens.curve) / tangent

    def _pixels(self, points: Points) -> Points:
        return (points + 1) * [self.lens.width / 2, self.lens.height / 2] - 0.5

    def _world_rays(self, points: Points) -> Array:
        return self.lens.rays(self._pixels(points)) @ self.world_from_camera.T


def random_view(rng: Generator) -> LensView:
    aspect = rng.choice(_COMMON_ASPECTS) if rng.random() < 0.85 else np.exp(rng.uniform(-0.7, 0.95))
    lens = LensShape.centred(round(_HEIGHT * aspect), _HEIGHT, *_random_optics(rng))
    right, down = rng.normal(0, 0.008 * lens.width, 2)
    return LensView(replace(lens, cx=lens.cx + right, cy=lens.cy + down), _random_pose(rng))


def random_photo(panorama: Image, rng: Generator) -> Image:
    """What an ordinary camera would see."""
    lens = LensShape.centred(SIDE, SIDE, rng.uniform(45, 85), PINHOLE)
    return LensView(lens, _random_pose(rng)).render(panorama)


def _random_optics(rng: Generator) -> tuple[float, float]:
    """A field of view and a curve. The wider a real lens is, the farther it is from a pinhole."""
    kind = rng.random()
    if kind < 0.18:
        return rng.uniform(40, 115), PINHOLE * min(rng.uniform(0.75, 1.4), 1)
    if kind < 0.75:
        fov_deg, rate = rng.triangular(55, 105, 150), rng.uniform(-0.4, 0.85)
    else:
        fov_deg, rate = rng.uniform(130, 200), rng.uniform(-0.5, 0.5)
    return fov_deg, rate**2 / (3 if rate > 0 else -6)


def _random_pose(rng: Generator) -> Array:
    """Mostly near level. Some look well down, as from a pole or a bumper, and a few are askew."""
    pitch = rng.normal(-3, 10) if rng.random() < 0.72 else rng.uniform(-50, 25)
    roll = rng.normal(0, 2.5 if rng.random() < 0.85 else 12)
    turn = Rotation.from_euler("YXZ", [rng.uniform(0, 360), pitch, roll], degrees=True)
    return np.diag([1, np.exp(rng.normal(0, 0.15)), 1]) @ turn.as_matrix()
