"""Spots on the ground that the user marked in two cameras."""

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import frame_margin, rescale
from wa_rectify.errors import InputError
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.rig.hints import Hints


def clicked_tracks(inputs: Sequence[CameraInput], hints: Hints) -> Tracks:
    names, rows = [own.name for own in inputs], []
    for number, spot in enumerate(hints.ground_points):
        for name, pixel in spot.items():
            if name not in names:
                raise InputError(
                    f"Ground point {number + 1} names a camera {name!r}. They are {', '.join(names)}."
                )
            own, point = inputs[camera := names.index(name)], np.array([pixel])
            if frame_margin(point, *own.images.frame_size) < 0:
                raise InputError(
                    f"Ground point {number + 1} is outside the frame of {name}. Give its x, then y."
                )
            point = rescale(point, np.divide(own.images.size, own.images.frame_size))
            point = own.free_form.invert(point, own.images.size) if own.free_form else point
            rows.append([number, camera, *point[0]])
    if not rows:
        return Tracks.none()
    ids, cameras = np.array(rows)[:, :2].astype(int).T
    count = len(hints.ground_points)
    return Tracks.of(ids, 0 * ids, cameras, np.array(rows)[:, 2:]).with_ground(
        np.zeros(count, int), np.ones(count)
    )
