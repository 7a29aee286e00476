"""Two cameras' overlap, warped to one view in which the ground and the far distance should line up.

Rows are epipolar lines. An error in a camera's tilt then shifts a patch, and hardly changes its shape.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from wa_rectify.arrays import Array, Points, Rays, frame_margin, grid_points, rescale, unit
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.drive.ground import MIN_DEPRESSION
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.surface import ScenePoints, Surface, rays_from

_HALF_ANGLES = np.radians([66, 75])
_NODE_PX, _SPARE_PX = 6, 25
_NOISE_LEVELS = 0.7
_GROUND = Surface(ground_m=0)
# How far a first estimate errs: radians, camera heights, and shares of a ray's angle from the axis.
_ROTATION_SIGMA, _POSITION_SIGMA, _LENS_SIGMAS = 0.09, 0.06, (0.04, 0.03, 0.02)
_GIVEN_LENS_SHARE, _STEP = 0.2, 1e-3


class RectifiedPair:
    def __init__(
        self, inputs: Sequence[CameraInput], estimate: RigEstimate, pair: Pair, step_px: float
    ) -> None:
        self.pair, self._estimate, self._step_px = pair, estimate, step_px
        self.step = step = step_px / min(estimate.ros_lenses[camera].fx for camera in pair)
        """The angle of a pixel."""
        first, second = estimate.driven.positions[list(pair)]
        across, self._viewpoint = unit(second - first), (first + second) / 2
        self.baseline = float(np.linalg.norm(second - first)) / estimate.driven.height
        """In camera heights."""
        level = np.cross(across, [0, 1, 0])
        ahead = unit(level * sum(level @ estimate.rotations[camera][:, 2] for camera in pair))
        self._axes = np.array([across, np.cross(ahead, across), ahead])
        self._lens_share = _GIVEN_LENS_SHARE if all(inputs[camera].given_lens for camera in pair) else 1.0
        self._corner = -_HALF_ANGLES
        around = grid_points(*(np.linspace(0, 2 * half / step, 60) for half in _HALF_ANGLES))
        margins = [self._projected(camera, self._scene(around))[1] / step_px for camera in pair]
        shared = around[np.minimum(*margins) >= min(np.minimum(*margins).max(), -_SPARE_PX)]
        self._corner = self._corner + step * shared.min(axis=0)
        columns, rows = (
            rescale(np.arange(side // _NODE_PX + 5), _NODE_PX) for side in np.ptp(shared, axis=0)
        )
        scene = self._scene(grid_points(columns, rows))
        self.details: list[Array] = []
        """Each camera's image, band-passed and of even contrast. Zero where it sees nothing."""
        self.is_seen: list[Array] = []
        self._sources: list[Array] = []
        for camera in pair:
            images, samples = inputs[camera].images, round(step_px)
            source, margin = self._projected(camera, scene)
            source, margin = np.float32(source).reshape(len(rows), -1, 2), margin.reshape(len(rows), -1)
            grey = cv2.remap(images.greys[-1], _enlarged(source, samples), None, cv2.INTER_LINEAR)
            grey = cv2.resize(np.float32(grey), None, None, 1 / samples, 1 / samples, cv2.INTER_AREA)
            is_ignored = cv2.remap(np.uint8(images.ignored), _enlarged(source), None, cv2.INTER_NEAREST)
            self.is_seen.append(is_seen := (_enlarged(margin.astype(np.float32)) > 2) & (is_ignored == 0))
            self.details.append(_detail(grey, is_seen.astype(np.float32)))
            self._sources.append(source)

    def is_ground(self, points: Points) -> Array:
        return self._rays(points)[:, 1] > MIN_DEPRESSION

    def tracks(self, points: Points, shifts: Points, information: Array) -> Tracks:
        """Matches of this view, in the cameras' working pixels."""
        whitening, pixels, whitenings = np.linalg.cholesky(information).swapaxes(1, 2) * self._step_px, [], []
        for side, own in enumerate((points, points + shifts)):
            slopes = np.dstack(
                [self._in_camera(side, own + step) - self._in_camera(side, own - step) for step in np.eye(2)]
            )
            pixels.append(self._in_camera(side, own))
            whitenings.append(whitening @ np.linalg.pinv(slopes / 2))
        ids = np.tile(np.arange(len(points)), 2)
        tracks = Tracks.of(
            ids, 0 * ids, np.repeat(self.pair, len(points)), np.vstack(pixels), np.vstack(whitenings)
        )
        return tracks.with_ground(np.where(self.is_ground(points), 0, OFF_GROUND), np.ones(len(points)))

    def _projected(self, camera: int, scene: ScenePoints) -> tuple[Points, Array]:
        """Each point's pixel, and how far inside the camera's view that is."""
        lens, local = self._estimate.ros_lenses[camera], self._local(camera, scene)
        pixels = lens.project(local)
        return pixels, np.minimum(frame_margin(pixels, *lens.size), lens.reach(local))

    def _rays(self, points: Points) -> Rays:
        x, y = (points * self.step + self._corner).T
        return np.column_stack([np.sin(x), np.cos(x) * np.sin(y), np.cos(x) * np.cos(y)]) @ self._axes

    def _in_camera(self, side: int, points: Points) -> Points:
        """The working pixels from which these points were read."""
        nodes, source = rescale(points, 1 / _NODE_PX).T[::-1], self._sources[side]
        return np.column_stack(
            [map_coordinates(source[..., axis], nodes, float, 1, "nearest") for axis in (0, 1)]
        )

    def flow_basis(self, points: Points) -> Array:
        """(N, 2, unknowns): the shift between the two images for each typical error of the estimate."""
        motion, scene = self._estimate.driven, self._scene(points)
        poses, lenses = [], []
        for camera in self.pair:
            position, rotation = motion.positions[camera], self._estimate.rotations[camera]
            rays, local = rays_from(position, scene), self._local(camera, scene)
            turned = [rays + _STEP * _ROTATION_SIGMA * np.cross(axis, rays) for axis in np.eye(3)]
            moved = position + _STEP * _POSITION_SIGMA * motion.height * np.eye(3)
            poses += [self._points(position, own) for own in turned] + [
                self._points(own, rays) for own in moved
            ]
            bent = local + _STEP * self._lens_share * _lens_errors(local)
            lenses.append(np.array([self._points(position, own @ rotation.T) for own in bent]))
        # The lenses are of one make, and share their errors.
        return np.vstack([np.array(poses) - points, lenses[1] - lenses[0]]).transpose(1, 2, 0) / _STEP

    def _scene(self, points: Points) -> ScenePoints:
        return _GROUND.points(self._viewpoint, self._rays(points))

    def _local(self, camera: int, scene: ScenePoints) -> Rays:
        return rays_from(self._estimate.driven.positions[camera], scene) @ self._estimate.rotations[camera]

    def _points(self, position: Array, rays: Rays) -> Points:
        x, y, z = self._axes @ rays_from(self._viewpoint, _GROUND.points(position, rays)).T
        return (np.column_stack([np.arcsin(x), np.arctan2(y, z)]) - self._corner) / self.step


def _lens_errors(rays: Rays) -> Array:
    """How rays move for an error of the focal length, of the pixel aspect, and of the distortion."""
    angles = np.arccos(rays[:, 2:].clip(-1, 1))
    outward = angles * unit(rays * rays[:, 2:] - [0, 0, 1])
    downward = angles * unit(rays[:, :2])[:, 1:] * ([0, 1, 0] - rays * rays[:, 1:2])
    return np.reshape(_LENS_SIGMAS, (3, 1, 1)) * [outward, downward, outward * (angles**2 - 1)]


def _enlarged(nodes: Array, samples: int = 1) -> Array:
    return cv2.resize(nodes, None, None, samples * _NODE_PX, samples * _NODE_PX)


def _detail(grey: Array, seen: Array) -> Array:
    near, far = (cv2.GaussianBlur(seen, (0, 0), sigma) + 1e-3 for sigma in (0.8, 4))
    detail = seen * (
        cv2.GaussianBlur(grey * seen, (0, 0), 0.8) / near - cv2.GaussianBlur(grey * seen, (0, 0), 4) / far
    )
    return detail / np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4) / far + _NOISE_LEVELS**2)
