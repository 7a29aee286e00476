"""Numba's options for geometry: NaN and division by zero behave as in NumPy, and threads run at once."""

from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
