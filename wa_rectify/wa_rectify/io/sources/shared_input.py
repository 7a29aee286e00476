"""The cameras in one input: a bag's topics, a file's video tracks, or the cells of its frames."""

from collections.abc import Sequence
from dataclasses import replace

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.intrinsics.working_images import MIN_SIDE, WorkingImages, with_shared_stretch
from wa_rectify.io.bags.topic import cameras_in
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.files.video import Video
from wa_rectify.io.frames.cutout import Cell, Cutout, grids_for
from wa_rectify.io.frames.yuv import as_bgr
from wa_rectify.io.sources.recorded_files import open_file


def cells_of(address: CameraAddress, layout: tuple[int, int] | int) -> list[CameraAddress]:
    """A crop, a mirror or a turn applies to each cell."""
    if address.cutout.cell:
        raise InputError(f"{address} is split already. Give #cell or split, but not both.")
    count = layout if isinstance(layout, int) else layout[0] * layout[1]
    return [address.at(Cell(number, layout)) for number in range(count)]


def streams_of(address: CameraAddress) -> list[CameraAddress]:
    """One for each camera topic of a bag, or each video track of a file."""
    if not address.is_recording:
        return [address]
    if (topics := cameras_in(address.location)) != [address.location]:
        return [replace(address, location=topic) for topic in topics]
    file = open_file(address)
    if isinstance(file, Video) and file.track_count > 1 and address.track is None:
        return [replace(address, track=track) for track in range(file.track_count)]
    return [address]


def shared_among(
    names: Sequence[str], address: CameraAddress, split: tuple[int, int] | None
) -> dict[str, CameraAddress]:
    """For cameras that are known before any frame has come. A stream may be dark, so it is split by shape."""
    cameras = streams_of(address)
    if split or len(cameras) == 1:
        cameras = [cell for own in cameras for cell in cells_of(own, split or len(names))][: len(names)]
    if len(cameras) != len(names):
        raise InputError(
            f"{address} holds {len(cameras)} cameras, not {len(names)}. Check split and cameras."
        )
    return dict(zip(names, cameras, strict=True))


def recognised_layout(image: Image, sizes: Sequence[tuple[int, int]] = ()) -> tuple[int, int] | None:
    """Columns and rows: those whose cells have the `sizes` of a rig's cameras, or else two image circles."""
    height, width = image.shape[:2]
    for columns, rows in grids_for(len(sizes)) if sizes else ():
        if set(sizes) == {(width // columns, height // rows)}:
            return columns, rows
    for layout in ((2, 1), (1, 2)) if min(width, height) >= 2 * MIN_SIDE else ():
        halves = [as_bgr(Cutout(Cell(number, layout))(image)) for number in (0, 1)]
        cameras = with_shared_stretch([WorkingImages.of(half, "the frame") for half in halves], halves)
        if all(camera.circle for camera in cameras):
            return layout
    return None
