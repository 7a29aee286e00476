"""Looks after the stitch node's rig: loads it, calibrates when asked or when there is none, and saves it."""

from __future__ import annotations

import ctypes
import math
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import Image as ImageMessage
from wa_interfaces.srv import Calibrate

from wa_rectify import CalibrationError, InputError
from wa_rectify.ros.camera_feed import CameraFeed
from wa_rectify.ros.images import to_bgr
from wa_rectify.ros.node import LiveNode
from wa_stitch import Rig, View, calibrate
from wa_stitch.ros.frame_sets import FrameSets
from wa_stitch.ros.rig_store import RigStore, rig_path
from wa_stitch.ros.settings import StitchSettings

_Code = Calibrate.Response
_WAIT_FOR_FRAMES_S = 4.0
# A driver's camera_info may be discovered a little after its images.
_DISCOVERY_S = 0.3


class Calibrator:
    def __init__(
        self,
        node: LiveNode,
        settings: StitchSettings,
        view: View,
        raw: Mapping[str, CameraFeed],
        on_rig: Callable[[Rig], None],
    ) -> None:
        self._health, self._settings, self._view, self._raw = node.health, settings, view, raw
        self._on_rig = on_rig
        self._store = RigStore(rig_path(settings.rig, node.get_namespace()), settings.cameras)
        self._has_rig = False
        self._automatic_due_s = math.inf
        self._requests: deque[Future] = deque()
        self._is_collecting = False
        self._sets = FrameSets(list(raw.values()), settings.timeout_s, lambda: self._is_collecting)
        for feed in raw.values():
            feed.infos.want_while(lambda: self._is_collecting)
        self._load()
        self._worker = node.start_worker("rig", self._calibrate_if_due)
        node.on_tick(self._worker.wake)
        # In the node's own group, the waiting call would hold up every frame.
        node.create_service(Calibrate, "calibrate", self._serve, callback_group=ReentrantCallbackGroup())

    async def _serve(self, _request: Calibrate.Request, _response: Calibrate.Response) -> Calibrate.Response:
        answer = Future()
        self._requests.append(answer)
        self._worker.wake()
        return await answer

    def _load(self) -> None:
        path = self._store.path
        try:
            rig = self._store.load()
        except InputError as error:
            self._health.error("rig", f"{error} Calling calibrate makes a new rig, and keeps this file too.")
            return
        if rig is not None:
            self._use(rig.with_view(self._view) if self._view.model_fields_set else rig)
            self._health.ok("rig", f"Using the rig {path}.", error_px=rig.error_px)
        elif self._settings.auto_calibrate:
            self._automatic_due_s = 0.0
            self._health.warn("rig", f"There is no rig at {path} yet. Calibrating as soon as frames arrive.")
        else:
            self._health.warn("rig", f"There is no rig at {path}. Call the calibrate service.")

    def _use(self, rig: Rig) -> None:
        self._has_rig, self._automatic_due_s = True, math.inf
        self._on_rig(rig)

    def _calibrate_if_due(self) -> None:
        """One calibration answers all the calls that were waiting when it began."""
        answers = [self._requests.popleft() for _ in range(len(self._requests))]
        if not answers and time.monotonic() < self._automatic_due_s:
            return
        response = self._attempt()
        if self._worker.is_stopping:
            return
        # The C library would keep the calibration's hundred megabytes for as long as the node lives.
        ctypes.CDLL(None).malloc_trim(0)
        if response.success:
            self._health.ok("rig", response.message, error_px=response.error_px)
        elif math.isinf(self._automatic_due_s):
            report = self._health.warn if self._has_rig else self._health.error
            report("rig", response.message, code=response.code)
        else:
            pause_s = 0.0 if response.code == _Code.NO_FRAMES else self._settings.retry_s
            self._automatic_due_s = time.monotonic() + pause_s
            self._health.warn("rig", f"No rig yet, and still trying. {response.message}", code=response.code)
        for answer in answers:
            answer.set_result(response)

    def _attempt(self) -> Calibrate.Response:
        try:
            frames = self._collect()
            if silent := [feed.images.name for name, feed in self._raw.items() if name not in frames]:
                message = f"No frames came from {' or '.join(silent)}. /diagnostics says why."
                return self._failure(_Code.NO_FRAMES, message)
            return self._adopt(self._solve(frames))
        except CalibrationError as error:
            return self._failure(error.code.value, str(error))
        except InputError as error:
            return self._failure(_Code.BAD_INPUT, str(error))
        except Exception:
            return self._failure(_Code.FAULT, f"A fault in this software:\n{traceback.format_exc()}")
        finally:
            self._is_collecting = False

    def _collect(self) -> dict[str, ImageMessage]:
        """Raw frames of one moment, from the cameras that have any. Waits for drivers' calibrations too."""
        self._is_collecting = True
        frames: dict[str, ImageMessage] = {}
        deadline_s, settled_s = time.monotonic() + _WAIT_FOR_FRAMES_S, math.inf
        while time.monotonic() < deadline_s and not self._worker.is_stopping:
            if (newest := self._sets.take()) and any(newest):
                frames = {name: frame for name, frame in zip(self._raw, newest, strict=True) if frame}
            if len(frames) == len(self._raw):
                settled_s = min(settled_s, time.monotonic() + _DISCOVERY_S)
            infos = [feed.infos for feed in self._raw.values() if feed.infos.is_published]
            if time.monotonic() > settled_s and all(info.newest for info in infos):
                break
            time.sleep(0.05)
        return frames

    def _solve(self, frames: Mapping[str, ImageMessage]) -> Rig:
        images, lenses = [], []
        for name, feed in self._raw.items():
            frame, lens, what = frames[name], feed.lens(), f"The frame on {feed.images.name}"
            images.append(to_bgr(frame, what))
            lenses.append(lens and lens.for_frame(frame.width, frame.height, what))
        self._is_collecting = False
        return calibrate(images, lenses=lenses, names=list(self._raw), **self._view.model_dump())

    def _adopt(self, rig: Rig) -> Calibrate.Response:
        try:
            kept = self._store.save(rig)
        except InputError as error:
            if self._has_rig:
                return self._failure(_Code.SAVE_FAILED, str(error))
            response = self._failure(_Code.SAVE_FAILED, f"{error} The new rig is in use until a restart.")
            self._use(rig)
            return response
        self._use(rig)
        path, (width, height) = str(self._store.path), rig.canvas.size
        message = f"Calibrated to {rig.error_px:.2f} px. The panorama is {width}x{height}. Saved as {path}."
        if kept:
            message += f" The file that was there is now {kept}."
        return Calibrate.Response(
            success=True, code=_Code.OK, message=message, error_px=float(rig.error_px), rig_path=path
        )

    def _failure(self, code: str, message: str) -> Calibrate.Response:
        if self._has_rig:
            message += " The last good rig stays in use."
        return Calibrate.Response(
            code=code, message=message, error_px=math.nan, rig_path=str(self._store.path)
        )
