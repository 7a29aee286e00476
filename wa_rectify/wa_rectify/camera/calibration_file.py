"""A calibration file of any program: its cameras' lenses, and their poses if it has them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wa_rectify.arrays import Array
from wa_rectify.camera.formats.cameras import all_cameras, chosen_camera
from wa_rectify.camera.formats.fields import CameraFields
from wa_rectify.camera.formats.poses import camera_poses, in_chain_order
from wa_rectify.camera.formats.syntax import Syntax, syntax_of
from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import FilePath, parsed, read_text
from wa_rectify.options.base import validated

_WHAT, _REMEDY = "camera_info file", "calibrate again"


@dataclass(frozen=True)
class CalibrationFile:
    path: FilePath
    syntax: Syntax
    cameras: Mapping[str, Mapping[str, Any]]
    """Each camera's fields, by its name."""

    @classmethod
    def read(cls, path: FilePath) -> CalibrationFile:
        text = read_text(path, _WHAT, _REMEDY)
        syntax = syntax_of(text)
        content = parsed(text, syntax.parse, path, _WHAT, _REMEDY)
        with _naming(path):
            cameras = all_cameras(content)
        return cls(path, syntax, {name: cameras[name] for name in in_chain_order(cameras)})

    def lens(self, name: str = "") -> Lens:
        """Of the only camera, or of the one that has `name` as its name or a part of it."""
        with _naming(f"{self.path}:{name}" if name else self.path):
            fields = chosen_camera(self.cameras, str(self.path), name)
            return validated(CameraFields, fields, "It has a wrong value").lens(self.syntax)

    def poses(self) -> dict[str, Array]:
        """Each camera's 4×4 transform from its optical frame to a shared one. Empty if it has none."""
        with _naming(self.path):
            return camera_poses(self.cameras)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"Cannot use the {_WHAT} {path}. {error}") from None
