"""Two cameras' overlap, warped to one view in which the ground and the far distance should line up.

Rows are epipolar lines. An error in a camera's tilt then shifts a patch, and hardly changes its shape.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from wa_rectify.arrays import Array, Points, Rays, frame_margin, grid_points, rescale, unit
from wa_rectify.camera.lens import Lens
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.drive.ground import MIN_DEPRESSION
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.surface import ScenePoints, rays_from

_HALF_ANGLES = np.radians([66, 75])
_MAX_AXIS_ANGLE = np.radians(150)
_NODE_PX, _SPARE_PX = 6, 25
_NOISE_LEVELS = 0.7
_MIN_SPREAD, _MIN_SPREAD_WITH_OUTLINE = 0.5, 0.1

# How far a first estimate errs: radians, camera heights, and shares of a ray's angle from the axis.
_ROTATION_SIGMA, _POSITION_SIGMA, _LENS_SIGMAS = 0.09, 0.06, (0.04, 0.03, 0.02)
_KNOWN_LENS_SHARE, _STEP = 0.2, 1e-3


class RectifiedImage(NamedTuple):
    detail: Array
    """Band-passed, and of even contrast. Zero where the camera sees nothing."""
    is_seen: Array


def neighbours(cameras: Sequence[Camera]) -> list[Pair]:
    """Cameras that follow each other round a vehicle, and that stand apart."""
    # The top of the picture says which way a camera faces when it looks straight down.
    axes = unit(np.reshape([camera.rig_from_camera @ [0, -0.2, 1] for camera in cameras], (-1, 3)))
    order = np.argsort(np.arctan2(axes[:, 0], axes[:, 2])).tolist()
    return [
        (first, second)
        for first, second in zip(order, order[1:] + order[:1], strict=True)
        if np.cross(axes[first], axes[second])[1] > 0
        and axes[first] @ axes[second] > np.cos(_MAX_AXIS_ANGLE)
        and cameras[first].position_m[::2] != cameras[second].position_m[::2]
    ]


def spread(cameras: Sequence[Camera]) -> float:
    """The longest baseline of neighbours, in their heights above the ground. Zero with no ground."""
    ends = [np.array([cameras[index].position_m for index in pair]) for pair in neighbours(cameras)]
    heights = [cameras[0].surface.ground_m - own[:, 1].mean() for own in ends]
    return float(
        max((math.dist(*own) / height for own, height in zip(ends, heights, strict=True)), default=0)
    )


def is_vehicle(cameras: Sequence[Camera]) -> bool:
    """Whether the cameras stand apart round an outline, or further apart than on a mast."""
    return spread(cameras) > (_MIN_SPREAD_WITH_OUTLINE if cameras[0].surface.outline else _MIN_SPREAD)


class RectifiedPair:
    def __init__(
        self,
        pair: Pair,
        cameras: Sequence[Camera],
        lenses: Sequence[Lens],
        step_px: float,
        are_lenses_known: bool = True,
    ) -> None:
        """`lenses` describe each camera's images. A pixel of this view spans `step_px` of theirs."""
        self.pair, self._step_px, self._lens_share = (
            pair,
            step_px,
            _KNOWN_LENS_SHARE if are_lenses_known else 1,
        )
        self._cameras, self._lenses = [cameras[index] for index in pair], [lenses[index] for index in pair]
        self.step = step_px / min(lens.fx for lens in self._lenses)
        """The angle of a pixel."""
        first, second = np.array([camera.position_m for camera in self._cameras])
        across, self._viewpoint, self._ground = (
            unit(second - first),
            (first + second) / 2,
            cameras[0].surface.flat,
        )
        self._height = self._ground.ground_m - self._viewpoint[1]
        self.baseline = float(np.linalg.norm(second - first) / self._height)
        """In camera heights."""
        level = np.cross(across, [0, 1, 0])
        ahead = unit(level * sum(level @ camera.rig_from_camera[:, 2] for camera in self._cameras))
        self._axes, self._corner = np.array([across, np.cross(ahead, across), ahead]), -_HALF_ANGLES
        around = grid_points(*(np.linspace(0, 2 * half / self.step, 60) for half in _HALF_ANGLES))
        margins = self._projected(around)[..., 2].min(axis=0) / step_px
        shared = around[margins >= min(margins.max(), -_SPARE_PX)]
        self._corner = self._corner + self.step * shared.min(axis=0)
        columns, rows = (
            rescale(np.arange(side // _NODE_PX + 5), _NODE_PX) for side in np.ptp(shared, axis=0)
        )
        self._nodes = self._projected(grid_points(columns, rows)).reshape(2, len(rows), len(columns), 3)

    def warped(self, side: int, grey: Array, ignored: Array | None = None) -> RectifiedImage:
        nodes, samples = self._nodes[side], round(self._step_px)
        fine = cv2.remap(grey, _enlarged(nodes[..., :2], samples), None, cv2.INTER_LINEAR)
        is_seen = _enlarged(nodes[..., 2]) > 2
        if ignored is not None:
            is_seen &= cv2.remap(np.uint8(ignored), _enlarged(nodes[..., :2]), None, cv2.INTER_NEAREST) == 0
        grey = cv2.resize(np.float32(fine), is_seen.shape[::-1], interpolation=cv2.INTER_AREA)
        return RectifiedImage(_detail(grey, is_seen.astype(np.float32)), is_seen)

    def is_ground(self, points: Points) -> Array:
        return self._rays(points)[:, 1] > MIN_DEPRESSION

    def tracks(self, points: Points, shifts: Points, information: Array) -> Tracks:
        """Matches of this view, in the pixels of the cameras' images."""
        whitening, pixels, whitenings = np.linalg.cholesky(information).swapaxes(1, 2) * self._step_px, [], []
        for side, own in enumerate((points, points + shifts)):
            slopes = [self._source(side, own + step) - self._source(side, own - step) for step in np.eye(2)]
            pixels.append(self._source(side, own))
            whitenings.append(whitening @ np.linalg.pinv(np.dstack(slopes) / 2))
        ids, cameras = np.tile(np.arange(len(points)), 2), np.repeat(self.pair, len(points))
        tracks = Tracks.of(ids, 0 * ids, cameras, np.vstack(pixels), np.vstack(whitenings))
        return tracks.with_ground(np.where(self.is_ground(points), 0, OFF_GROUND), np.ones(len(points)))

    def flow_basis(self, points: Points, travel: float = 0.0) -> Array:
        """(N, 2, errors): the shift from the first image to the second, for each typical error of the rig.

        The errors are each camera's rotation and position, and then those of the lens that both share.
        `travel` is how far the vehicle may drive between the two frames, in camera heights.
        """
        scene, poses, lenses = self._scene(points), [], []
        for camera in self._cameras:
            position, rays, local = (
                camera.position_m,
                rays_from(camera.position_m, scene),
                camera.to_optical(scene),
            )
            turned = rays + _STEP * _ROTATION_SIGMA * np.cross(np.eye(3)[:, None], rays)
            moved = position + _STEP * self._height * np.diag(np.hypot(_POSITION_SIGMA, [0, 0, travel]))
            bent = (local + _STEP * self._lens_share * _lens_errors(local)) @ camera.rig_from_camera.T
            poses.append(
                np.array(
                    [
                        *(self._points(position, own) for own in turned),
                        *(self._points(own, rays) for own in moved),
                    ]
                )
            )
            lenses.append(np.array([self._points(position, own) for own in bent]))
        return (
            np.vstack([poses[0] - points, points - poses[1], lenses[0] - lenses[1]]).transpose(1, 2, 0)
            / _STEP
        )

    @staticmethod
    def relative_rotation(errors: Array) -> Array:
        """How much further the second camera is rotated than the first, as a vector in the rig's frame."""
        return _ROTATION_SIGMA * (errors[6:9] - errors[:3])

    def _rays(self, points: Points) -> Rays:
        x, y = (points * self.step + self._corner).T
        return np.column_stack([np.sin(x), np.cos(x) * np.sin(y), np.cos(x) * np.cos(y)]) @ self._axes

    def _scene(self, points: Points) -> ScenePoints:
        return self._ground.points(self._viewpoint, self._rays(points))

    def _points(self, position: Sequence[float], rays: Rays) -> Points:
        """Where this view shows what is seen along these rays."""
        x, y, z = self._axes @ rays_from(self._viewpoint, self._ground.points(position, rays)).T
        return (np.column_stack([np.arcsin(x), np.arctan2(y, z)]) - self._corner) / self.step

    def _projected(self, points: Points) -> Array:
        """For each camera and point: its x and y, and how far inside the camera's view that is."""
        scene, sides = self._scene(points), []
        for camera, lens in zip(self._cameras, self._lenses, strict=True):
            pixels, reach = camera.project_through(lens, scene)
            margins = frame_margin(pixels, *lens.size), reach, lens.fx * camera.body_clearance(scene)
            sides.append(np.column_stack([pixels, np.min(margins, axis=0)]))
        return np.nan_to_num(np.array(sides, np.float32), nan=-1e3)

    def _source(self, side: int, points: Points) -> Points:
        nodes, at = self._nodes[side], rescale(points, 1 / _NODE_PX).T[::-1]
        return np.column_stack(
            [map_coordinates(nodes[..., axis], at, float, 1, "nearest") for axis in (0, 1)]
        )


def _lens_errors(rays: Rays) -> Array:
    """How rays move for an error of the focal length, of the pixel aspect, and of the distortion."""
    angles = np.arccos(rays[:, 2:].clip(-1, 1))
    outward = angles * unit(rays * rays[:, 2:] - [0, 0, 1])
    downward = angles * unit(rays[:, :2])[:, 1:] * ([0, 1, 0] - rays * rays[:, 1:2])
    return np.reshape(_LENS_SIGMAS, (3, 1, 1)) * [outward, downward, outward * (angles**2 - 1)]


def _enlarged(nodes: Array, samples: int = 1) -> Array:
    return cv2.resize(nodes, None, None, samples * _NODE_PX, samples * _NODE_PX)


def _detail(grey: Array, seen: Array) -> Array:
    def mean(image: Array, sigma: float) -> Array:
        return cv2.GaussianBlur(image * seen, (0, 0), sigma) / (cv2.GaussianBlur(seen, (0, 0), sigma) + 1e-6)

    detail = seen * (mean(grey, 0.8) - mean(grey, 4))
    return detail / np.sqrt(mean(detail * detail, 4) + _NOISE_LEVELS**2)
