"""Which way is down for a 360° camera, which may be held at any angle.

The network judges an ordinary, level picture best. So such pictures are drawn all round, and levelled again.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array, grid_points, unit
from wa_rectify.camera.parametric_lens import EQUIDISTANT, ParametricLens
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.intrinsics.gravity import PredictedDown
from wa_rectify.network.inference import Network
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.mounting import axes_of

_VIEW = ParametricLens(320, 240, 160 / math.radians(52), EQUIDISTANT, 159.5, 119.5)
_YAWS_DEG = -40, 0, 40
_MAX_PASSES, _CONVERGED = 3, np.radians(2)


def mean_down(predicted: Sequence[PredictedDown]) -> Array:
    return unit(
        np.sum([weight / sigma_deg**2 * direction for direction, sigma_deg, weight in predicted], axis=0)
    )


def sphere_down(estimate: RigEstimate, inputs: Sequence[CameraInput], roughly: Array) -> Array:
    network, down = Network(inputs[0].model), roughly
    rays = _VIEW.rays(grid_points(np.arange(_VIEW.width), np.arange(_VIEW.height)))
    for _ in range(_MAX_PASSES):
        predicted = []
        for camera, lens, rotation in zip(inputs, estimate.ros_lenses, estimate.rotations, strict=True):
            level = axes_of(down, rotation[:, 2])
            for yaw_deg in _YAWS_DEG:
                view = level @ from_yaw_pitch_roll(yaw_deg)
                source = (
                    lens.project(rays @ (view.T @ rotation)).astype(np.float32).reshape(_VIEW.height, -1, 2)
                )
                found = network.predict([cv2.remap(camera.images.colours[0], source, None, cv2.INTER_LINEAR)])
                assert found.down is not None and found.down_sigma_deg
                predicted.append(PredictedDown(view @ found.down, found.down_sigma_deg, 1))
        # A bright floor may pass for a ceiling. The mount has settled which is which.
        predicted = [own for own in predicted if own.direction @ down > 0]
        before, down = down, mean_down(predicted) if predicted else down
        if before @ down > np.cos(_CONVERGED):
            break
    return down
