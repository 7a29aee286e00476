"""Frames in, a view out."""

import math
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.frames.yuv import Frame, check_frame
from wa_rectify.options.base import validated
from wa_rectify.options.lens import DeviceName
from wa_rectify.remap.device import Device
from wa_stitch.options.stitching import BlendOptions
from wa_stitch.render.tracker import Blend, SeamAndGainTracker
from wa_stitch.render.view_table import ViewTable
from wa_stitch.rig.rig import Rig
from wa_stitch.views.view import PANORAMA

_REST_S = 0.5
# A smaller view's whole table is quick to make, and its draft would be too coarse.
_MIN_DRAFT_PIXELS = 500_000


class Stitcher:
    """Draws a rig's views. Give `lenses` if the frames are already undistorted: their new lenses.

    Other options are the fields of `BlendOptions`.
    """

    def __init__(
        self, rig: Rig, device: DeviceName = "auto", lenses: Sequence[Lens] | None = None, **options: Any
    ) -> None:
        self._rig, self.device = rig, Device(device)
        self._options = validated(BlendOptions, options, "Cannot stitch with these options")
        self._lenses = list(lenses or (camera.lens for camera in rig.cameras))
        self._check_one_per_camera(self._lenses, "lenses")
        self._lock = threading.Lock()
        self._tables: dict[str, ViewTable] = {}
        self._changed_s: dict[str, float] = {}
        self._drawn: set[str] = set()
        """The views drawn since the last update of the blend began."""
        self._track(self._lenses)
        self._table_of(PANORAMA, -math.inf)

    @property
    def rig(self) -> Rig:
        """Set it to `rig.with_view(...)` to change a view from the next frame on."""
        return self._rig

    @rig.setter
    def rig(self, rig: Rig) -> None:
        if tuple(rig.cameras) != tuple(self._rig.cameras):
            raise InputError("That rig has other cameras. Make a new Stitcher for it.")
        with self._lock:
            self._rig = rig
            self._tables = {name: table for name, table in self._tables.items() if name in rig.view_names}

    def __call__(
        self,
        frames: Sequence[Frame | None],
        out: Frame | None = None,
        *,
        seconds: float | None = None,
        view: str = PANORAMA,
    ) -> Any:
        """The view: a new image, or else `out`. The part of a camera whose frame is None is black.

        The blend follows the scene by the clock. For a recording, give each frame's time in `seconds`, which
        also makes the result the same in every run.
        """
        self._check_one_per_camera(frames, "frames")
        now_s = time.monotonic() if seconds is None else seconds
        with self._lock:
            self._adapt_to_sizes(frames)
            self._drawn.add(view)
            table = self._table_of(view, now_s)
            remap, gains = table.blended(self._tracker.blend_for(frames, now_s, seconds is not None))
            out = self.device(remap, table.sources(frames, out), gains, out)
            tables = [table for name, table in self._tables.items() if name in self._drawn]
            if self._tracker.start_update(frames, now_s, partial(_prepare, tables)):
                self._drawn.clear()
            self._tracker.note_drawn(time.monotonic() if seconds is None else seconds)
        return out

    def _track(self, lenses: Sequence[Lens]) -> None:
        self._frame_lenses = lenses
        self._tracker = SeamAndGainTracker(self._rig.cameras, lenses, self._options)
        self._tables.clear()

    def _table_of(self, view: str, now_s: float) -> ViewTable:
        """A view that keeps changing is drawn from drafts, until it comes to rest."""
        canvas, table = self._rig.canvas_of(view), self._tables.get(view)
        is_recent = 0 <= now_s - self._changed_s.get(view, -math.inf) < _REST_S
        if table is None or table.canvas is not canvas or (table.grid.is_draft and not is_recent):
            is_changed = table is not None and table.canvas is not canvas
            self._changed_s[view] = now_s if is_changed else -math.inf
            is_large = math.prod(canvas.size) > _MIN_DRAFT_PIXELS
            is_draft = is_changed and is_recent and is_large and not canvas.wraps
            self._tables[view] = ViewTable(
                self._rig.cameras, self._frame_lenses, canvas, self._tracker.overlaps, is_draft
            )
        return self._tables[view]

    def _adapt_to_sizes(self, frames: Sequence[Frame | None]) -> None:
        """A camera may send another resolution than it was calibrated at."""
        known = [lens.size for lens in self._frame_lenses]
        sizes = known.copy()
        for index, (camera, frame) in enumerate(zip(self._rig.cameras, frames, strict=True)):
            if frame is not None:
                check_frame(frame, f"The frame of {camera.name}")
                sizes[index] = frame.shape[1], frame.shape[0]
        if sizes != known:
            inputs = zip(self._rig.cameras, self._lenses, sizes, strict=True)
            self._track([lens.for_frame(*size, f"The frame of {c.name}") for c, lens, size in inputs])

    def _check_one_per_camera(self, items: Sequence[object], what: str) -> None:
        if len(items) != len(self._rig.cameras):
            names = ", ".join(camera.name for camera in self._rig.cameras)
            raise InputError(
                f"Got {len(items)} {what}, but the rig needs one for each of {names}, in that order."
            )


def _prepare(tables: Sequence[ViewTable], blend: Blend) -> None:
    for table in tables:
        if not table.grid.is_draft:
            table.blended(blend)
