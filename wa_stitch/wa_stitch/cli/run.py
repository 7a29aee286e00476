"""`wa-stitch run`: recordings are converted offline, and anything live goes through the `Pipeline`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from wa_rectify import InputError
from wa_rectify.arrays import Image
from wa_rectify.cli.destination import Destination, checked_destination
from wa_rectify.cli.inputs import Inputs, opened
from wa_rectify.cli.live import run_until_stopped
from wa_rectify.cli.options import refuse_typed
from wa_rectify.cli.terminal import say
from wa_rectify.io.sinks.microphone import Cameras
from wa_rectify.io.sinks.outputs import LiveOutputs
from wa_rectify.io.sources.samples import Sampler
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.video import RunOptions
from wa_rectify.remap.device import device_status
from wa_stitch import Rig, View
from wa_stitch.calibration.calibrator import Calibrator
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.cli.cameras import camera_names, checked_cameras
from wa_stitch.cli.steps import (
    calibrate_and_print,
    make_calibrator,
    stitch_offline,
    view_settings,
)
from wa_stitch.live.pipeline import Pipeline
from wa_stitch.live.rig_manager import RigManager
from wa_stitch.live.rig_overlaps import RigOverlaps
from wa_stitch.options.console import ConsoleOptions
from wa_stitch.options.hints import HintOptions
from wa_stitch.options.stitching import CalibrationOptions, PipelineOptions, StitcherOptions
from wa_stitch.options.views import MainView, NamedViews, OutputViews
from wa_stitch.rig.store import RigStore, rig_path
from wa_stitch.views.settings import ViewSettings
from wa_stitch.views.view import PANORAMA


@dataclass(frozen=True)
class Run:
    """The command's options."""

    rig: Path | None
    hints: HintOptions
    calibration: CalibrationOptions
    framing: View
    named: NamedViews
    main: MainView
    outputs: OutputViews
    live: PipelineOptions
    rendering: StitcherOptions
    video: RunOptions
    chosen: InputOptions
    console: ConsoleOptions

    def start(self, cameras: list[str], output: str | None) -> None:
        device_status(self.rendering.device)
        self._refuse_idle_options()
        calibrator, saved = make_calibrator(self.hints, self.calibration, self._views), self._saved_rig()
        naming = partial(camera_names, saved or calibrator.like, self.rig if saved else self.hints.like)
        addresses = checked_cameras(cameras, self.chosen, self.video, saved or calibrator.like)
        with opened(addresses, self.video, self.live, self.chosen, naming) as inputs:
            destination = checked_destination(
                output, self.video, inputs.recordings, [self.rig, *self.hints.files], self.console.console
            )
            self.video.sound_cameras(inputs.sampler.names)  # Refuses a wrong name before the slow work.
            for name, target in (("stream", destination.options.stream), ("record", self.video.record)):
                refuse_typed(self.outputs, [] if target else [f"{name}_view"], f"needs --{name}.")
            if self.console.console:
                # The operator can calibrate, so the run starts whatever the state of the rig.
                self._run_live(inputs, calibrator, None, destination)
                return
            if not destination.is_live:
                refuse_typed(self.live, ["watch", "retry_s"], "is for a live run. Leave it out.")
            if saved:
                rig = self._views.required_of(saved)
                if saved.conversion_note:
                    say(saved.conversion_note)
            else:
                rig = calibrate_and_print(inputs.sampler, calibrator, self._views).rig
            main, *_ = (rig.showing(name) for name in self._shown)
            if saved and (destination.path or inputs.recordings):
                _check_shapes(rig, inputs)
            if path := destination.offline_path:
                if saved:
                    _warn_of_mismatch(rig, inputs.sampler)
                stitch_offline(inputs.sampler, main, path, self.video, **dict(self.rendering))
            else:
                self._run_live(inputs, calibrator, rig, destination)

    def _run_live(
        self, inputs: Inputs, calibrator: Calibrator, rig: Rig | None, destination: Destination
    ) -> None:
        runtime, sources = inputs.runtime, inputs.running(loop=self.console.console)
        # Recordings have had their time offsets applied as they are read.
        options = self.live.model_copy(update={"time_offsets_s": [0.0]} if inputs.recordings else {})
        if self.rig is None and self._can_recalibrate:
            say("Calibrations will be forgotten at the end. To keep them, give --rig FILE.")
        with TemporaryDirectory() as folder:
            store = RigStore(self.rig or Path(folder, "rig.yaml"), inputs.sampler.names)
            is_provisional = not (self.rig or inputs.recordings)
            rigs = RigManager(
                runtime, inputs.sampler, calibrator, store, options, self._views, rig, is_provisional
            )
            pipeline = Pipeline(runtime, sources, rigs, options, self.rendering)
            main, streamed, recorded = map(pipeline.view, self._shown)
            cameras = Cameras(sources, options.offsets_s(len(sources)))
            # With no console, nothing could start an output that an operator once stopped.
            beside = (self.rig or rig_path("console", "")) if self.console.console else None
            outputs = LiveOutputs(runtime, streamed, destination.options, recorded, cameras, beside)
            if self.console.console:
                from wa_stitch.console.actions import RigActions
                from wa_stitch.console.controls import Controls
                from wa_stitch.console.server import serve_console
                from wa_stitch.console.state import ConsoleState

                controls = Controls(
                    RigActions(rigs, sources, options, bool(self.rig)), outputs.switch, runtime.health.poll
                )
                serve_console(runtime, ConsoleState(sources, pipeline.view, controls), self.console)
            run_until_stopped(
                inputs,
                main,
                destination,
                self.console.console,
                cameras,
                lambda: rigs.rig.canvas_of(main.name) if rigs.rig else None,
            )

    def _saved_rig(self) -> Rig | None:
        """With the console it only names the cameras, so an earlier rig can stand in for a damaged one."""
        if self.rig is None or (self.console.console and not os.path.lexists(self.rig)):
            return None
        if not self.console.console:
            return Rig.load(self.rig)
        store = RigStore(self.rig)
        for path in (self.rig, *store.earlier_paths()):
            with suppress(InputError):
                return Rig.load(path)
        return None

    @cached_property
    def _views(self) -> ViewSettings:
        return view_settings(self.framing, self.named, self.main)

    @property
    def _shown(self) -> list[str]:
        """The views for the output file, the stream and the recording."""
        main = self.main.view or PANORAMA
        return [main, self.outputs.stream_view or main, self.outputs.record_view or main]

    @property
    def _can_recalibrate(self) -> bool:
        return self.console.console or self.live.watch == "recalibrate"

    def _refuse_idle_options(self) -> None:
        for options in (self.hints, self.calibration) if self.rig and not self._can_recalibrate else ():
            refuse_typed(
                options, type(options).model_fields, "is for calibrating. Give it or --rig, but not both."
            )
        if not self.console.console:
            refuse_typed(self.console, ["console_address"], "needs --console.")
            if not self.live.auto_calibrate and not self.rig:
                raise InputError(
                    "With --no-auto-calibrate, nothing would calibrate. Give --rig FILE or --console."
                )


