"""The services and the action that calibrate a running rig, restore it and save its views."""

import json
import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future as RosFuture
from std_srvs.srv import Trigger
from wa_interfaces.action import CalibrateDrive
from wa_interfaces.srv import Calibrate, ConsoleAction, RestoreRig

from wa_rectify.ros.node import LiveNode
from wa_rectify.runtime.runtime import describe_failure
from wa_rectify.runtime.threads import pool
from wa_stitch.calibration.calibrator import CalibrationRequest
from wa_stitch.calibration.drive.keyframes import Progress
from wa_stitch.live.rig_manager import Answer, RigManager
from wa_stitch.options.hints import MAX_DRIVE_S, USUAL_DRIVE_S

_CONSOLE_THREADS = 8


class CalibrationCalls:
    def __init__(self, node: LiveNode, rigs: RigManager, act: Callable[[str, Any], object]) -> None:
        """`act` serves a console in another process."""
        self._rigs, self._act = rigs, act
        # In the node's own group, a waiting call would hold up every frame.
        group = ReentrantCallbackGroup()
        node.create_service(Calibrate, "calibrate", self._calibrate, callback_group=group)
        node.create_service(RestoreRig, "restore_rig", self._restore, callback_group=group)
        node.create_service(Trigger, "save_views", self._save_views, callback_group=group)
        node.create_service(ConsoleAction, "console_action", self._console_action, callback_group=group)
        action_server = ActionServer(
            node,
            CalibrateDrive,
            "calibrate_drive",
            self._calibrate_drive,
            callback_group=group,
            goal_callback=lambda _: GoalResponse.ACCEPT,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        # rclpy leaves an action server alive, and with it the process's shared memory.
        node.runtime.on_stop(action_server.destroy)

    async def _calibrate(self, request: Calibrate.Request, _response: object) -> Calibrate.Response:
        asked = CalibrationRequest(
            tuple(request.fov_deg), tuple(request.yaw_deg), request.fixed, request.reframe
        )
        return Calibrate.Response(**self._fields(await _awaitable(self._rigs.calibrate(asked))))

    async def _calibrate_drive(self, goal: ServerGoalHandle) -> CalibrateDrive.Result:
        def tell(progress: Progress) -> None:
            goal.publish_feedback(
                CalibrateDrive.Feedback(progress=float(progress.share), needs=progress.needs)
            )

        answer = Answer("bad_input", f"Give a timeout_s from 0 to {MAX_DRIVE_S}.")
        if 0 <= (timeout_s := goal.request.timeout_s) <= MAX_DRIVE_S:
            asked = CalibrationRequest(
                drive_s=timeout_s or USUAL_DRIVE_S,
                on_progress=tell,
                is_cancelled=lambda: goal.is_cancel_requested,
            )
            answer = await _awaitable(self._rigs.calibrate(asked))
        (goal.succeed if answer.success else goal.canceled if goal.is_cancel_requested else goal.abort)()
        return CalibrateDrive.Result(
            **self._fields(answer), gap_m=math.nan if answer.gap_m is None else answer.gap_m
        )

    async def _restore(self, request: RestoreRig.Request, _response: object) -> RestoreRig.Response:
        answer = Answer("ok", "") if request.list_only else await _awaitable(self._rigs.restore(request.name))
        return RestoreRig.Response(
            success=answer.success, message=answer.message, earlier=self._rigs.store.earlier()
        )

    async def _save_views(self, _request: object, _response: object) -> Trigger.Response:
        answer: Answer = await _awaitable(self._rigs.save_views())
        return Trigger.Response(success=answer.success, message=answer.message)

    async def _console_action(
        self, request: ConsoleAction.Request, _response: object
    ) -> ConsoleAction.Response:
        def act() -> ConsoleAction.Response:
            try:
                result = json.dumps(self._act(request.action, json.loads(request.arguments)))
            except Exception as error:
                return ConsoleAction.Response(success=False, result=describe_failure(error))
            return ConsoleAction.Response(success=True, result=result)

        return await _awaitable(pool("console", _CONSOLE_THREADS).submit(act))

    def _fields(self, answer: Answer) -> dict[str, Any]:
        return {
            "success": answer.success,
            "code": answer.code,
            "message": answer.message,
            "error_px": math.nan if answer.error_px is None else answer.error_px,
            "rig_path": str(self._rigs.store.path),
            "report_path": str(self._rigs.store.report_path) if answer.success else "",
            "warnings": answer.warnings,
            "time_offsets_s": answer.time_offsets_s,
        }


def _awaitable(future: Future[Any]) -> RosFuture:
    awaitable = RosFuture()
    future.add_done_callback(lambda done: awaitable.set_result(done.result()))
    return awaitable
