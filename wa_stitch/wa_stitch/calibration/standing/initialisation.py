"""First estimates of a vehicle that stands, from its hints, its lines and any points that the user marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.arcs import Arcs
from wa_rectify.intrinsics.gravity import Mount, find_down
from wa_rectify.intrinsics.lines import AnyLens
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.finishing.horizon import level_axes
from wa_stitch.calibration.initialisation import initialise
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.rig_estimate import RigEstimate

_NARROW_DEG = 120
_CLICK_NOISES_PX = 40.0, 10.0, 2.0


def first_estimates(inputs: Sequence[CameraInput], layout: Layout, clicks: Tracks) -> list[RigEstimate]:
    """The likeliest is first. Any may be several degrees off."""
    rotations = [own.hinted_rotation for own in inputs if own.hinted_rotation is not None]
    hinted = bundle_adjust(RigEstimate([own.candidates()[-1] for own in inputs], rotations), [], inputs)
    starts = [
        hinted,
        replace(hinted, rotations=list(map(_levelled, inputs, hinted.lenses, hinted.rotations))),
    ]
    if min(max(lens.fov_deg) for lens in hinted.ros_lenses) < _NARROW_DEG:
        # A narrow overlap may not even be in view by the hints, but it looks alike enough for features.
        matched = initialise(inputs, FeatureMatcher([own.images for own in inputs]))[0]
        axes = level_axes(matched, inputs, [])
        starts.insert(0, replace(matched, rotations=[axes.T @ own for own in matched.rotations]))
    none, positions = np.zeros(len(inputs)), np.subtract(layout.positions_m, [0, layout.surface.ground_m, 0])
    starts = [
        replace(own, motion=Motion(none[None], positions, none, none, np.zeros((1, 6)))) for own in starts
    ]
    for noise_px in _CLICK_NOISES_PX if clicks else ():
        starts[0] = bundle_adjust(starts[0], [], inputs, tracks=replace(clicks, noise_px=noise_px))
    return starts


def _levelled(own: CameraInput, lens: AnyLens, rotation: Array) -> Array:
    down = find_down(Arcs.of(own.lines.straight(lens), lens, rotation), [Mount(np.eye(3), 0, True)], [])
    return Rotation.align_vectors([[0, 1, 0]], [down])[0].as_matrix() @ rotation