def _check_shapes(rig: Rig, inputs: Inputs) -> None:
    """Names a camera that is dead, or has another shape than in the rig, before a black file is begun."""
    lenses, names = {camera.name: camera.lens for camera in rig.cameras}, inputs.sampler.names
    if inputs.recordings:
        for name, size, address in zip(
            names, inputs.recordings.sizes, inputs.recordings.addresses, strict=True
        ):
            lenses[name].for_frame(*size, str(address))
    else:
        for name, image in zip(names, inputs.sampler.first(), strict=True):
            lenses[name].for_frame(image.shape[1], image.shape[0], f"The frame of {name}")


def _warn_of_mismatch(rig: Rig, sampler: Sampler) -> None:
    """The first frames usually settle it. Later ones rule out a passer-by."""
    overlaps, order = RigOverlaps(rig.cameras), [sampler.names.index(camera.name) for camera in rig.cameras]

    def mismatched(images: Sequence[Image], pairs: Sequence[Pair]) -> list[Pair]:
        greys = overlaps.greys([images[index] for index in order])
        return [pair for pair in pairs if overlaps.is_mismatched(pair, greys)]

    pairs = mismatched(sampler.first(), overlaps.pairs)
    for images in zip(*sampler.samples().images, strict=True) if pairs else ():
        pairs = mismatched(images, pairs)
    if pairs:
        say(f"Weak: {overlaps.describe_mismatch(pairs)}")
