"""What an installer has entered in the console. It is a hints file beside the rig, with its masks."""

import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points
from wa_rectify.camera.mask import Mask, hidden_by
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import read_yaml, write_yaml
from wa_rectify.io.files.image_file import read_image, write_image
from wa_rectify.options.base import validated
from wa_stitch.rig.hints import Hints

_PLACE = {"yaw_deg", "pitch_deg", "position_m", "height_m"}
_MASK_SIDE = 1024
_HEADER = "# Hints that were entered in the console. `wa-stitch calibrate --hints` takes this file too.\n"


class Setup:
    """Its values win over the `given` hints. The file is read each time, so it may also be edited."""

    def __init__(self, rig_path: Path, names: Sequence[str], given: Callable[[Sequence[str]], Hints]) -> None:
        self.path = rig_path.with_name(f"{rig_path.stem}.setup.yaml")
        self.names, self._given, self._lock = list(names), given, threading.Lock()

    def entered(self) -> Hints:
        return Hints.load(self.path) if self.path.exists() else Hints()

    def hints(self) -> Hints:
        given, entered = self._given(self.names), self.entered()
        values = [hint.model_dump(exclude_unset=True) for hint in entered.for_cameras(self.names)]
        update = entered.model_dump(exclude_unset=True, exclude={"cameras", "outline_m"})
        update["ground_points"] = [*given.ground_points, *entered.ground_points]
        update["outline_m"] = entered.outline_m or given.outline_m
        return given.with_overrides(self.names, values).model_copy(update=update)

    def set_places(self, places: Sequence[Mapping[str, Any]]) -> None:
        """For each camera, those of a hint's yaw, pitch, position and height that are known."""
        for key in ("yaw_deg", "position_m"):
            missing = [name for name, place in zip(self.names, places, strict=True) if key not in place]
            if 0 < len(missing) < len(places):
                what = "direction" if key == "yaw_deg" else "place"
                raise InputError(
                    f"The {what} of {', '.join(missing)} is missing. Give it for all, or for none."
                )
        with self._lock:
            content = self._content()
            for name, place in zip(self.names, places, strict=True):
                kept = {key: value for key, value in content["cameras"][name].items() if key not in _PLACE}
                content["cameras"][name] = kept | dict(place)
            self._write(content)

    def change_ground_points(self, change: Callable[[list[Any]], list[Any]]) -> None:
        with self._lock:
            content = self._content()
            self._write({**content, "ground_points": change(content.get("ground_points", []))})

    def hidden(self, camera: str) -> Array | None:
        """True where the camera's mask hides it, whichever hints name that mask."""
        hints = self.entered()
        with suppress(InputError):
            hints = self.hints()
        path = hints.for_cameras(self.names)[self.names.index(camera)].mask
        return hidden_by(read_image(path)) if path else None

    def paint(
        self,
        camera: str,
        size: tuple[int, int],
        stroke: Points,
        radius_px: float,
        hides: bool,
        start: Mask | None = None,
    ) -> None:
        """A round brush's stroke, in the pixels of a frame of this `size`. A first one adds to `start`."""
        scale = min(1, _MASK_SIDE / max(size))
        width, height = (max(1, round(scale * side)) for side in size)
        with self._lock:
            mask, hidden = np.full((height, width), 255, np.uint8), self.hidden(camera)
            hidden = start.hidden((width, height)) if hidden is None and start else hidden
            if hidden is not None:
                mask[cv2.resize(hidden.astype(np.uint8), (width, height)) > 0] = 0
            line = np.rint(scale * np.vstack([stroke[:1], stroke])).astype(np.int32)
            cv2.polylines(mask, [line], False, 0 if hides else 255, max(1, round(2 * scale * radius_px)))
            self._keep_mask(camera, mask)

    def clear_mask(self, camera: str) -> None:
        with self._lock:
            self._keep_mask(camera, np.full((8, 8), 255, np.uint8))

    def _keep_mask(self, camera: str, mask: Array) -> None:
        # A camera's name may be any text, so the file bears a checksum of it.
        name = f"{self.path.stem}.mask_{zlib.crc32(camera.encode(errors='replace')):08x}.png"
        write_image(self.path.with_name(name), mask)
        content = self._content()
        content["cameras"][camera]["mask"] = name
        self._write(content)

    def _content(self) -> dict[str, Any]:
        """As it is written, so that its paths stay relative."""
        content = read_yaml(self.path, "hints file") if self.path.exists() else {}
        hints = validated(Hints, content, f"Cannot use the hints file {self.path}")
        own = (hint.model_dump(mode="json", exclude_unset=True) for hint in hints.for_cameras(self.names))
        return {**content, "cameras": dict(zip(self.names, own, strict=True))}

    def _write(self, content: dict[str, Any]) -> None:
        hints = validated(Hints, content, "Cannot use that")
        write_yaml(self.path, hints.model_dump(mode="json", exclude_unset=True), _HEADER)
