"""A car with four fisheyes, which drives along the street and around the square."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array, Rays, check_size
from wa_rectify.camera.lens import Lens
from wa_stitch.demo import props, tracer
from wa_stitch.demo.cameras import DemoCameras, imperfect_camera
from wa_stitch.demo.renderer import FLIP_Y, RIG_HEIGHT_M, distances_m
from wa_stitch.demo.scene import Scene, pack
from wa_stitch.demo.solids import Material, Vec3, block, placed
from wa_stitch.demo.street import ISLAND_HALF_LENGTH_M, ISLAND_Z_M, ROAD_LEVEL_M, build_street, road_rise_m
from wa_stitch.demo.vehicle_renderer import Pose, VehicleRenderer

LAP_S = 30.0
_FOV_DEG = 190.0
# Each camera's yaw and pitch in degrees, and its position.
_MOUNTS = {
    "front": (0.8, -24, (0.03, -0.68, 3.56)),
    "right": (91.5, -44, (1.02, -1.02, 2.1)),
    "back": (178.9, -30, (-0.06, -0.82, -0.9)),
    "left": (-88.7, -44, (-1.02, -1.02, 2.1)),
}
_TURN_RADIUS_M, _WHEELBASE_M = 7.0, 2.7
_START_S = 1.6


class DemoVehicle(DemoCameras):
    """A car of 4.4 m by 1.8 m, with cameras at the front, right, back and left. A lap takes `LAP_S`.

    Poses, rays and points are in the vehicle's frame: x right, y down and z forward, from the ground under
    the middle of the rear axle. `seed` chooses the street, and leaves the cameras and the route as they are.
    `pace` gives the time of the steady lap that it has reached, at each time.
    `grade` is that of a ramp on its way.
    """

    def __init__(
        self,
        size: tuple[int, int] = (640, 480),
        *,
        seed: int = 0,
        pace: Callable[[float], float] = float,
        grade: float = 0.0,
    ) -> None:
        check_size(*size, "The demo's frame")
        self._pace, self._grade, cameras = pace, grade, []
        for number, (name, (yaw, pitch, position_m)) in enumerate(_MOUNTS.items()):
            mount = Rotation.from_euler("YX", [yaw, pitch], degrees=True)
            cameras.append(imperfect_camera(number, name, size, _FOV_DEG, mount, np.array(position_m)))
        super().__init__(cameras, seed)

    @property
    def lenses(self) -> list[Lens]:
        return [camera.lens for camera in self.cameras]

    def hints(self) -> dict[str, Any]:
        """The true poses, laid out as a hints file."""
        cameras = {}
        for camera in self.cameras:
            angles = Rotation.from_matrix(camera.world_from_camera).as_euler("YXZ", degrees=True)
            hint = dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), angles.round(4).tolist(), strict=True))
            cameras[camera.name] = hint | {"position_m": camera.position_m.tolist(), "fixed": True}
        cameras["front"]["height_m"] = -float(self.cameras[0].position_m[1])
        return {"cameras": cameras}

    def rough_hints(self, seed: int = 0) -> dict[str, Any]:
        """As an installer gives them: angles by eye, and positions by tape."""
        rng = np.random.default_rng(seed)
        cameras: dict[str, dict[str, Any]] = {}
        for name, (yaw, pitch, position_m) in _MOUNTS.items():
            cameras[name] = {"yaw_deg": round(rng.normal(yaw, 4)), "pitch_deg": round(rng.normal(pitch, 5))}
            cameras[name]["position_m"] = rng.normal(position_m, 0.02).round(2).tolist()
        cameras["front"]["height_m"] = -cameras["front"]["position_m"][1]
        return {"cameras": cameras}

    def pose(self, seconds: float) -> Pose:
        """The rear wheels do not slip, so the vehicle points along its path."""
        (x, z), (dx, dz) = (_route()(self._pace(seconds) + _START_S, order).tolist() for order in (0, 1))
        yaw = float(np.arctan2(dx, dz))
        rear, front = (
            road_rise_m(x + ahead * np.sin(yaw), z + ahead * np.cos(yaw), self._grade)
            for ahead in (0, _WHEELBASE_M)
        )
        return Pose(x, z, yaw, float(rear), float(np.arcsin((front - rear) / _WHEELBASE_M)))

    def world_points(self, camera: int, points: ArrayLike, seconds: float = 0.0) -> Array:
        """What each pixel sees at that time, the vehicle's own body included, or NaN for the sky."""
        rays, position_m = self.world_rays(camera, points), self.cameras[camera].position_m
        pose, street = self.pose(seconds), build_street(self._seed, True, self._grade)
        in_street = pose.rotation() @ position_m + [
            pose.x_m,
            RIG_HEIGHT_M - ROAD_LEVEL_M - pose.rise_m,
            pose.z_m,
        ]
        distances = distances_m(street, in_street, rays @ pose.rotation().T, seconds)
        origin = tuple((position_m * FLIP_Y).tolist())
        tracer.trace_distances(_body(), origin, np.nan_to_num(rays * FLIP_Y, nan=1.0), distances)
        return position_m + rays * np.where(np.isfinite(distances), distances, np.nan)[:, None]

    def _renderer(self, position_m: Array, world_rays: Rays) -> VehicleRenderer:
        street = build_street(self._seed, True, self._grade)
        return VehicleRenderer(street, _body(), self.pose, position_m, world_rays)


@cache
def _route() -> CubicSpline:
    """Clockwise around the island, at a steady speed. The spline eases the steering into each turn."""
    angles = np.linspace(0, np.pi, 5)
    turn = _TURN_RADIUS_M * np.column_stack([np.sin(angles), np.cos(angles)]) + [ISLAND_HALF_LENGTH_M, 0]
    straight = np.linspace([-ISLAND_HALF_LENGTH_M, _TURN_RADIUS_M], turn[0], 5)[:-1]
    half = np.vstack([straight, turn[:-1]])
    waypoints = np.vstack([half, -half, half[:1]]) + np.array([0, ISLAND_Z_M])
    covered_m = np.append(0, np.linalg.norm(np.diff(waypoints, axis=0), axis=1).cumsum())
    return CubicSpline(LAP_S * covered_m / covered_m[-1], waypoints, bc_type="periodic")


@cache
def _body() -> Scene:
    """One of the street's cars, a little larger, and with bumpers for the cameras to see."""
    scale = 1.055

    def scaled(vector: Vec3) -> Vec3:
        return scale * vector[0], scale * vector[1], scale * vector[2]

    solids = [
        replace(own, centre=scaled(own.centre), half_size=scaled(own.half_size))
        for own in props.car(0x2C62A8)
    ]
    plastic = Material(0x30343A, grain=0, gloss=0.2)
    solids += [
        block((x - 0.3, x + 0.3), (0.3, 0.48), (-0.86, 0.86), plastic, (1, 0.2, 0.75)) for x in (-1.9, 1.9)
    ]
    return pack(placed(solids, 0, 1.25 * scale, turns=3), noise_shift=0.0)
