"""Estimates a running camera's lens on threads of its own, so that no frame waits for it."""

import math
import time
from dataclasses import replace
from functools import cache

from wa_rectify import InputError, Lens
from wa_rectify.intrinsics.estimate import estimate_intrinsics
from wa_rectify.intrinsics.field_of_view import estimate_message
from wa_rectify.intrinsics.free_form import free_form_offsets
from wa_rectify.intrinsics.lines import Lines
from wa_rectify.intrinsics.predicted_lens import PredictedLens
from wa_rectify.intrinsics.working_images import WorkingImages
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.collector import FrameCollector
from wa_rectify.io.sources.source import Source
from wa_rectify.network.inference import Network
from wa_rectify.options.lens import DeviceName, EstimationOptions
from wa_rectify.options.video import TimingOptions
from wa_rectify.runtime.runtime import NewestWorker, Runtime, Worker

_RETRY_S = 5.0
# The nodes of one process share a network, and so one TensorRT.
_shared_network = cache(Network)


class LensEstimator:
    def __init__(
        self,
        runtime: Runtime,
        camera: Source,
        options: EstimationOptions,
        device: DeviceName = "cpu",
        refresh_s: float = 0,
    ) -> None:
        if refresh_s and options.correction != "free_form":
            raise InputError(
                "refresh_s renews the free-form warp. Set correction to free_form, or leave it 0."
            )
        self._health, self._options, self._device, self._refresh_s = (
            runtime.health,
            options,
            device,
            refresh_s,
        )
        self._collector = FrameCollector(runtime, [camera], TimingOptions())
        self._lens: Lens | None = None
        self._refreshed: dict[Lens, Lens] = {}
        self._estimate_due_s = self._refresh_due_s = 0.0
        self._estimating = Worker(runtime, "lens", self._estimate)
        self._refreshing = NewestWorker(runtime, "lens", self._refresh)

    def lens(self) -> Lens | None:
        """None until the estimate is ready. The first call starts it."""
        if self._lens is None and time.monotonic() >= self._estimate_due_s:
            self._estimate_due_s = math.inf
            self._estimating.wake()
        return self._lens

    def refreshed(self, lens: Lens, capture: Capture) -> Lens:
        """`lens` with the latest free-form warp, if that is to be refreshed."""
        if self._refresh_s and time.monotonic() >= self._refresh_due_s:
            self._refresh_due_s = time.monotonic() + self._refresh_s
            self._refreshing.offer((lens, capture))
        return self._refreshed.get(lens, lens)

    def _network(self) -> Network:
        network = _shared_network(self._options.model, self._device)
        self._health.follow("network", lambda: network.status)
        return network

    def _estimate(self) -> None:
        network = None if self._options.model == "none" else self._network()
        try:
            samples = self._collector.samples()
            self._lens = estimate_intrinsics(
                samples.images[0], self._options, network, samples.pixel_aspects[0]
            )
        finally:
            self._estimate_due_s = time.monotonic() + _RETRY_S
            if network and not self._refresh_s:
                network.rest()
        self._health.ok("lens", estimate_message(self._lens, samples.images[0]))

    def _refresh(self, seen: tuple[Lens, Capture]) -> None:
        lens, capture = seen
        images = WorkingImages.of(capture.image(), "the camera", lens.fy / lens.fx)
        images.require_detail()
        predicted = PredictedLens.of(self._network().predict(images.colours), images.size)
        plain = replace(lens, offsets=None).resized(*images.size)
        offsets = free_form_offsets(predicted, Lines.find(images), lambda _: plain)
        self._refreshed = {lens: replace(lens, offsets=offsets)}
        self._health.ok("lens", "Refreshing the free-form warp.")
