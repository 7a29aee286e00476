"""The rig file: YAML that a person can read, edit and keep in git."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PositiveFloat, field_validator, model_validator

from wa_rectify.arrays import Array, check_size
from wa_rectify.camera.camera_info import CameraInfo
from wa_rectify.camera.mask import Mask
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.rotations import from_yaw_pitch_roll, to_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import FilePath, read_yaml, write_yaml
from wa_rectify.options.base import Settings, validated
from wa_rectify.views.canvas import Canvas
from wa_rectify.views.view import ProjectionName
from wa_stitch.rig.camera import MAX_CAMERAS, Camera
from wa_stitch.rig.imported import refuse_to_replace
from wa_stitch.rig.outline import Outline
from wa_stitch.rig.surface import Position, Surface
from wa_stitch.views.view import GROUND_PROJECTIONS, MAX_VIEWS, View, ViewName, new_view

FORMAT_VERSION = 2
MAX_NAME = 80
_HEADER = """\
# A wa_stitch rig. Its frame is x right, y down and z forward. Each camera and the panorama is turned
# right by yaw, then up by pitch, then clockwise by roll. Each lens is a ROS camera_info.
"""
_ADVICE = "Fix it, or calibrate again."
_LAYOUT = "projection", "width", "height", "fx", "fy", "cx", "cy"
_ORIGIN = 0.0, 0.0, 0.0
_Gain = Annotated[float, Field(gt=0, lt=16)]


class _Orientation(Settings):
    yaw: float
    pitch: float
    roll: float

    @classmethod
    def of(cls, rig_from_frame: Array) -> _Orientation:
        yaw, pitch, roll = to_yaw_pitch_roll(rig_from_frame)
        return cls(yaw=yaw, pitch=pitch, roll=roll)

    def matrix(self) -> Array:
        return from_yaw_pitch_roll(self.yaw, self.pitch, self.roll)


class _CameraEntry(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    orientation_deg: _Orientation
    gain_bgr: tuple[_Gain, _Gain, _Gain]
    vignetting: float = Field(0.0, ge=0, le=2)
    lens: CameraInfo
    position_m: Position | None = None
    mask: Mask | None = None
    alignment: Offsets | None = None

    @classmethod
    def entry(cls, camera: Camera) -> dict[str, object]:
        return {
            "name": camera.name,
            "orientation_deg": _Orientation.of(camera.rig_from_camera),
            "gain_bgr": camera.gain,
            "vignetting": camera.vignetting,
            "lens": CameraInfo.of(camera.lens),
            "position_m": camera.position_m if any(camera.position_m) else None,
            "mask": camera.mask,
            "alignment": camera.alignment,
        }

    def camera(self, surface: Surface) -> Camera:
        rotation, place = (
            self.orientation_deg.matrix(),
            (self.position_m or _ORIGIN, surface, self.vignetting),
        )
        return Camera(self.name, self.lens.lens(), rotation, self.gain_bgr, self.mask, self.alignment, *place)


class _SurfaceEntry(Settings):
    centre_m: Position = _ORIGIN
    distance_m: PositiveFloat | None = None
    ground_m: float | None = None
    outline_m: Outline | None = None

    @classmethod
    def entry(cls, surface: Surface) -> dict[str, object] | None:
        lengths = {name: vars(surface)[name] for name in ("distance_m", "ground_m")}
        known = {name: length for name, length in lengths.items() if math.isfinite(length)}
        entry = {"centre_m": surface.centre_m, **known, "outline_m": surface.outline}
        return None if surface == Surface() else entry

    def surface(self) -> Surface:
        ground_m = math.inf if self.ground_m is None else self.ground_m
        return Surface(self.centre_m, self.distance_m or math.inf, ground_m, self.outline_m)


class _CanvasEntry(Settings):
    projection: ProjectionName
    width: int
    height: int
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    position_m: Position | None = None
    orientation_deg: _Orientation

    @model_validator(mode="after")
    def _is_drawable(self) -> _CanvasEntry:
        check_size(self.width, self.height, "it")
        return self


class _RigFile(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    format_version: int = Field(ge=1)
    name: str | None = Field(None, max_length=MAX_NAME)
    calibrated_at: datetime | None = None
    cameras: list[_CameraEntry] = Field(min_length=2, max_length=MAX_CAMERAS)
    surface: _SurfaceEntry | None = None
    views: dict[ViewName, View] | None = Field(None, max_length=MAX_VIEWS)
    error_px: float | None = Field(None, ge=0)
    warnings: tuple[str, ...] = ()
    # Last, so that a file cut short anywhere misses a required key or a closing brace.
    panorama: _CanvasEntry

    @field_validator("views")
    @classmethod
    def _have_projections(cls, views: dict[str, View] | None) -> dict[str, View] | None:
        return {
            name: new_view(name, view.model_dump(exclude_unset=True)) for name, view in (views or {}).items()
        } or None

    @model_validator(mode="after")
    def _has_distinct_names(self) -> _RigFile:
        if len({camera.name for camera in self.cameras}) < len(self.cameras):
            raise ValueError("two cameras have the same name")
        return self

    @model_validator(mode="after")
    def _is_inside_its_surface(self) -> _RigFile:
        surface = (self.surface or _SurfaceEntry()).surface()
        positions = [camera.position_m or _ORIGIN for camera in self.cameras]
        if max(math.dist(position, surface.centre_m) for position in positions) >= surface.distance_m:
            raise ValueError("each position_m must lie within distance_m of the surface's centre")
        if (
            max(y for _, y, _ in (*positions, self.panorama.position_m or surface.centre_m))
            >= surface.ground_m
        ):
            raise ValueError("each position_m must lie above ground_m; y is down")
        projections = {self.panorama.projection, *(view.projection for view in (self.views or {}).values())}
        if not surface.has_ground and (surface.outline or projections.intersection(GROUND_PROJECTIONS)):
            raise ValueError("an outline, a top view and a bowl view need the surface's ground_m")
        return self


class _Placement1(Settings):
    """Format 1 gave each camera a distance of its own, and its position from the panorama's viewpoint."""

    position_m: Position | None = None
    distance_m: PositiveFloat | None = None

    @model_validator(mode="after")
    def _is_inside_its_distance(self) -> _Placement1:
        if self.position_m and not math.hypot(*self.position_m) < (self.distance_m or 0):
            raise ValueError("position_m needs a distance_m beside it that is greater")
        return self


