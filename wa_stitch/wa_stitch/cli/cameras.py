"""From a command's inputs to named cameras."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wa_rectify import InputError
from wa_rectify.arrays import Image
from wa_rectify.camera.calibration_file import CalibrationFile
from wa_rectify.cli.inputs import opened
from wa_rectify.cli.terminal import say, working
from wa_rectify.intrinsics.working_images import is_blank
from wa_rectify.io.address import expand_variables
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.files.chapter_names import grouped
from wa_rectify.io.frames.cutout import Cutout
from wa_rectify.io.frames.yuv import as_grey
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.shared_input import cells_of, recognised_layout, streams_of
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.video import DecoderOptions, TimingOptions
from wa_stitch import Rig
from wa_stitch.rig.camera import MAX_CAMERAS
from wa_stitch.rig.imported import is_imported, names_in_file


def checked_cameras(
    inputs: Sequence[str], options: InputOptions, decoding: DecoderOptions, rig: Rig | None
) -> list[CameraAddress]:
    """One input may hold several cameras. A `rig` tells how many, and their size."""
    given = list(map(CameraAddress.parse, grouped(list(map(expand_variables, inputs)))))
    with working("Reading"):
        cameras = streams_of(given[0]) if len(given) == 1 else given
    if len(cameras) == 1:
        cameras = _cells_in(cameras[0], options, decoding, rig)
    elif options.split:
        cameras = [cell for address in cameras for cell in cells_of(address, options.split)]
    if len(cameras) < 2:
        chapters = ", with its chapters," * (len(given) < len(inputs))
        raise InputError(
            f"A panorama needs two or more cameras, and {given[0]}{chapters} shows one. If its picture "
            "holds several, say how: --split 2x1 for side by side, 1x2 for stacked, or 2x2. To correct one "
            "camera, use wa-rectify."
        )
    if len(cameras) > MAX_CAMERAS:
        raise InputError(f"A rig has at most {MAX_CAMERAS} cameras, not {len(cameras)}. Give one input each.")
    if cameras != given:
        say(f"Reading {', '.join(map(str, cameras))}.")
    return cameras


def _cells_in(
    address: CameraAddress, options: InputOptions, decoding: DecoderOptions, rig: Rig | None
) -> list[CameraAddress]:
    sizes = [camera.lens.size for camera in rig.cameras] if rig else []
    if not address.is_recording and (sizes or options.split):
        # Nothing waits for a picture, so that a run can start while its camera is down.
        return cells_of(address, options.split or len(sizes))[: len(sizes) or None]
    image = _brightest(replace(address, cutout=Cutout()), options, decoding)
    if not (layout := options.split or recognised_layout(image, sizes)):
        return [address]
    cells = cells_of(address, layout)
    filled = [cell for cell in cells if not is_blank(as_grey(Cutout(cell.cutout.cell)(image)))]
    # A recorder leaves cells empty. Of a rig's cameras, one may just be dark.
    is_told = len(filled) == len(sizes) if sizes else len(filled) > 1
    return filled if is_told else cells[: len(sizes) or None]


def _brightest(address: CameraAddress, options: InputOptions, decoding: DecoderOptions) -> Image:
    """Of a few moments, since a video may fade in from black."""
    if address.is_recording:
        return np.max(Recordings([address], start_s=options.start_s).samples().images[0], axis=0)
    with opened([address], decoding, TimingOptions(), options) as inputs:
        return inputs.sampler.first()[0]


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
    if are_own and is_imported(str(path)):
        return names_in_file(CalibrationFile.read(str(path)), names)
    return names if are_own and set(names) == set(in_rig) else in_rig
