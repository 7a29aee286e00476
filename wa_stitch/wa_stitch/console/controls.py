"""What stands behind the console: a pipeline in this process, or other nodes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from wa_rectify.io.sinks.outputs import OutputName
from wa_rectify.runtime.health import Status


class Controls(NamedTuple):
    """Each raises a WaError if it cannot be done."""

    act: Callable[[str, Mapping[str, Any]], object]
    """One of `RigActions`, by its name."""
    switch: Callable[[OutputName, bool], Status]
    statuses: Callable[[], dict[str, Status]]
