"""The network's coordinates: x and y run from -1 at one edge of the picture to 1 at the other."""

from functools import cache

import numpy as np
import torch

from wa_rectify.arrays import Array, Points, grid_points

SIDE = 256
"""Pixels a side of the input. A picture of another shape is squeezed to this square."""
PX = 2 / SIDE
NODES = 33
"""Nodes a side of a warp: one every eight pixels, from edge to edge."""
CELLS = 14
"""Feature cells a side, where the heads work."""


def nodes(count: int = NODES) -> Points:
    line = np.linspace(-1, 1, count)
    return grid_points(line, line)


def centres(count: int = SIDE) -> Points:
    line = _centre_line(count)
    return grid_points(line, line)


def nodes_to_centres(count: int = SIDE) -> Array:
    """The (count, NODES) matrix that interpolates one axis of a warp linearly."""
    distance = np.abs(_centre_line(count)[:, None] - np.linspace(-1, 1, NODES)) * (NODES - 1) / 2
    return np.maximum(1 - distance, 0).astype(np.float32)


@cache
def constant(values: tuple[float, ...], device: torch.device) -> torch.Tensor:
    """Made once, because each copy to a GPU waits for all the work before it."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def _centre_line(count: int) -> Array:
    return (np.arange(count) + 0.5) * 2 / count - 1
