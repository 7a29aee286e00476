"""The console node: the operator's web page, over the other nodes' topics and services."""

import json
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.client import Client
from std_srvs.srv import Trigger
from wa_interfaces.srv import ConsoleAction

from wa_rectify import InputError
from wa_rectify.io.sinks.outputs import OUTPUT_SETTINGS, OutputName
from wa_rectify.io.sources.source import Source, camera_subject
from wa_rectify.options.video import OutputOptions
from wa_rectify.ros.diagnostics import from_diagnostics
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.subscription import LazySubscription
from wa_rectify.ros.topic_source import TopicSource
from wa_rectify.runtime.health import Status
from wa_stitch.console.controls import Controls
from wa_stitch.console.server import serve_console
from wa_stitch.console.state import ConsoleState
from wa_stitch.options.console import ConsoleOptions
from wa_stitch.options.nodes import StitchNodeOptions
from wa_stitch.ros.topics import image_topic

# Nodes report once a second.
_STALE_S = 2.0
_STATE_S, _ANSWER_S = 1.2, 60.0
_SEVERITY = "ok", "warn", "error"


class ConsoleNode(LiveNode):
    """Composed, it is given the sources and the actions that the process already has."""

    def __init__(
        self,
        name: str = "console",
        sources: Sequence[Source] = (),
        view: Callable[[str], Source] | None = None,
        act: Callable[[str, Mapping[str, Any]], object] | None = None,
        **parameters: Any,
    ) -> None:
        super().__init__(name, **parameters)
        self._cameras = self.declare(StitchNodeOptions).cameras
        state = ConsoleState(
            sources or [TopicSource(self, camera, f"{camera}/image_raw") for camera in self._cameras],
            view or (lambda name: TopicSource(self, name, image_topic(name))),
            Controls(act or self._act, self._switch, self._statuses),
            lambda: self.get_clock().now().nanoseconds,
        )
        self._heard: dict[tuple[str, str], tuple[Status, float]] = {}
        outputs = self.read(OutputOptions)
        for subject, target in (("streaming", outputs.stream), ("recording", outputs.record)):
            if target:
                # Its node may have died before any page was open.
                self._heard["stream", subject] = Status("warn", ""), -math.inf
        self._asked_s = self._opened_s = -math.inf
        LazySubscription(self, DiagnosticArray, "/diagnostics", state.is_open, self._note, depth=100)
        self._actions = self.create_client(ConsoleAction, "console_action")
        self._switches = {
            (output, on): self.create_client(Trigger, f"{'start' if on else 'stop'}_{output}")
            for output in OUTPUT_SETTINGS
            for on in (False, True)
        }
        serve_console(self.runtime, state, self.declare(ConsoleOptions))

    def _act(self, action: str, arguments: Mapping[str, Any]) -> object:
        request = ConsoleAction.Request(action=action, arguments=json.dumps(arguments))
        answer = _answer(self._actions, request, "stitch", _STATE_S if action == "state" else _ANSWER_S)
        if not answer.success:
            raise InputError(answer.result)
        return json.loads(answer.result)

    def _switch(self, output: OutputName, on: bool) -> Status:
        answer = _answer(self._switches[output, on], Trigger.Request(), "stream", _ANSWER_S)
        return Status("ok" if answer.success else "error", answer.message)

    def _statuses(self) -> dict[str, Status]:
        """A camera gets the worst that any node says of it. On a tie, the node nearest to it knows best."""
        now_s = time.monotonic()
        if now_s - self._asked_s > _STALE_S:
            self._opened_s = now_s
        self._asked_s, present = now_s, {}
        for (node, subject), (status, at_s) in self._heard.copy().items():
            if now_s - at_s < _STALE_S:
                present[node, subject] = status
            elif now_s - self._opened_s < 2 * _STALE_S:
                present[node, subject] = status._replace(level="warn", message="Waiting for its status.")
            else:
                present[node, subject] = status._replace(
                    level="error", message=f"The {node} node does not report. Check that it is running."
                )
        statuses = {subject: own for (node, subject), own in present.items() if node in ("stitch", "stream")}
        for camera in self._cameras:
            subject = camera_subject(camera)
            keys = [(node, subject) for node in ("camera", f"{camera}_rectify", "stitch")]
            if said := [present[key] for key in keys if key in present]:
                statuses[subject] = max(said, key=lambda status: _SEVERITY.index(status.level))
        return statuses or {"nodes": Status("warn", "Waiting for the stitch node to report.")}

    def _note(self, array: DiagnosticArray) -> None:
        """A report holds all of a node's subjects, so it replaces the last."""
        statuses = from_diagnostics(array, self.get_namespace())
        nodes = {node for node, _ in statuses}
        kept = {key: heard for key, heard in self._heard.items() if key[0] not in nodes}
        self._heard = kept | {key: (status, time.monotonic()) for key, status in statuses.items()}


def _answer(client: Client, request: Any, node: str, patience_s: float) -> Any:
    answered, deadline_s = threading.Event(), time.monotonic() + patience_s
    if client.wait_for_service(1):
        call = client.call_async(request)
        call.add_done_callback(lambda _: answered.set())
        while time.monotonic() < deadline_s and client.service_is_ready():
            if answered.wait(0.2):
                return call.result()
        client.remove_pending_request(call)
    raise InputError(f"The {node} node does not answer. Check that it is running.")