def _from_format_1(content: dict[str, Any], what: str) -> dict[str, Any]:
    """Only the ratio of position to distance is drawn, so positions are scaled to one common distance."""
    entries = content.get("cameras")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        return content
    keys = _Placement1.model_fields
    places = [
        validated(_Placement1, {key: entry.get(key) for key in keys}, what, _ADVICE) for entry in entries
    ]
    common_m = next((place.distance_m for place in places if place.distance_m), None)
    cameras = [{key: value for key, value in entry.items() if key not in keys} for entry in entries]
    for camera, place in zip(cameras, places, strict=True):
        if place.position_m and place.distance_m and common_m:
            camera["position_m"] = [value * (common_m / place.distance_m) for value in place.position_m]
    return {"surface": {"distance_m": common_m}, **content, "cameras": cameras}


def write(
    path: FilePath,
    cameras: Sequence[Camera],
    canvas: Canvas,
    error_px: float | None,
    warnings: Sequence[str],
    views: Mapping[str, View],
    name: str,
    calibrated_at: datetime | None,
) -> None:
    refuse_to_replace(path)
    surface = cameras[0].surface
    panorama = {name: vars(canvas)[name] for name in _LAYOUT}
    panorama["position_m"] = None if canvas.position_m == surface.centre_m else canvas.position_m
    panorama["orientation_deg"] = _Orientation.of(canvas.rig_from_view)
    content = {
        "format_version": FORMAT_VERSION,
        "name": name or None,
        "calibrated_at": calibrated_at,
        "cameras": [_CameraEntry.entry(camera) for camera in cameras],
        "surface": _SurfaceEntry.entry(surface),
        "views": dict(views) or None,
        "error_px": error_px,
        "warnings": warnings,
        "panorama": panorama,
    }
    checked = validated(_RigFile, content, "Cannot save this rig").model_dump(mode="json", exclude_none=True)
    for view_name, view in views.items():
        settings = view.model_dump(mode="json", exclude_defaults=True)
        checked["views"][view_name] = {"projection": view.projection, **settings}
    write_yaml(path, checked, _HEADER)


def read(
    path: FilePath,
) -> tuple[tuple[Camera, ...], Canvas, float | None, tuple[str, ...], dict[str, View], str, datetime | None]:
    content = read_yaml(path, "rig file", "calibrate again")
    version = content.get("format_version")
    if version is None and "panorama" not in content:
        raise InputError(
            f"{path} is not a rig file: it has no format_version, and no poses by Kalibr or Basalt. "
            "Check the path, or calibrate again."
        )
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The rig file {path} has format {version}, and this wa_stitch reads up to {FORMAT_VERSION}. "
            "Upgrade wa_stitch, or calibrate again."
        )
    what = f"The rig file {path} is damaged"
    rig = validated(
        _RigFile, _from_format_1(content, what) if version in (1, "1") else content, what, _ADVICE
    )
    surface, panorama = (rig.surface or _SurfaceEntry()).surface(), rig.panorama
    canvas = Canvas(
        **panorama.model_dump(include=set(_LAYOUT)),
        rig_from_view=panorama.orientation_deg.matrix(),
        position_m=panorama.position_m or surface.centre_m,
    )
    cameras = tuple(entry.camera(surface) for entry in rig.cameras)
    return cameras, canvas, rig.error_px, rig.warnings, rig.views or {}, rig.name or "", rig.calibrated_at
