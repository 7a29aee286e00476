"""A calibrated rig: its cameras, the canvas of its default view, and its other views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Points, Rays, as_rows, frame_margin
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import FilePath
from wa_rectify.views.canvas import Canvas
from wa_stitch.rig import file
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.export import export_cameras
from wa_stitch.rig.imported import imported_cameras, is_imported
from wa_stitch.rig.surface import ScenePoints, Surface, rays_from
from wa_stitch.views.framing import changed_canvas, frame_view, view_of
from wa_stitch.views.top_and_bowl import metres_per_pixel
from wa_stitch.views.view import PANORAMA, View, new_view


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras are numbered in the order that they were given, whichever is on the left."""

    cameras: tuple[Camera, ...]
    canvas: Canvas
    error_px: float | None = None
    """The worst seam's median error, in camera pixels, on matches that the fit did not use, if any."""
    warnings: tuple[str, ...] = ()
    """Which cameras and overlaps are weak, and what would help."""
    views: Mapping[str, View] = field(default_factory=dict)
    """Its other views, by name."""
    name: str = ""
    """What its user calls it."""
    calibrated_at: datetime | None = None
    _canvases: dict[View, Canvas] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def load(cls, path: FilePath, names: Sequence[str] | None = None) -> Rig:
        """From a rig file, or from Kalibr's or Basalt's, whose cameras `names` may choose and rename."""
        if not is_imported(path):
            return cls(*file.read(path))
        cameras = imported_cameras(path, names)
        return cls(cameras, frame_view(cameras, View()))

    def save(self, path: FilePath) -> None:
        file.write(
            path,
            self.cameras,
            self.canvas,
            self.error_px,
            self.warnings,
            self.views,
            self.name,
            self.calibrated_at,
        )

    def export(self, folder: FilePath, parent: str = "") -> list[Path]:
        """Writes camera_info files and a URDF, whose joints hang from `parent` if it is given."""
        return export_cameras(self.cameras, Path(folder), parent)

    @property
    def surface(self) -> Surface:
        return self.cameras[0].surface

    @property
    def view_names(self) -> list[str]:
        return [PANORAMA, *self.views]

    @property
    def conversion_note(self) -> str:
        """The largest error of the lenses that were fitted from other models. Empty if none was."""
        conversions = [camera.lens.conversion for camera in self.cameras if camera.lens.conversion]
        return str(max(conversions, key=lambda conversion: conversion.error_px)) if conversions else ""

    @property
    def summary(self) -> str:
        if self.error_px is None:
            result = "Placed as given. No seam could be measured."
        else:
            result = f"Calibrated to {self.error_px:.2f} px on matches that the fit did not use."
        if self.conversion_note:
            result += f" {self.conversion_note}"
        if self.canvas.projection == "top":
            scale = metres_per_pixel(self.surface, self.canvas)
            return result + " The top view has {}×{} pixels of {:.3g} cm.".format(
                *self.canvas.size, 100 * scale
            )
        fov, size = self.canvas.fov_deg, self.canvas.size
        return result + " The panorama shows {:.1f}°×{:.1f}° in {}×{} pixels.".format(*fov, *size)

    def view(self, name: str = PANORAMA) -> View:
        """The settings of a view. For a saved panorama, they are those that come nearest to it."""
        return self.views.get(name) or view_of(self.cameras, self.canvas_of(name))

    def with_view(self, view: View | Mapping[str, object], name: str = PANORAMA) -> Rig:
        """The same rig, with one view changed or added. Only the settings that `view` names change."""
        changes = view.model_dump(exclude_unset=True) if isinstance(view, View) else view
        if name == PANORAMA:
            return self._with_views(changed_canvas(self.cameras, self.canvas, changes), self.views)
        if name in self.views:
            canvas = changed_canvas(self.cameras, self.canvas_of(name), changes)
        else:
            canvas = frame_view(self.cameras, new_view(name, changes, len(self.views)))
        changed = self._with_views(self.canvas, {**self.views, name: view_of(self.cameras, canvas)})
        changed._canvases[changed.views[name]] = canvas
        return changed

    def without_view(self, name: str) -> Rig:
        if name not in self.views:
            raise InputError(
                f"{name!r} is not a view that can be removed. Those are: {', '.join(self.views)}."
            )
        return self._with_views(self.canvas, {own: view for own, view in self.views.items() if own != name})

    def canvas_of(self, name: str) -> Canvas:
        if name == PANORAMA:
            return self.canvas
        if name not in self.views:
            raise InputError(f"The rig has no view {name!r}. It has {', '.join(self.view_names)}.")
        if (view := self.views[name]) not in self._canvases:
            self._canvases[view] = frame_view(self.cameras, view)
        return self._canvases[view]

    def showing(self, name: str) -> Rig:
        """The rig with this view as its default one, to draw it or to map its pixels."""
        return replace(self, canvas=self.canvas_of(name))

    def rays(self, camera: int, points: ArrayLike) -> Rays:
        """The direction in the rig's frame that each of a camera's pixels sees, before any alignment."""
        return self.cameras[camera].rays(points)

    def to_ground(self, camera: int, points: ArrayLike) -> Points:
        """Metres forward and left of a camera's pixels, or NaN where they meet no ground."""
        return self.surface.to_ground(self.cameras[camera].position_m, self.rays(camera, points))

    def view_to_ground(self, points: ArrayLike) -> Points:
        """Metres forward and left of the default view's pixels, or NaN where they show no ground."""
        return self.surface.ground_places(self.surface.shown_at(self.canvas, points))

    def ground_to_view(self, places: ArrayLike) -> Points:
        """Where the default view draws these places on the ground, or NaN if it does not."""
        forward, left = as_rows(places, 2).T
        heights = np.full(len(left), self.surface.ground_m if self.surface.has_ground else np.nan)
        scene = np.column_stack([-left, heights, forward, np.ones(len(left))])
        pixels = self._view_pixels(scene)
        surface = self.surface.of_view(self.canvas)
        pixels[np.linalg.norm(scene[:, :3] - surface.centre_m, axis=1) > surface.distance_m] = np.nan
        return pixels

    def to_panorama(self, camera: int, points: ArrayLike) -> Points:
        """Where a camera's pixels are drawn, or NaN for those that the crop cuts off."""
        source = self.cameras[camera]
        scene = self.surface.of_view(self.canvas).points(source.position_m, source.aligned_rays(points))
        return self._view_pixels(scene)

    def to_camera(self, camera: int, points: ArrayLike) -> Points:
        """Where a camera sees points of the panorama, on either side of the seam, or NaN if it does not."""
        scene = self.surface.shown_at(self.canvas, points)
        pixels = self.cameras[camera].pixels(scene)
        pixels[self.surface.is_under_vehicle(scene)] = np.nan
        return pixels

    def _view_pixels(self, scene: ScenePoints) -> Points:
        pixels = self.canvas.pixels(rays_from(self.canvas.position_m, scene))
        pixels[~(frame_margin(pixels, *self.canvas.size) >= 0)] = np.nan
        return pixels

    def _with_views(self, canvas: Canvas, views: Mapping[str, View]) -> Rig:
        """Views that stay keep their canvases, and so their tables."""
        rig, kept = replace(self, canvas=canvas, views=views), set(views.values())
        rig._canvases.update({view: own for view, own in self._canvases.copy().items() if view in kept})
        return rig
