"""Keeps a long run's memory level. The C library would keep what each calibration frees."""

import ctypes
import time

from wa_rectify.runtime.threads import start_thread

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MAX_MMAP_THRESHOLD = 32 << 20
_PR_SET_THP_DISABLE = 41
_RELEASE_PERIOD_S = 5.0


def keep_memory_level() -> None:
    """For a whole process. Call it before any thread starts."""
    library = ctypes.CDLL(None)
    # `release_memory` cannot shrink a heap that is one thread's own.
    library.mallopt(_M_ARENA_MAX, 1)
    # Between releases, a freed frame stays in the heap. Fresh pages for each cost more than drawing it.
    library.mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_THRESHOLD)
    library.mallopt(_M_TRIM_THRESHOLD, -1)
    # To make huge pages, Linux would slowly fill the heap's gaps again.
    library.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    start_thread("memory", _release_regularly)


def release_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def _release_regularly() -> None:
    while True:
        time.sleep(_RELEASE_PERIOD_S)
        release_memory()
