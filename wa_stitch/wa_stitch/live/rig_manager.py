"""Looks after a running rig: loads it, calibrates, saves, goes back to an earlier one, and tries again."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wa_rectify import CalibrationError, InputError
from wa_rectify.io.sources.collector import NoFramesError
from wa_rectify.io.sources.samples import Sampler
from wa_rectify.runtime.runtime import Runtime, Worker, describe_failure
from wa_stitch.calibration.calibrate import Calibration
from wa_stitch.calibration.calibrator import CalibrationRequest, Calibrator
from wa_stitch.calibration.drive.keyframes import Progress
from wa_stitch.live.answers import Activity, Answer, code_of
from wa_stitch.live.camera_monitor import Findings
from wa_stitch.live.frozen_cameras import describe_frozen
from wa_stitch.live.provisional import Probation, is_better
from wa_stitch.live.rig_in_use import RigInUse
from wa_stitch.options.stitching import PipelineOptions
from wa_stitch.report import report
from wa_stitch.rig.rig import Rig
from wa_stitch.rig.setup import Setup
from wa_stitch.rig.store import RigStore, digest
from wa_stitch.views.settings import ViewSettings

_PERIOD_S = 0.25
# For how long a refusal stands in the status of a rig that is still in use.
_REFUSAL_S = 60.0


class RigManager:
    """One thread serves all calls in turn. After any failure, the last good rig stays in use and on disk."""

    def __init__(
        self,
        runtime: Runtime,
        sampler: Sampler,
        calibrator: Calibrator,
        store: RigStore,
        options: PipelineOptions,
        views: ViewSettings = ViewSettings(),
        rig: Rig | None = None,
        is_provisional: bool = False,
    ) -> None:
        """It starts with `rig` if one is given, and else with the one in `store`."""
        self.store = store
        self.in_use = RigInUse(runtime.health, views)
        self._health, self._stopping = runtime.health, runtime.stopping
        self.setup = Setup(store.path, sampler.names, calibrator.hints)
        self._sampler, self._options = sampler, options
        self._calibrator = replace(calibrator, hints=lambda _: self.setup.hints())
        self._views_at_start = views
        self._activity: Activity | None = None
        self.file_digest = ""
        """Of the file that the rig in use came from, or went to. Empty if it is in none."""
        self._as_saved: Rig | None = None
        self._usual_message, self._refusal_ends_s = "", math.inf
        self._moved: Collection[str] = ()
        self._frozen: Sequence[str] = ()
        self._automatic_due_s = math.inf
        self._probation: Probation | None = None
        self._calls: deque[tuple[Callable[[Any], Answer], object, Future[Answer]]] = deque()
        if rig:
            self._use(rig, "The rig is ready.", is_provisional, views)
        else:
            self._load()
        self._worker = Worker(runtime, "rig", self._work, _PERIOD_S)

    @property
    def rig(self) -> Rig | None:
        """The rig in use. It is replaced whole, so any thread may read it."""
        return self.in_use.rig

    @property
    def activity(self) -> Activity | None:
        is_queued = any(call[0] == self._calibrate for call in self._calls.copy())
        is_waiting = is_queued or math.isfinite(self._automatic_due_s)
        return self._activity or (Activity("Waiting for its next try.") if is_waiting else None)

    @property
    def is_on_disk(self) -> bool:
        """Whether a restart would bring back the calibration in use."""
        return self.file_digest == digest(self.store.path) != ""

    @property
    def has_unsaved_views(self) -> bool:
        return self.rig is not self._as_saved

    def cancel(self) -> None:
        """Stops the calibration under way at its next stage, whoever began it. Automatic tries end too."""
        self._automatic_due_s = math.inf
        if activity := self._activity:
            activity.is_cancelled, activity.doing = True, "Cancelling."

    def replace_by(self, change_store: Callable[[], Rig]) -> Future[Answer]:
        """`change_store` puts another rig into the file, and returns it."""
        return self._call(self._restore, change_store)

    def rename(self, path: Path, name: str) -> Future[Answer]:
        return self._call(self._rename, (path, name))

    def calibrate(self, request: CalibrationRequest) -> Future[Answer]:
        return self._call(self._calibrate, request)

    def restore(self, name: str) -> Future[Answer]:
        """Goes back to the earlier rig of this name or number, or else to the newest."""
        return self.replace_by(partial(self.store.restore, name))

    def save_views(self) -> Future[Answer]:
        """Writes the views into the rig file, as they are now."""
        return self._call(self._save_views, None)

    def note(self, findings: Findings) -> None:
        """The next calibration keeps the heading by the cameras that have not moved."""
        self._moved, self._frozen = findings.movement.cameras if findings.movement else (), findings.frozen
        if probation := self._probation:
            probation.note(findings)
        is_due = self._moved and self._options.watch == "recalibrate"
        self._automatic_due_s = min(self._automatic_due_s, time.monotonic()) if is_due else math.inf

    def _call(self, job: Callable[[Any], Answer], argument: object) -> Future[Answer]:
        future: Future[Answer] = Future()
        self._calls.append((job, argument, future))
        self._worker.wake()
        return future

    def _work(self) -> None:
        if self.rig and time.monotonic() >= self._refusal_ends_s:
            self._report(self.rig, self._usual_message)
        if not self._calls and time.monotonic() >= self._automatic_due_s:
            self._calibrate(CalibrationRequest(), is_provisional=not self.rig or self.store.is_provisional())
        elif not self._calls and self._probation and self._probation.is_due(time.monotonic()):
            self._try_for_better(self._probation)
        while self._calls and not self._stopping.is_set():
            # One answer serves all the equal calls that were waiting when the work began.
            job, argument, _ = self._calls[0]
            futures = []
            while self._calls and self._calls[0][:2] == (job, argument):
                futures.append(self._calls.popleft()[2])
            answer = job(argument)
            for future in () if self._stopping.is_set() else futures:
                future.set_result(answer)

    def _load(self) -> None:
        path = self.store.path
        try:
            saved = self.store.load()
        except InputError as error:
            self._health.error("rig", f"{error} Calibrating makes a new rig, and keeps this file too.")
            return
        if saved:
            self._use(
                saved, f"Using the rig {path}. {saved.conversion_note}".strip(), self.store.is_provisional()
            )
        elif self._options.auto_calibrate:
            self._automatic_due_s = 0.0
            self._health.warn("rig", f"There is no rig at {path} yet. Calibrating as soon as frames arrive.")
        else:
            self._health.warn(
                "rig", f"There is no rig at {path}. Call calibrate, or press it in the console."
            )

    def _use(
        self,
        rig: Rig,
        message: str,
        is_provisional: bool = False,
        framed_by: ViewSettings | None = None,
        is_stored: bool = True,
    ) -> None:
        is_watched = is_provisional and self._options.auto_calibrate and self._options.watch != "ignore"
        self._probation = Probation(rig, time.monotonic()) if is_watched else None
        if is_watched:
            message += " It is provisional: a clearly better rig will replace it."
        self.file_digest = digest(self.store.path) if is_stored else ""
        self._as_saved, self._usual_message = self.in_use.replace(rig, framed_by), message
        self._moved, self._automatic_due_s = (), math.inf
        self._report(rig, message)

    def _report(self, rig: Rig, message: str) -> None:
        self._refusal_ends_s = math.inf
        weak = {f"weak_{index}": warning for index, warning in enumerate(rig.warnings)}
        message = " ".join([message, *(warning for warning in rig.warnings if warning not in message)])
        (self._health.warn if weak else self._health.ok)("rig", message, error_px=rig.error_px, **weak)

    def _restore(self, change_store: Callable[[], Rig]) -> Answer:
        try:
            # An earlier rig brings its own views back. Only what was set at the start holds over them.
            rig = self._views_at_start.applied(change_store())[0]
            self.in_use.settings = self._views_at_start
            self._use(rig, message := f"Restored an earlier rig. {rig.summary}")
        except Exception as error:
            return self._failure(code_of(error), describe_failure(error))
        return Answer("ok", message, rig.error_px, rig.warnings)

    def _rename(self, path_and_name: tuple[Path, str]) -> Answer:
        path, name = path_and_name
        try:
            is_in_use = digest(path) == self.file_digest
            self.store.rename(path, name)
        except InputError as error:
            return Answer("save_failed", str(error))
        if is_in_use:
            self.file_digest = digest(path)
        return Answer("ok", f"Named the rig {name}.")

    def _save_views(self, _nothing: None) -> Answer:
        if (rig := self.rig) is None:
            return Answer("bad_input", "There is no rig to save the views in. Calibrate first.")
        try:
            if self.is_on_disk:
                self.store.save_views(replace(rig, name=Rig.load(self.store.path).name))
            else:
                self.store.save(rig, "")
            self._as_saved, self.file_digest = rig, digest(self.store.path)
        except InputError as error:
            return Answer("save_failed", str(error))
        return Answer("ok", f"Saved the views {', '.join(rig.view_names)} in {self.store.path}.")

    def _examine(self, request: CalibrationRequest, views: ViewSettings) -> Calibration:
        request.stop_if_cancelled()
        if self._frozen:
            raise NoFramesError(describe_frozen(self._frozen))
        samples = self._sampler.samples()
        request.stop_if_cancelled()
        if activity := self._activity:
            activity.doing = "Measuring the lenses and the overlaps."
        return self._calibrator(samples, request, views, self.rig, self._moved)

    def _try_for_better(self, probation: Probation) -> None:
        """A refusal is not reported, since the monitor already names a seam that fails."""
        try:
            with suppress(CalibrationError, InputError):
                result = self._examine(CalibrationRequest(), views := self.in_use.settings)
                if self.store.path.exists() and not self.store.is_provisional():
                    # Someone has edited or replaced the file since.
                    self._probation = None
                elif self.rig and is_better(result, self.rig, probation.is_clearer):
                    answer = self._save(result, views, is_provisional=True)
                    if not answer.success:
                        self._health.warn("rig", answer.message, code=answer.code)
        finally:
            probation.note_try(time.monotonic())

    def _calibrate(self, request: CalibrationRequest, is_provisional: bool = False) -> Answer:
        self._activity = activity = Activity("Collecting frames.")

        def tell(progress: Progress) -> None:
            activity.doing, activity.share = progress.needs or "That is enough. Solving.", progress.share
            self._health.warn("rig", f"Calibrating from a drive. {progress.needs}".strip())
            request.on_progress(progress)

        try:
            views = self.in_use.settings
            followed = replace(
                request,
                on_progress=tell,
                is_cancelled=lambda: activity.is_cancelled or request.is_cancelled(),
            )
            answer = self._save(self._examine(followed, views), views, is_provisional)
        except Exception as error:
            answer = self._failure(code_of(error), describe_failure(error))
        self._activity = None
        if answer.success or self._stopping.is_set():
            return answer
        if answer.code == "cancelled" and self.rig:
            self._report(self.rig, self._usual_message)
        elif answer.code == "cancelled":
            self._health.warn(
                "rig", "There is no rig, since its calibration was cancelled.", code=answer.code
            )
        elif math.isinf(self._automatic_due_s):
            (self._health.warn if self.rig else self._health.error)("rig", answer.message, code=answer.code)
            self._refusal_ends_s = time.monotonic() + _REFUSAL_S
        else:
            self._automatic_due_s = time.monotonic() + (
                0 if answer.code == "no_frames" else self._options.retry_s
            )
            state = "Not calibrated again" if self.rig else "No rig"
            self._health.warn("rig", f"{state} yet, and still trying. {answer.message}", code=answer.code)
        return answer

    def _save(self, result: Calibration, views: ViewSettings, is_provisional: bool) -> Answer:
        rig, page = result.rig, report(result)
        if self._stopping.is_set():
            return Answer("fault", "The program is stopping.")
        try:
            kept = self.store.save(rig, page, is_provisional)
        except InputError as error:
            if self.rig:
                return self._failure("save_failed", str(error))
            self._use(rig, rig.summary, is_provisional, views, is_stored=False)
            return Answer("save_failed", f"{error} The new rig is in use until a restart.")
        earlier = [f"The rig that was there is now {kept}."] if kept else []
        message = " ".join([result.summary, *result.warnings, f"Saved as {self.store.path}.", *earlier])
        self._use(rig, message, is_provisional, views)
        gap_m = result.drive.gap if result.drive and result.drive.has_scale else None
        return Answer("ok", message, rig.error_px, result.warnings, result.time_offsets_s, gap_m)

    def _failure(self, code: str, message: str) -> Answer:
        return Answer(code, message + (" The last good rig stays in use." if self.rig else ""))
