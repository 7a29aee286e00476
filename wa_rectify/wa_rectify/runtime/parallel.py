"""Work on all cores. It is apart from `threads`, which must be quick to import."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import cv2

from wa_rectify.runtime.threads import executor

_Result = TypeVar("_Result")


def parallel_map(function: Callable[..., _Result], *items: Iterable[Any]) -> list[_Result]:
    """Like `map`, on every core that the process may use. It pays where the work releases the GIL."""
    with executor("parallel", cv2.getNumberOfCPUs()) as threads:
        return list(threads.map(function, *items))
