"""Single 3-vectors for compiled loops. As tuples they stay in registers."""

import math
from typing import TypeAlias

from wa_rectify.arrays import Array
from wa_rectify.runtime.compiled import compiled

Vector: TypeAlias = tuple[float, float, float]


@compiled
def row(array: Array, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def combined(a: Vector, factor: float, b: Vector) -> Vector:
    """a + factor · b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@compiled
def normalised(a: Vector) -> Vector:
    scale = 1 / math.sqrt(dot(a, a) + 1e-300)
    return a[0] * scale, a[1] * scale, a[2] * scale
