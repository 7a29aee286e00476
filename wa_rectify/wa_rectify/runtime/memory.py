"""Keeps a long run's memory level. The C library would keep what each calibration frees."""

import ctypes

_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Call it before any thread starts. `release_memory` cannot shrink a heap that is one thread's own."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)
