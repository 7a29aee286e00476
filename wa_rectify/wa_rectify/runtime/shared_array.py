"""Bytes that two processes share, so that a picture need not go through a socket."""

import ctypes
import math
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wa_rectify.arrays import Array

_CLOSE_ON_EXEC = 1


@contextmanager
def shared_memory() -> Iterator[int]:
    """A descriptor for `SharedArray`. It has no name, so nothing is left behind after a crash."""
    # Not every build of Python has `os.memfd_create`.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"picture", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "Cannot share memory")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class SharedArray:
    """The two sides must take turns."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._array = np.zeros(0, np.uint8)

    def shaped(self, shape: tuple[int, ...]) -> Array:
        if self._array.shape != shape:
            size = math.prod(shape)
            # It never shrinks, since the other side may still have it mapped.
            if size > os.fstat(self._descriptor).st_size:
                os.ftruncate(self._descriptor, size)
            self._array = np.frombuffer(mmap.mmap(self._descriptor, size), np.uint8).reshape(shape)
        return self._array
