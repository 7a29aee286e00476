"""A first estimate of a drive. Each camera's own motion gives forward and down, so none need overlap."""

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.intrinsics.lines import AnyLens
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.checks.refusals import MIRROR_REMEDY
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.rig_estimate import RigEstimate

# How far the rotation of one step errs, and how far a first guess of down does.
_STEP_SIGMA, _DOWN_SIGMA = np.radians([0.4, 15])
_CLEAR_TURN = np.radians(1.5)
_FROZEN_FLOW = 0.03
_SAME_DIRECTION = np.radians(20)


def first_estimate(
    keyframes: Keyframes, inputs: Sequence[CameraInput], lenses: Sequence[AnyLens]
) -> RigEstimate:
    """The cameras all stand one unit above the origin, and a step is about one unit long."""
    moves = [[shot.moved for shot in shots] for shots in zip(*keyframes.shots[1:], strict=True)]
    turns = np.array([[move.rotation for move in own] for own in moves])
    directions = np.array([[move.direction for move in own] for own in moves])
    parallax = np.array([[move.parallax for move in own] for own in moves])
    flows = parallax.mean(axis=1)
    if flows.min() < _FROZEN_FLOW * np.median(flows):
        raise CalibrationError(
            Refusal.BLANK_VIEW,
            f"The picture of {inputs[int(flows.argmin())].name} does not move with the others. Check that "
            "it is not frozen or covered, and that it is on the vehicle.",
        )
    paces = np.median(parallax / (flows[:, None] + 1e-9), axis=0)
    # In a turn, a camera that is far from the axle moves sideways too.
    weights = paces / (1 + (np.median(np.linalg.norm(turns, axis=2), axis=0) / (0.02 * paces + 1e-9)) ** 2)
    forwards = np.array([_forward(own, weights + 0.1 * paces) for own in directions])
    if inputs[0].hinted_rotation is not None:
        # Hints know the front of a vehicle that mostly reversed.
        forwards *= np.sign(np.vdot(np.array([own.hinted_rotation for own in inputs])[:, 2], forwards))
    signs = np.where(np.einsum("cki,ci->k", directions, forwards) < 0, -1, 1)
    downs = _downs(turns, forwards, np.array(list(map(_guessed_down, inputs))))
    _require_not_mirrored(inputs, turns)
    yaws = np.r_[0, np.cumsum(np.median(np.einsum("cki,ci->ck", turns, downs), axis=0))]
    headings, lengths = (yaws[1:] + yaws[:-1]) / 2, signs * paces / paces.mean()
    poses = np.zeros((len(yaws), 6))
    poses[:, 0], poses[1:, [3, 5]] = yaws, np.cumsum(lengths * [np.sin(headings), np.cos(headings)], axis=1).T
    stamps_s, none = (
        np.array([[shot.stamp_s for shot in shots] for shots in keyframes.shots]),
        np.zeros(len(inputs)),
    )
    motion = Motion(stamps_s, np.outer(none + 1, [0, -1, 0]), none, none, poses)
    rotations = np.stack([np.cross(downs, forwards), downs, forwards], axis=1)
    return RigEstimate(list(lenses), list(rotations), motion=motion)


def _forward(directions: Array, weights: Array) -> Array:
    """The axis that most steps share. It points the way that most of them went."""
    support = np.exp((np.abs(directions @ directions.T) - 1) / _SAME_DIRECTION**2) * weights
    best = support.sum(axis=1).argmax()
    axis = unit(support[best] * np.sign(directions @ directions[best]) @ directions + 1e-9)
    return axis if weights @ directions @ axis >= 0 else -axis


def _guessed_down(camera: CameraInput) -> Array:
    if camera.hinted_rotation is not None:
        return camera.hinted_rotation[1]
    predicted = [own.direction / own.sigma_deg**2 for own in camera.predicted_downs]
    return unit(np.sum([*predicted, [0, 1e-4, 0]], axis=0))


def _require_not_mirrored(inputs: Sequence[CameraInput], turns: Array) -> None:
    """A mirrored picture turns the wrong way, as an upright one would only if it were upside down."""
    yaws = np.einsum("cki,ci->ck", turns, np.array(list(map(_guessed_down, inputs))))
    usual = np.median(yaws, axis=0)
    is_turn = np.abs(usual) > _CLEAR_TURN
    for camera, own in zip(inputs, yaws, strict=True):
        is_sure = camera.hinted_rotation is not None or len(camera.predicted_downs) == 1
        if is_sure and is_turn.sum() > 2 and np.median(own[is_turn] / usual[is_turn]) < -0.5:
            raise CalibrationError(
                Refusal.POOR_FIT,
                f"The picture of {camera.name} turns against the others. If it is upside down, give it a "
                f"roll_deg of 180. Or it is a mirror image, as from a reversing camera. {MIRROR_REMEDY}",
            )


def _downs(turns: Array, forwards: Array, guesses: Array) -> Array:
    """The axis of the turns, where there are any, and else the guess."""
    downs = guesses
    for _ in range(3):
        yaws = np.median(np.einsum("cki,ci->ck", turns, downs), axis=0)
        errors = np.linalg.norm(turns - yaws[:, None] * downs[:, None], axis=2)
        weights = yaws / (_STEP_SIGMA**2 + errors**2)
        downs = np.einsum("ck,cki->ci", weights, turns) + guesses / _DOWN_SIGMA**2
        downs = unit(downs - forwards * np.einsum("ci,ci->c", downs, forwards)[:, None])
    return downs
