"""Views of panoramas through simulated lenses, with their exact geometry."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array, Image, Points, Rays
from wa_rectify.camera.parametric_lens import PINHOLE
from wa_train.data.lenses import SimulatedLens, ideal_curve
from wa_train.data.panoramas import look_up
from wa_train.frame import CELLS, SIDE, centres

_RAY_GRID = 128


@dataclass(frozen=True)
class LensView:
    lens: SimulatedLens
    world_from_camera: Array
    """Not quite a rotation: it may stretch the world along its axes, which keeps lines straight."""

    @property
    def down(self) -> Array:
        """A unit vector in the camera's optical frame."""
        down = np.linalg.solve(self.world_from_camera, [0, 1, 0])
        return down / np.linalg.norm(down)

    def perspective_field(self) -> Array:
        """(CELLS, CELLS, 3): the sine of each cell's elevation, and the way that is up in it."""
        points = centres(CELLS)
        here, right, below = (self.lens.rays(points + step) for step in ([0, 0], [1e-3, 0], [0, 1e-3]))
        east = np.cross(self.down, here)
        east_x, east_y = ((east * ray).sum(axis=1) for ray in (right, below))
        length = np.hypot(east_x, east_y) + 1e-12
        return np.column_stack([-here @ self.down, east_y / length, -east_x / length]).reshape(
            CELLS, CELLS, 3
        )

    def ray_planes(self, side: int = 2 * SIDE) -> Array:
        """(3, side, side) world rays. Twice the network's size, so that aliasing can be averaged away."""
        # One more ray beyond each edge, since resizing does not extrapolate.
        margin = 1 + 2 / _RAY_GRID
        rays = self._world_rays(centres(_RAY_GRID + 2) * margin).astype(np.float32)
        padded = round(side * margin)
        crop = slice((padded - side) // 2, (padded - side) // 2 + side)
        planes = rays.T.reshape(3, _RAY_GRID + 2, _RAY_GRID + 2)
        return np.stack([cv2.resize(plane, (padded, padded))[crop, crop] for plane in planes])

    def render(self, panorama: Image) -> Image:
        return at_network_size(look_up(panorama, self.ray_planes()))

    def _world_rays(self, points: Points) -> Rays:
        return self.lens.rays(points) @ self.world_from_camera.T


def at_network_size(image: Image) -> Image:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def pinhole_view(fov_deg: float, world_from_camera: Array) -> LensView:
    return LensView(SimulatedLens.with_fov(1, fov_deg, ideal_curve(PINHOLE)), world_from_camera)


def random_photo(panorama: Image, rng: Generator) -> Image:
    """What an ordinary camera would see."""
    return pinhole_view(rng.uniform(45, 85), pose(rng.uniform(0, 360), rng.normal(0, 10), 0)).render(panorama)


def pose(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Array:
    return Rotation.from_euler("YXZ", [yaw_deg, pitch_deg, roll_deg], degrees=True).as_matrix()


def random_pose(yaw_deg: float, rng: Generator) -> Array:
    """Most cameras are near level. Others look down from a pole or a bumper, and a few look anywhere."""
    pitches = rng.normal(-3, 9), rng.uniform(-55, 10), np.degrees(np.arcsin(rng.uniform(-1, 1)))
    pitch = rng.choice(pitches, p=[0.6, 0.29, 0.11])
    return pose(yaw_deg, pitch, random_roll_deg(rng))


def random_roll_deg(rng: Generator) -> float:
    """Upright, on a side or upside down, or crooked by any angle."""
    upright = rng.normal(0, 2.5 if rng.random() < 0.85 else 12)
    rolls = upright, upright + 90 * rng.integers(1, 4), rng.uniform(0, 360)
    return float(rng.choice(rolls, p=[0.55, 0.2, 0.25]))
