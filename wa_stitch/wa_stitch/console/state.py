"""What the console shows, whether the nodes or a command stand behind it. None of it is remembered."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from wa_rectify import WaError
from wa_rectify.io.sinks.outputs import OUTPUT_SETTINGS
from wa_rectify.io.sources.source import Source, camera_subject
from wa_rectify.runtime.health import Status
from wa_rectify.views.view import ProjectionName
from wa_stitch.console.controls import Controls
from wa_stitch.console.preview import Preview
from wa_stitch.views.view import PANORAMA, View, idle_settings

_OPEN_S = 3.0
_UNKNOWN = Status("warn", "Waiting for its status.")


class ConsoleState:
    def __init__(
        self,
        cameras: Sequence[Source],
        view: Callable[[str], Source],
        controls: Controls,
        clock_ns: Callable[[], int] = time.time_ns,
    ) -> None:
        """`clock_ns` is the clock of the frames' stamps."""
        self.controls, self._seen_s = controls, -math.inf
        self._view, self._clock_ns, self._lock = view, clock_ns, threading.Lock()
        self._view_names = {PANORAMA}
        self._view_previews: dict[str, Preview] = {}
        self.camera_previews = [Preview(camera.name, clock_ns) for camera in cameras]
        for source, preview in zip(cameras, self.camera_previews, strict=True):
            source.listen(preview.offer, self.is_open)

    def view_preview(self, name: str) -> Preview | None:
        """A view is drawn only while a page shows it."""
        with self._lock:
            if name not in self._view_previews and name in self._view_names:
                self._view_previews[name] = preview = Preview(name, self._clock_ns)
                self._view(name).listen(preview.offer, preview.is_watched)
            return self._view_previews.get(name)

    def is_open(self) -> bool:
        """Whether a page is in view. If not, the previews need no frames."""
        return time.monotonic() - self._seen_s < _OPEN_S

    def summary(self) -> dict[str, Any]:
        self._seen_s, rig = time.monotonic(), None
        statuses = self.controls.statuses()
        try:
            rig = self.controls.act("state", {})
        except WaError as error:
            statuses["rig"] = Status("error", str(error))
        if isinstance(rig, dict):
            statuses |= {subject: Status("warn", message) for subject, message in rig["faults"].items()}
            self._view_names = set(rig["views"])
            gone = {f"view {name}" for name in self._view_previews.keys() - self._view_names}
            statuses = {subject: status for subject, status in statuses.items() if subject not in gone}
        cameras = [
            {**preview.figures(), **_note(preview.name, statuses.pop(camera_subject(preview.name), _UNKNOWN))}
            for preview in self.camera_previews
        ]
        return {
            "rig": rig,
            "cameras": cameras,
            "views": {name: preview.figures() for name, preview in self._view_previews.copy().items()},
            # Through /diagnostics, values come as text.
            "outputs": {
                name: str(statuses[name].values.get("is_on")) == "True"
                for name in OUTPUT_SETTINGS
                if name in statuses
            },
            "notes": [_note(*item) for item in sorted(statuses.items()) if item[0] != "console"],
        }


def view_fields() -> list[dict[str, Any]]:
    """What the page needs for a view's form."""
    return [
        {"name": name, "help": field.description, "choices": _choices(field), "unused": _unused_in(name)}
        for name, field in View.model_fields.items()
    ]


def _choices(field: FieldInfo) -> list[object]:
    if field.annotation is bool:
        return [False, True]
    return list(get_args(field.annotation)) if get_origin(field.annotation) is Literal else []


def _unused_in(setting: str) -> list[str]:
    return [projection for projection in get_args(ProjectionName) if setting in idle_settings(projection)]


def _note(name: str, status: Status) -> dict[str, str]:
    """A weak rig's warnings come first, since only the start of a message may be in view."""
    weak = [
        str(text)
        for key, text in status.values.items()
        if key.startswith("weak_") and str(text) in status.message
    ]
    message = status.message
    for text in weak:
        message = message.replace(f" {text}", "")
    return {
        "name": name,
        "level": status.level,
        "message": " ".join([*["Weak."][: len(weak)], *weak, message]),
    }
