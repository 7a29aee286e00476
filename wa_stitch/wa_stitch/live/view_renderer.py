"""Draws the views of a running rig."""

from collections.abc import Sequence

from wa_rectify import InputError, Lens, Yuv
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import RenderedSource
from wa_rectify.runtime.health import Health
from wa_stitch.live.rig_frames import RigFrames
from wa_stitch.options.stitching import StitcherOptions
from wa_stitch.render.stitcher import Stitcher
from wa_stitch.rig.rig import Rig
from wa_stitch.views.view import PANORAMA


class ViewRenderer:
    """A view is drawn only while a listener of its output needs it. All views share one `Stitcher`."""

    def __init__(self, health: Health, options: StitcherOptions) -> None:
        self.is_ready = False
        self._health, self._options = health, options
        self._outputs = {PANORAMA: RenderedSource(PANORAMA)}
        self._ever_needed = {PANORAMA}
        self._stitcher: Stitcher | None = None
        self._lenses: Sequence[Lens] = ()

    def output(self, name: str) -> RenderedSource:
        """It may be asked for before the rig has that view."""
        return self._outputs.setdefault(name, RenderedSource(name))

    def is_needed(self) -> bool:
        return any(output.is_needed() for output in self._outputs.copy().values())

    def draw(self, rig: Rig, moment: RigFrames | None) -> None:
        """`moment` is None if there are no new frames."""
        if not self.is_ready:
            # Loads the kernels, or compiles them, before any frame waits for one.
            stitcher = self._stitcher_for(rig, [camera.lens for camera in rig.cameras])
            for out in (None, Yuv.for_encoder(*rig.canvas.size)):
                stitcher([None] * len(rig.cameras), out)
            self.is_ready = True
        for name, output in self._outputs.copy().items():
            subject, title = (name, name) if name == PANORAMA else (f"view {name}", f"view {name}")
            if not output.is_needed():
                if name in self._ever_needed:
                    self._health.ok(subject, f"The {title} is ready, and is drawn while someone reads it.")
                continue
            self._ever_needed.add(name)
            if moment and moment.waiting:
                self._health.report(subject, moment.waiting)
            elif moment:
                # One view that cannot be drawn must not stop the others.
                try:
                    faults = self._draw_view(rig, moment, output)
                except InputError as error:
                    faults = [str(error)]
                if faults:
                    self._health.error(subject, " ".join(faults))
                else:
                    width, height = rig.canvas_of(name).size
                    self._health.ok(subject, f"Drawing the {title} at {width}x{height}.")

    def _draw_view(self, rig: Rig, moment: RigFrames, output: RenderedSource) -> list[str]:
        canvas, stitcher = rig.canvas_of(output.name), self._stitcher_for(rig, moment.lenses)
        picture = stitcher(moment.frames, output.allocate(*canvas.size), view=output.name)
        output.known_lens = canvas.lens
        output.deliver(Capture.of(picture, moment.oldest_stamp_ns))
        self._health.report("device", stitcher.device.status)
        return moment.faults

    def _stitcher_for(self, rig: Rig, lenses: Sequence[Lens]) -> Stitcher:
        if self._stitcher is None or self._stitcher.rig.cameras != rig.cameras or self._lenses != lenses:
            self._stitcher, self._lenses = Stitcher(rig, lenses=lenses, **dict(self._options)), lenses
        self._stitcher.rig = rig
        return self._stitcher
