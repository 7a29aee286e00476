"""The part of a source's frame that is one camera's picture, and how it is mirrored and turned."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.frames.yuv import Frame, Yuv

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
# Just under 4:3, so that a 4:3 frame of two cameras is split side by side.
_USUAL_SHAPE = 1.3


class Box(NamedTuple):
    width: int
    height: int
    x: int = 0
    y: int = 0


class Cell(NamedTuple):
    """One cell of a grid, counted from 0 in reading order."""

    number: int
    layout: tuple[int, int] | int
    """Columns and rows, or only the number of cameras, whose grid then follows from the frame's shape."""

    def box(self, width: int, height: int) -> Box:
        columns, rows = _grid(self.layout, width / height) if isinstance(self.layout, int) else self.layout
        row, column = divmod(self.number, columns)
        return Box(width // columns, height // rows, column * width // columns, row * height // rows)


@dataclass(frozen=True)
class Cutout:
    """The steps apply in this order. A cell or a crop is a view of the frame, and not a copy."""

    cell: Cell | None = None
    crop: Box | None = None
    mirror: bool = False
    turn_deg: int = 0
    """Clockwise."""

    def __bool__(self) -> bool:
        return self != Cutout()

    def __call__(self, frame: Frame) -> Frame:
        if not self:
            return frame
        box = self.box(frame.shape[1], frame.shape[0])
        if not isinstance(frame, Yuv):
            return self._oriented(_inside(frame, box))
        step_y = frame.chroma_step_y
        chroma_box = Box(-(-box.width // 2), -(-box.height // step_y), box.x // 2, box.y // step_y)
        chroma = [_inside(plane, chroma_box) for plane in frame.chroma]
        if self._is_on_side:
            # On its side, 4:2:2 would be 4:4:0, which the kernels do not read.
            chroma = [plane[:: 2 // step_y] for plane in chroma]
        luma, *chroma = map(self._oriented, (_inside(frame.luma, box), *chroma))
        return replace(frame, luma=luma, chroma=(chroma[0], chroma[1]) if chroma else (), packed=None)

    def box(self, width: int, height: int) -> Box:
        """The part of a frame of this size."""
        cell = self.cell.box(width, height) if self.cell else Box(width, height)
        crop = self.crop or Box(cell.width, cell.height)
        if not (0 < crop.width <= cell.width - crop.x and 0 < crop.height <= cell.height - crop.y):
            raise InputError(
                "The crop {}x{}+{}+{} does not fit in ".format(*crop) + f"{cell.width}×{cell.height} pixels. "
                "Write it as WIDTHxHEIGHT+LEFT+TOP, before any turn."
            )
        return Box(crop.width, crop.height, cell.x + crop.x, cell.y + crop.y)

    def size(self, width: int, height: int) -> tuple[int, int]:
        box = self.box(width, height)
        return (box.height, box.width) if self._is_on_side else (box.width, box.height)

    def pixel_aspect(self, whole: float | None) -> float | None:
        return 1 / whole if whole and self._is_on_side else whole

    def lens(self, whole: Lens | None, size: tuple[int, int]) -> Lens | None:
        """From the driver's lens for frames of this size. One lens cannot describe the cells of a grid."""
        if not self or not whole or self.cell:
            return None if self.cell else whole
        if whole.offsets:
            raise InputError(
                "The driver's calibration is no ROS lens model, so it cannot be cropped or turned. "
                "Use the whole frame, with a mask."
            )
        lens, box = whole.for_frame(*size), self.box(*size)
        lens = replace(lens, width=box.width, height=box.height, cx=lens.cx - box.x, cy=lens.cy - box.y)
        lens = _mirrored(lens) if self.mirror else lens
        for _ in range(self.turn_deg // 90):
            lens = _mirrored(_transposed(lens))
        return lens

    @property
    def _is_on_side(self) -> bool:
        return self.turn_deg % 180 == 90

    def _oriented(self, plane: Array) -> Array:
        plane = cv2.flip(plane, 1) if self.mirror else plane
        return cv2.rotate(plane, _ROTATIONS[self.turn_deg]) if self.turn_deg else plane


def grids_for(count: int) -> list[tuple[int, int]]:
    """The columns and rows that hold this many cameras. One cell of a square may be empty."""
    side = math.isqrt(count + 1)
    full = [(columns, count // columns) for columns in range(1, count + 1) if count % columns == 0]
    return full + [(side, side)] * (side * side == count + 1)


def _grid(count: int, shape: float) -> tuple[int, int]:
    """The one whose cells are shaped most like a sensor."""
    return min(grids_for(count), key=lambda grid: abs(math.log(shape * grid[1] / grid[0] / _USUAL_SHAPE)))


def _inside(plane: Array, box: Box) -> Array:
    return plane[box.y : box.y + box.height, box.x : box.x + box.width]


def _mirrored(lens: Lens) -> Lens:
    p1, p2 = lens.distortion[2:4]
    return _with_tangential(replace(lens, cx=lens.width - 1 - lens.cx), p1, -p2)


def _transposed(lens: Lens) -> Lens:
    p1, p2 = lens.distortion[2:4]
    swapped = Lens(lens.height, lens.width, lens.model, lens.fy, lens.fx, lens.cy, lens.cx, lens.distortion)
    return _with_tangential(swapped, p2, p1)


def _with_tangential(lens: Lens, p1: float, p2: float) -> Lens:
    if lens.model == "equidistant":
        return lens
    return replace(lens, distortion=(*lens.distortion[:2], p1, p2, *lens.distortion[4:]))
