"""One running camera in, its corrected image and a virtual camera out."""

from collections.abc import Mapping
from functools import lru_cache, partial

from wa_rectify import Correction, Lens, Rectifier, corrected_lens
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import RenderedSource, Source
from wa_rectify.live.lens_estimator import LensEstimator
from wa_rectify.options.base import validated
from wa_rectify.remap.device import Device
from wa_rectify.remap.virtual_camera import VirtualCamera
from wa_rectify.runtime.runtime import NewestWorker, Runtime
from wa_rectify.views.changes import merged
from wa_rectify.views.view import CameraView


class RectifyPipeline:
    """It reads the camera only while an output is needed. Each output's lens describes its frames."""

    def __init__(
        self,
        runtime: Runtime,
        camera: Source,
        correction: Correction,
        device: Device,
        estimator: LensEstimator,
        view: CameraView = CameraView(),
    ) -> None:
        self.corrected, self.virtual = RenderedSource(camera.name), RenderedSource(f"{camera.name} view")
        self.view, self._device = view, device
        self.virtual_camera: VirtualCamera | None = None
        """What drew the latest frame of `virtual`."""
        self._virtual_camera = lru_cache(1)(partial(VirtualCamera, device=device))
        self._health, self._camera, self._estimator = runtime.health, camera, estimator
        self._given: tuple[Lens, str] | None = None
        self._corrected_lens = lru_cache(1)(partial(corrected_lens, correction=correction))
        self._rectifier = lru_cache(1)(partial(Rectifier, device=device))
        camera.listen(NewestWorker(runtime, "rectifier", self._correct).offer, self._is_needed)
        camera.need_lens_while(lambda: self._given is None and self._is_needed())

    def use_lens(self, lens: Lens, origin: str) -> None:
        """It wins over the driver's calibration, which wins over an estimate."""
        self._given = lens, origin

    def change_view(self, changes: Mapping[str, object]) -> None:
        """Only the settings that are named change. After an InputError, nothing has."""
        if drawn := self.virtual_camera:
            view = merged(self.view, changes, drawn.canvas)
            self.view = self._virtual_camera(drawn.lens, view).view
        else:
            self.view = validated(CameraView, {**dict(self.view), **changes}, "Cannot use this view")

    def _is_needed(self) -> bool:
        return self.corrected.is_needed() or self.virtual.is_needed()

    def _correct(self, capture: Capture) -> None:
        lens, origin = self._best_lens()
        if lens is None:
            return
        lens = lens.for_frame(*capture.size, f"The frame from {self._camera.address}")
        if self.corrected.is_needed():
            self._draw_corrected(lens, capture)
        if self.virtual.is_needed():
            self._draw_virtual(lens, capture)
        self._health.report("device", self._device.status)
        fit = f" {lens.conversion}" if lens.conversion else ""
        self._health.ok("rectifier", f"Correcting {self._camera.address} with {origin}.{fit}")

    def _draw_virtual(self, lens: Lens, capture: Capture) -> None:
        self.virtual_camera = camera = self._virtual_camera(lens, self.view)
        self.virtual.known_lens = camera.canvas.lens
        picture = camera(capture.frame(), self.virtual.allocate(*camera.canvas.size))
        self.virtual.deliver(Capture.of(picture, capture.stamp_ns))

    def _draw_corrected(self, lens: Lens, capture: Capture) -> None:
        # A refreshed free-form warp does not change this lens, or the picture would zoom in and out.
        self.corrected.known_lens = ideal = self._corrected_lens(lens)
        rectifier = self._rectifier(self._estimator.refreshed(lens, capture), corrected=ideal)
        # Nothing is drawn for a listener that wants only the lens.
        self.corrected.deliver(
            Capture(
                lambda: rectifier(capture.frame(), self.corrected.allocate(*ideal.size)), capture.stamp_ns
            )
        )

    def _best_lens(self) -> tuple[Lens | None, str]:
        if self._given:
            return self._given
        if lens := self._camera.lens():
            return lens, "the driver's calibration"
        return self._estimator.lens(), "a lens estimated from the picture"
