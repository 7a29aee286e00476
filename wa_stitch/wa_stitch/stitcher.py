"""Frames in, panorama out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from wa_rectify.arrays import Image, check_image
from wa_rectify.errors import InputError
from wa_rectify.lens import Lens
from wa_rectify.warp.cpu import warp
from wa_rectify.warp.table import Layer, Table, node_points
from wa_stitch.rig import Rig
from wa_stitch.seam import seam_weights

Device = Literal["auto", "cpu", "cuda"]


class Stitcher:
    """Draws a rig's panorama. `lenses` are what frames arrive through, if they are already corrected."""

    def __init__(self, rig: Rig, device: Device = "auto", lenses: Sequence[Lens] | None = None) -> None:
        if device not in ("auto", "cpu"):
            raise InputError(f'Cannot draw on {device!r}: only the CPU is supported. Use "auto" or "cpu".')
        self.rig = rig
        self._lenses = list(lenses or (camera.lens for camera in rig.cameras))
        self._require_one_each(self._lenses, "lenses")
        self._gains = np.array([camera.gain for camera in rig.cameras])
        self._table = build_table(rig, self._lenses)

    def __call__(self, frames: Sequence[Image | None], out: Image | None = None) -> Image:
        """The panorama, drawn into `out` if given. The part of a camera whose frame is None is black."""
        self._require_one_each(frames, "frames")
        return warp(self._table_for(frames), frames, self._gains, out)

    def _table_for(self, frames: Sequence[Image | None]) -> Table:
        """A camera may send another resolution than it was calibrated at."""
        table, lenses = self._table, []
        for camera, lens, frame, size in zip(
            self.rig.cameras, self._lenses, frames, table.frame_sizes, strict=True
        ):
            what = f"The frame of {camera.name}"
            if frame is not None:
                check_image(frame, what)
                size = frame.shape[1], frame.shape[0]
            lenses.append(lens.for_frame(*size, what))
        if tuple(lens.size for lens in lenses) != table.frame_sizes:
            table = self._table = build_table(self.rig, lenses)
        return table

    def _require_one_each(self, items: Sequence[object], what: str) -> None:
        if len(items) != len(self.rig.cameras):
            names = ", ".join(camera.name for camera in self.rig.cameras)
            raise InputError(
                f"Got {len(items)} {what}, but the rig needs one for each of {names}, in that order."
            )


def build_table(rig: Rig, lenses: Sequence[Lens]) -> Table:
    """Lens, rotation, projection and seam, folded into one lookup so that each pixel is resampled once."""
    nodes = node_points(*rig.canvas.size)
    rays = rig.canvas.rays(nodes.reshape(-1, 2))
    weights = seam_weights(rig.cameras, rig.canvas)
    layers = []
    for camera, lens, weight in zip(rig.cameras, lenses, weights, strict=True):
        source, reach = camera.locate_through(lens, rays)
        layers.append(Layer(lens.size, source.reshape(nodes.shape), weight, reach.reshape(weight.shape)))
    return Table.build(rig.canvas.size, layers)
