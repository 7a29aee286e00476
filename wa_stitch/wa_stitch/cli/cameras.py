"""From a command's inputs to named cameras."""

from collections.abc import Sequence

from wa_rectify import InputError
from wa_rectify.cli.terminal import say
from wa_rectify.io.files.bag import cameras_in
from wa_stitch import Rig
from wa_stitch.rig.camera import MAX_CAMERAS


def checked_cameras(inputs: Sequence[str]) -> list[str]:
    cameras = cameras_in(inputs[0]) if len(inputs) == 1 else list(inputs)
    if cameras != list(inputs):
        say(f"Reading {', '.join(cameras)}.")
    if len(cameras) < 2:
        raise InputError("A panorama needs two or more cameras. To correct one camera, use wa-rectify.")
    if len(cameras) > MAX_CAMERAS:
        raise InputError(f"A rig has at most {MAX_CAMERAS} cameras, not {len(cameras)}. Give one input each.")
    return cameras


def camera_names(rig: Rig | None, path: object, names: list[str], are_own: bool) -> list[str]:
    """The rig's name for each input: the input's own if the rig has them all, and else by order."""
    if rig is None:
        return names
    in_rig = [camera.name for camera in rig.cameras]
    if len(in_rig) != len(names):
        raise InputError(
            f"{path} has {len(in_rig)} cameras, but {len(names)} inputs were given. "
            f"Give one for each, in this order: {', '.join(in_rig)}."
        )
    return names if are_own and set(names) == set(in_rig) else in_rig
