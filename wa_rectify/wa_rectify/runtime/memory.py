"""Keeps a long run's memory level. The C library would keep what each calibration frees."""

import ctypes
import time

from wa_rectify.runtime.threads import start_thread

_M_ARENA_MAX = -8
_PR_SET_THP_DISABLE = 41
_RELEASE_PERIOD_S = 5.0


def keep_memory_level() -> None:
    """For a whole process. Call it before any thread starts."""
    library = ctypes.CDLL(None)
    # `release_memory` cannot shrink a heap that is one thread's own.
    library.mallopt(_M_ARENA_MAX, 1)
    # To make huge pages, Linux would slowly fill the heap's gaps again.
    library.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    start_thread("memory", _release_regularly)


def release_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def _release_regularly() -> None:
    while True:
        time.sleep(_RELEASE_PERIOD_S)
        release_memory()
