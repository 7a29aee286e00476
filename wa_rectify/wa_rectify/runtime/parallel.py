"""Work on all cores. It is apart from `threads`, which must be quick to import."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from wa_rectify.runtime.threads import executor

_Result = TypeVar("_Result")
_blas_lock = threading.Lock()
_blas_limits: list[threadpool_limits] = []


def parallel_map(function: Callable[..., _Result], *items: Iterable[Any]) -> list[_Result]:
    """Like `map`, on every core that the process may use. It pays where the work releases the GIL."""
    with executor("parallel", cv2.getNumberOfCPUs()) as threads:
        return list(threads.map(function, *items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On small matrices, BLAS's threads mostly spin. They take the cores from ours and from live video.

    The limit is the whole process's, so the last caller to leave lifts it.
    """
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()
