"""What is known of any wheeled vehicle's motion, and the gauge of a drive."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.least_squares import ResidualBlock, Solution, prior_block, stepped
from wa_stitch.calibration.adjustment.motion import Motion, PoseSigma
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.inputs import CameraInput

# As shares of a typical step: how far the vehicle slides sideways, and how far it lifts.
_SLIP_SIGMA, _LIFT_SIGMA = 0.01, 0.01
_TILT_SIGMA, _PARKED_TILT_SIGMA = np.radians([2, 0.7])
_ROTATION_SIGMA = np.radians(20)
# Many cameras are synchronised and have global shutters. Heavy tails let the evidence say otherwise.
_DELAY_SIGMA_S, _READOUT_SIGMA_S = 0.01, 0.005
# In camera heights: how far the cameras stand from the origin, and how far a tape measure errs.
_SPREAD_SIGMA, _HINTED_POSITION_SIGMA = 3.0, 0.05
_GAUGE, _PATH_SIGMA = 1e-4, 0.02
_SIGMA_INFLATION = 2.0


def motion_blocks(
    layout: ParameterLayout, inputs: Sequence[CameraInput], tracks: Tracks
) -> Iterator[ResidualBlock]:
    start, where = layout.motion(layout.start), layout.motion(np.arange(len(layout.start)))
    height, is_still = start.height, start.is_still
    step = 0.0 if is_still else float(np.abs(start.steps[:, 2]).mean())

    def prior(
        indices: Array,
        of: Callable[[Motion], Array],
        sigmas: ArrayLike,
        dof: float = 1e4,
        to_start: bool = False,
    ) -> ResidualBlock:
        def deviations(values: Array) -> Array:
            return (of(layout.motion(values)) - mean).reshape(*values.shape[:-1], -1)

        mean = of(start) * to_start
        return prior_block(
            indices.ravel(), deviations, np.broadcast_to(sigmas, mean.shape).ravel(), dof, True
        )

    if not is_still:
        yield prior(where.poses, lambda own: own.steps[..., :2], [_SLIP_SIGMA * step, _LIFT_SIGMA * step], 3)
    yield prior(
        where.poses[:, 1:3],
        lambda own: own.poses[..., 1:3],
        _PARKED_TILT_SIGMA if is_still else _TILT_SIGMA,
        3,
    )
    yield prior(where.poses[0], lambda own: own.poses[..., 0, [0, 3, 4, 5]], _GAUGE, to_start=True)
    yield prior(where.delays_s[:1], lambda own: own.delays_s[..., :1], _GAUGE / 100)
    yield prior(where.delays_s, lambda own: own.delays_s, _DELAY_SIGMA_S, 1)
    yield prior(where.readouts_s, lambda own: own.readouts_s, _READOUT_SIGMA_S, 1)
    for indices in layout.of_rotation:
        yield prior_block(
            indices, partial(np.take, indices=indices), np.full(len(indices), _ROTATION_SIGMA), 8
        )

    # Only the ground, or another camera's view, shows a height. Until there is one, the path sets the scale.
    if tracks.has_ground or tracks.is_shared.any():
        # A camera that sees no ground must not hold the scale, or the others would shrink to nothing.
        is_grounded = tracks.ground_keyframes != OFF_GROUND if tracks.has_ground else np.ones(len(tracks))
        shares = np.bincount(tracks.cameras, is_grounded, len(inputs)) / is_grounded.sum()
        yield prior(
            where.positions, lambda own: own.positions[..., 1] @ shares, _GAUGE * height, to_start=True
        )
    else:
        yield prior(where.positions, lambda own: own.positions[..., 1], _GAUGE * height, to_start=True)
    if not (tracks.has_ground or is_still):
        yield prior(
            where.poses, lambda own: np.abs(own.steps[..., 2]).mean(-1), _PATH_SIGMA * step, to_start=True
        )
    yield prior(where.positions, lambda own: own.positions[..., 0].mean(-1), _GAUGE * height, to_start=True)
    yield prior(where.positions, lambda own: own.positions, _SPREAD_SIGMA * height, to_start=True)
    if is_still or (tracks.has_ground and inputs[0].hint.position_m):
        deviations = partial(_from_tape if is_still else _from_hinted_positions, inputs)
        yield prior(where.positions, deviations, _HINTED_POSITION_SIGMA * height, 4)


def pose_sigmas(layout: ParameterLayout, solution: Solution) -> list[PoseSigma]:
    """A shift or a turn of all cameras along the ground is only a choice of frame, so it is left out."""
    values, eye = solution.values, np.eye(len(solution.values))
    turns = np.array([_turns(layout, camera, values) for camera in range(len(layout.of_rotation))])
    yaw, down = turns[:, 1].mean(axis=0), np.array([0, 1, 0])
    shifts = eye[layout.motion(np.arange(len(values))).positions]
    shifts -= np.multiply.outer(np.cross(down, layout.motion(values).positions), yaw)
    shifts[:, ::2] -= shifts[:, ::2].mean(axis=0)
    angles, lengths = (
        _SIGMA_INFLATION * np.sqrt(((own @ solution.covariance) * own).sum(axis=(1, 2)))
        for own in (turns - np.outer(down, yaw), shifts)
    )
    return list(map(PoseSigma, np.degrees(angles).tolist(), lengths.tolist()))


def _turns(layout: ParameterLayout, camera: int, values: Array) -> Array:
    """How each parameter turns a camera's view. A shift of the principal point does so too."""
    turns, lens, indices = np.zeros((3, len(values))), layout.lens(camera, values), layout.of_lens[camera]
    turns[:, layout.of_rotation[camera]] = np.eye(3)[:, : len(layout.of_rotation[camera])]
    middle = np.array([[lens.width, lens.height]]) / 2
    for index, changed in zip(indices, stepped(values, indices, 1e-6), strict=True):
        turns[:, index] = np.cross(lens.rays(middle), layout.lens(camera, changed).rays(middle))[0] / 1e-6
    return layout.rotation(camera, values) @ turns


