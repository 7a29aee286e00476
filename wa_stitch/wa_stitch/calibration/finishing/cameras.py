"""From the estimate, in working pixels, to the cameras of a rig, in the pixels of their frames."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wa_rectify.intrinsics.lines import Lines
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.finishing.alignment import align_locally, dense_matches
from wa_stitch.calibration.inputs import CameraInput, matches_in_frames
from wa_stitch.calibration.matching.tracks import Overlap
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.camera import Camera


def make_cameras(inputs: Sequence[CameraInput], estimate: RigEstimate) -> list[Camera]:
    cameras = []
    for index, camera in enumerate(inputs):
        sigma = estimate.uncertainties.get(index)
        found = replace(estimate.ros_lenses[index], offsets=camera.free_form, uncertainty=sigma)
        lens = camera.given_lens or found.resized(*camera.images.frame_size)
        cameras.append(Camera(camera.name, lens, estimate.rotations[index], mask=camera.mask))
    return cameras


def with_alignment(
    cameras: Sequence[Camera],
    inputs: Sequence[CameraInput],
    estimate: RigEstimate,
    overlaps: Sequence[Overlap],
) -> list[Camera]:
    if not estimate.parallax and not estimate.residual_flow:
        return list(cameras)
    pairs = [overlap.matches.pair for overlap in overlaps if overlap.is_verified]
    circles = [[inputs[index].images.circle for index in pair] for pair in pairs]
    dense = parallel_map(partial(dense_matches, estimate), pairs, circles)
    matches = [matches_in_frames(inputs, own) for own in dense]
    lines = [
        Lines([camera.in_frame(edge) for edge in camera.lines.straight(lens).edges])
        for camera, lens in zip(inputs, estimate.lenses, strict=True)
    ]
    return align_locally(cameras, matches, lines)
