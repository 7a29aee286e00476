"""Rectifying turns a camera from its TF frame. The truth is OpenCV's stereo rectification."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch.rig.frames import pose_matrix
from wa_stitch.ros.tf_tree import frame_from_images


@pytest.mark.parametrize("frames", [("left", "right"), ("left", "left")])
def test_a_rectified_pair_is_parallel_and_a_baseline_apart(frames):
    right_from_left = pose_matrix(from_yaw_pitch_roll(4, -2, 3), (-0.2, 0.01, 0.02))
    lens = np.array([[300.0, 0, 320], [0, 300, 240], [0, 0, 1]]), np.zeros(5)
    rotation, shift = right_from_left[:3, :3].copy(), right_from_left[:3, 3:].copy()
    r1, r2, p1, p2, *_ = cv2.stereoRectify(*lens, *lens, (640, 480), rotation, shift)
    infos = [SimpleNamespace(r=r.ravel(), p=p.ravel()) for r, p in ((r1, p1), (r2, p2))]
    tf = {"left": np.eye(4), "right": np.linalg.inv(right_from_left)}

    left, right = (
        tf[frame] @ own for frame, own in zip(frames, frame_from_images(frames, infos), strict=True)
    )

    np.testing.assert_allclose(left, pose_matrix(r1.T, (0, 0, 0)), atol=1e-9)
    np.testing.assert_allclose(right, pose_matrix(r1.T, tf["right"][:3, 3]), atol=1e-9)
    np.testing.assert_array_equal(frame_from_images(frames, [None, None]), [np.eye(4)] * 2)
