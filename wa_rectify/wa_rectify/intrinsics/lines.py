"""The plumb-line constraint: the rays of a straight line lie in one plane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.camera.lens import Lens
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics.edges import find_edges
from wa_rectify.intrinsics.least_squares import ResidualBlock
from wa_rectify.intrinsics.line_planes import distances_px, plane_normals
from wa_rectify.intrinsics.working_images import WorkingImages

AnyLens: TypeAlias = Lens | ParametricLens

MAX_LINES = 500
_PIXELS_PER_POINT = 6
_MAX_POINTS = 24
_STRAIGHT_PX = 0.4
_MAX_GAP = 5.0
_MERGE_RMS_PX = 0.22


@dataclass(frozen=True)
class Lines:
    """Edges in one camera's images, with all their points in one array."""

    edges: Sequence[Points]

    @classmethod
    def find(cls, images: WorkingImages, max_count: int = MAX_LINES) -> Lines:
        edges = [edge for grey in images.greys for edge in find_edges(grey, images.ignored)]
        return cls([_subsample(edge) for edge in sorted(edges, key=len, reverse=True)[:max_count]])

    def __len__(self) -> int:
        return len(self.edges)

    @cached_property
    def points(self) -> Points:
        return np.concatenate([np.empty((0, 2)), *self.edges])

    @cached_property
    def line_ids(self) -> Array:
        """The line that each point belongs to."""
        return np.repeat(np.arange(len(self)), np.array([len(edge) for edge in self.edges], int))

    @cached_property
    def lengths_px(self) -> Array:
        return np.hypot(*(self.points[self._ends] - self.points[self._starts]).T)

    @cached_property
    def midpoints(self) -> Points:
        return self.points[(self._starts + self._ends) // 2]

    def normals(self, lens: AnyLens) -> Rays:
        """The normal of each line's plane, in the camera's frame."""
        return plane_normals(lens.rays(self.points), self._starts, self._ends)

    def residuals_px(self, lens: AnyLens) -> Array:
        """Each point's distance from its line. In image pixels, or a longer focal length would always win."""
        rays, count = lens.rays(self._points_and_shifted), len(self.points)
        return distances_px(rays[:count], rays[count:], self._starts, self._ends)

    def rms_px(self, lens: AnyLens) -> Array:
        return np.sqrt(np.bincount(self.line_ids, self.residuals_px(lens) ** 2) / np.bincount(self.line_ids))

    def where(self, keep: Array) -> Lines:
        return Lines([self.edges[index] for index in np.flatnonzero(keep).tolist()])

    def straight(self, lens: AnyLens) -> Lines:
        return self.where(self.rms_px(lens) < _STRAIGHT_PX)

    def merged(self, lens: AnyLens) -> Lines:
        """Merge collinear segments. A long line says more, since its bend grows with length squared."""
        if not len(self):
            return self
        normals, rays = self.normals(lens), np.nan_to_num(lens.rays(self.points))
        first, last = rays[self._starts], rays[self._ends]
        spans = np.linalg.norm(last - first, axis=1)
        pixel = spans / self.lengths_px
        # From each line's end to each line's start. Segments of one edge have the same direction.
        gaps = np.einsum("ijk,ik->ij", first[None] - last[:, None], np.cross(normals, last))
        off_line = np.minimum(np.abs(normals @ first.T), np.abs(last @ normals.T)) / pixel
        max_gaps = _MAX_GAP * np.minimum(spans[:, None], spans) + 10 * pixel
        near = (gaps > 0) & (gaps < max_gaps) & (last @ first.T > 0.5)
        straight = self.rms_px(lens) < _MERGE_RMS_PX
        collinear = (off_line < 1.2) & (normals @ normals.T > np.cos(0.03))
        pairs = np.argwhere(near & collinear & np.outer(straight, straight))
        chains = {index: [index] for index in range(len(self))}
        for before, after in pairs[np.argsort(gaps[tuple(pairs.T)])].tolist():
            head, tail = chains[before], chains[after]
            if head[-1] == before and tail[0] == after and head is not tail:
                chain = head + tail
                run = np.vstack([rays[self._starts[line] : self._ends[line] + 1] for line in chain])
                if np.linalg.eigvalsh(run.T @ run)[0] < len(run) * (_MERGE_RMS_PX * pixel[chain].mean()) ** 2:
                    chains.update(dict.fromkeys(chain, chain))
        merged_chains = [chain for index, chain in chains.items() if chain[0] == index]
        return Lines([np.vstack([self.edges[line] for line in chain]) for chain in merged_chains])

    def block(self, indices: Array, lens_at: Callable[[Array], AnyLens], scale: float) -> ResidualBlock:
        # Errors of neighbouring points are correlated, so the weight grows slowly with length.
        weight = np.sqrt(self.lengths_px / 30)
        return ResidualBlock(indices, lambda v: self.residuals_px(lens_at(v)), self.line_ids, scale, weight)

    @cached_property
    def _starts(self) -> Array:
        return np.searchsorted(self.line_ids, np.arange(len(self)))

    @cached_property
    def _ends(self) -> Array:
        return np.searchsorted(self.line_ids, np.arange(len(self)), "right") - 1

    @cached_property
    def _points_and_shifted(self) -> Points:
        """The points, followed by the same points moved one pixel across their line."""
        index = np.arange(len(self.points))
        ahead = self.points[np.minimum(index + 1, self._ends[self.line_ids])]
        along = ahead - self.points[np.maximum(index - 1, self._starts[self.line_ids])]
        return np.vstack([self.points, self.points + along[:, ::-1] * [1, -1] / np.hypot(*along.T)[:, None]])


def _subsample(edge: Points) -> Points:
    """Means of short runs of points, which keep the information and cost less to evaluate."""
    runs = len(edge) // _PIXELS_PER_POINT
    means = edge[: runs * _PIXELS_PER_POINT].reshape(runs, -1, 2).mean(axis=1)
    return means[np.linspace(0, runs - 1, min(runs, _MAX_POINTS)).round().astype(int)]
