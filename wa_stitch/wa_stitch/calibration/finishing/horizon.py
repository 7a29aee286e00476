"""Levelling the rig: down comes from the pictures, and forward from the cameras' layout."""

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.arcs import Arcs
from wa_rectify.intrinsics.gravity import Mount, PredictedDown, find_down, has_upright_lines
from wa_stitch.calibration.finishing.heading import earlier_axes
from wa_stitch.calibration.finishing.sphere_down import mean_down, sphere_down
from wa_stitch.calibration.inputs import CameraInput, closes_sphere
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.mounting import axes_of, middle_of_fan, mount_down

# Negative log priors: of a rig with no camera upright, and of one that is not even square to the ground.
_TURNED_COST, _CROOKED_COST = 2.0, 2.0
_MIN_OUTWARD = 0.1
_SQUARE_MOUNT = np.radians(3)


def level_axes(estimate: RigEstimate, inputs: Sequence[CameraInput], earlier: Sequence[Array]) -> Array:
    """The rig's axes in the estimate's frame, as columns: y straight down, and z amid the cameras.

    Hinted rotations keep their forward direction, and fixed ones also their down, unless they are relative.
    `earlier` has the previous rig's axes, as each camera implies them. Their heading is kept, and their down
    too if it still holds.
    """
    if any(camera.is_fixed and not camera.hint.is_relative for camera in inputs):
        return np.eye(3)
    rotations, is_hinted = np.array(estimate.rotations), inputs[0].hinted_rotation is not None
    arcs = _straight_arcs(estimate, inputs)
    predicted = [
        found._replace(direction=rotation @ found.direction)
        for camera, rotation in zip(inputs, rotations, strict=True)
        for found in camera.predicted_downs
    ]
    mounts = [Mount(np.eye(3), 0, _is_ring(rotations))] if is_hinted else likely_mounts(rotations, predicted)
    if inputs[0].hint.is_relative:
        mounts += likely_mounts(rotations, predicted)
    down = find_down(arcs, mounts, predicted)
    if predicted and not is_hinted and closes_sphere(inputs, rotations):
        mounts, predicted = [_sphere_mount(mounts, sphere_down(estimate, inputs, down), rotations)], []
        down = find_down(arcs, mounts, predicted)
    if not earlier:
        return axes_of(down, np.array([0, 0, 1]) if is_hinted else _forward(down, estimate, inputs))
    kept = earlier_axes(earlier, down)
    return axes_of(find_down(arcs, mounts, predicted, kept[:, 1]), kept[:, 2])


def horizon_warnings(estimate: RigEstimate, inputs: Sequence[CameraInput], down: Array) -> list[str]:
    """A hint or a ring's plane holds the horizon. Otherwise only upright lines make it exact."""
    is_hinted = inputs[0].hinted_rotation is not None and not inputs[0].hint.is_relative
    if closes_sphere(inputs, estimate.rotations) and not (is_hinted or inputs[0].predicted_downs):
        return ["With no network, this camera is taken to be upright. To level it, use the shipped model."]
    is_held = is_hinted or _is_ring(np.array(estimate.rotations))
    if is_held or has_upright_lines(_straight_arcs(estimate, inputs), down):
        return []
    return [
        "No upright edges are in view, so the horizon may be several degrees off. Show the cameras a "
        "building or a post, or give their yaw and pitch as hints."
    ]


def _straight_arcs(estimate: RigEstimate, inputs: Sequence[CameraInput]) -> Arcs:
    straight = [camera.lines.straight(lens) for camera, lens in zip(inputs, estimate.lenses, strict=True)]
    return Arcs.joined(list(map(Arcs.of, straight, estimate.lenses, estimate.rotations)))


def likely_mounts(rotations: Array, predicted: Sequence[PredictedDown]) -> list[Mount]:
    """Each side of the first camera may face down. With no network, the first of these wins."""
    right, below = rotations[0, :, :2].T
    downs = [mount_down(rotations, side) for side in (below, -below, right, -right)]
    costs = [0 if (rotations[:, :, 1] @ down).max() > 0.7 else _TURNED_COST for down in downs]
    if predicted:
        downs.append(mean_down(predicted))
    return [
        Mount(axes_of(down, middle_of_fan(down, rotations)), cost, _is_ring(rotations))
        for down, cost in zip(downs, [*costs, _CROOKED_COST], strict=False)
    ]


def _sphere_mount(usual: Sequence[Mount], down: Array, rotations: Array) -> Mount:
    """One that nearly stands on a side of its own is on a tripod or a bracket."""
    nearest = max(usual[:-1], key=lambda mount: mount.axes[:, 1] @ down)
    is_square = nearest.axes[:, 1] @ down > np.cos(_SQUARE_MOUNT)
    return nearest if is_square else Mount(axes_of(down, rotations[0, :, 2]), 0, is_ring=True)


def _is_ring(rotations: Array) -> bool:
    return bool(np.linalg.norm(rotations[:, :, 2].mean(axis=0)) < 0.3)


def _forward(down: Array, estimate: RigEstimate, inputs: Sequence[CameraInput]) -> Array:
    """By the hinted positions, if the cameras face away from each other. Else by their layout."""
    rotations = np.array(estimate.rotations)
    right, _, ahead = axes_of(down, rotations[0, :, 2]).T
    if inputs[0].hint.position_m:
        x, _, z = np.array([camera.hint.position_m for camera in inputs]).T
        outward = z - z.mean() + 1j * (x - x.mean())
        turn = (rotations[:, :, 2] @ (ahead + 1j * right)) @ outward.conj()
        if abs(turn) > _MIN_OUTWARD * np.abs(outward).sum():
            return turn.real * ahead + turn.imag * right
    fov = np.radians(np.mean([max(lens.fov_deg) for lens in estimate.ros_lenses]))
    return middle_of_fan(down, rotations, fov)