def hinted_positions(inputs: Sequence[CameraInput]) -> Array:
    """From their own middle. All zero if there are none."""
    return _centred(np.array([camera.hint.position_m or (0, 0, 0) for camera in inputs]))


def units_per_metre(inputs: Sequence[CameraInput], motion: Motion) -> Array | None:
    """By the hints' heights, or else by their positions."""
    heights_m = np.array([camera.hint.height_m or 0 for camera in inputs])
    if heights_m.any():
        return -motion.positions[..., 1] @ heights_m / (heights_m @ heights_m)
    hinted = hinted_positions(inputs)
    return (motion.positions * hinted).sum(axis=(-1, -2)) / np.square(hinted).sum() if hinted.any() else None


def units_per_metre_by_tape(inputs: Sequence[CameraInput], motion: Motion) -> Array:
    """By all hinted positions over the ground. A vehicle's length gives a better scale than its height."""
    taped = _taped(inputs)
    return (_over_ground(motion.positions) * taped).sum(axis=(-1, -2)) / np.square(taped).sum()


def _from_tape(inputs: Sequence[CameraInput], motion: Motion) -> Array:
    return _over_ground(motion.positions) - np.multiply.outer(
        units_per_metre_by_tape(inputs, motion), _taped(inputs)
    )


def _taped(inputs: Sequence[CameraInput]) -> Array:
    hinted = hinted_positions(inputs)
    grounds = [
        own.hint.height_m + y for own, y in zip(inputs, hinted[:, 1], strict=True) if own.hint.height_m
    ]
    return hinted - [0, np.mean(grounds), 0]


def _over_ground(positions: Array) -> Array:
    return positions - positions.mean(axis=-2, keepdims=True) * [1, 0, 1]


def _from_hinted_positions(inputs: Sequence[CameraInput], motion: Motion) -> Array:
    hinted, scale = (
        hinted_positions(inputs),
        units_per_metre(inputs, motion),
    )
    return _centred(motion.positions) - (0 if scale is None else np.multiply.outer(scale, hinted))


def _centred(positions: Array) -> Array:
    return positions - positions.mean(axis=-2, keepdims=True)
