"""All that the console can ask of a running rig. It lives beside the pipeline, and speaks JSON."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Base64Bytes, ConfigDict, Field, ValidationError, validate_call

from wa_rectify import InputError
from wa_rectify.camera.mask import Mask
from wa_rectify.io.files.access import read_text
from wa_rectify.io.sources.source import Source
from wa_rectify.options.base import input_error
from wa_rectify.options.video import TimingOptions
from wa_rectify.views.view import plain_settings
from wa_stitch.calibration.calibrator import CalibrationRequest
from wa_stitch.console.overlaps import LiveOverlaps, marks
from wa_stitch.console.rig_list import RigList
from wa_stitch.live.rig_manager import Answer, RigManager
from wa_stitch.options.hints import USUAL_DRIVE_S
from wa_stitch.rig.comparison import compare
from wa_stitch.rig.file import MAX_NAME
from wa_stitch.rig.rig import Rig
from wa_stitch.views import by_hand

_Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]
_Point = tuple[_Coordinate, _Coordinate]
_Side = Annotated[int, Field(ge=1, le=1 << 14)]
_GESTURES = {"drag": by_hand.dragged, "level": by_hand.levelled, "crop": by_hand.cropped}
_MAX_REPORT_BYTES = 1 << 26
_Method = TypeVar("_Method", bound=Callable[..., object])
_ACTIONS: dict[str, Callable[..., object]] = {}


def _action(method: _Method) -> _Method:
    _ACTIONS[method.__name__] = validate_call(config=ConfigDict(allow_inf_nan=False))(method)
    return method


class RigActions:
    """An action that fails raises a WaError. One that succeeds shows in `state`, and has no message."""

    def __init__(
        self, rigs: RigManager, sources: Sequence[Source], timing: TimingOptions, is_kept: bool = True
    ) -> None:
        """Unless the rig `is_kept`, its folder is deleted at the end."""
        self._is_kept = is_kept
        self._rigs, self._setup = rigs, rigs.setup
        self._list, self._overlaps = RigList(rigs), LiveOverlaps(sources, timing)
        self._changes = 0
        rigs.in_use.listen(self._count_change)

    def __call__(self, action: str, arguments: Mapping[str, Any]) -> object:
        if action not in _ACTIONS or "self" in arguments:
            raise InputError(f"There is no action {action!r:.40}. Load the page again.")
        try:
            return _ACTIONS[action](self, **arguments)
        except ValidationError as error:
            raise input_error(error, "Cannot do that") from None

    @_action
    def state(self) -> dict[str, Any]:
        rigs, rig, activity = self._rigs, self._rigs.rig, self._rigs.activity
        files = rigs.store.path, rigs.store.report_path, rigs.store.history, self._setup.path
        return {
            "has_rig": bool(rig),
            "has_ground": bool(rig and rig.surface.has_ground),
            "has_unsaved_views": bool(rig) and (rigs.has_unsaved_views or not rigs.is_on_disk),
            "faults": dict(self._file_faults()),
            "views": {name: plain_settings(view) for name, view in rigs.in_use.views().items()},
            "calibration": activity
            and {
                "doing": activity.doing,
                "share": activity.share,
                "seconds": time.monotonic() - activity.began_s,
            },
            "revision": str(
                [self._changes, rigs.file_digest, *(own.stat().st_mtime_ns for own in files if own.exists())]
            ),
        }

    @_action
    def calibrate(self, from_drive: bool = False, reframe: bool = False) -> None:
        """It returns at once."""
        if not self._rigs.activity:
            self._rigs.calibrate(CalibrationRequest(reframe=reframe, drive_s=USUAL_DRIVE_S * from_drive))

    @_action
    def cancel(self) -> None:
        self._rigs.cancel()

    @_action
    def aim(self) -> object:
        return self._overlaps.aim()

    @_action
    def seams(self) -> object:
        return self._overlaps.seams(self._rig())

    @_action
    def marks(self, view: str) -> object:
        return marks(self._rig(), view)

    @_action
    def change_view(self, view: str, changes: dict[str, Any] | None) -> None:
        """None removes the view."""
        self._rigs.in_use.change_view(view, changes)

    @_action
    def gesture(
        self, view: str, kind: Literal["drag", "level", "crop"], points: tuple[_Point, _Point]
    ) -> None:
        self.change_view(view, _GESTURES[kind](self._rig(), view, np.array(points)))

    @_action
    def frame_afresh(self, view: str) -> None:
        self.change_view(view, by_hand.afresh(self._rig(), view))

    @_action
    def save_views(self) -> None:
        self._wait(self._rigs.save_views)

    @_action
    def setup(self) -> object:
        entered, names = self._setup.entered(), self._setup.names
        hints = [hint.model_dump(mode="json", exclude_unset=True) for hint in entered.for_cameras(names)]
        return {"cameras": dict(zip(names, hints, strict=True)), "ground_points": entered.ground_points}

    @_action
    def set_places(
        self, places: list[dict[Literal["yaw_deg", "pitch_deg", "position_m", "height_m"], Any]]
    ) -> None:
        if len(places) != len(self._setup.names):
            raise InputError("Give a place for each camera. Load the page again.")
        self._setup.set_places([dict(place.items()) for place in places])

    @_action
    def add_ground_point(self, pixels: dict[str, _Point]) -> None:
        self._setup.change_ground_points(
            lambda points: [*points, {self._camera(name): at for name, at in pixels.items()}]
        )

    @_action
    def remove_ground_point(self, pixels: dict[str, list[float]]) -> None:
        self._setup.change_ground_points(lambda points: [own for own in points if own != pixels])

    @_action
    def mask(self, camera: str) -> object:
        """Outlines in thousandths of the frame: of what is hidden now, and of what is painted."""
        hidden, now = self._setup.hidden(self._camera(camera)), self._mask_in_use(camera)
        painted = Mask.of(hidden).outlines if hidden is not None and hidden.any() else []
        return {"now": now.outlines if now else [], "painted": painted}

    @_action
    def paint(
        self,
        camera: str,
        size: tuple[_Side, _Side],
        stroke: Annotated[list[_Point], Field(min_length=1, max_length=10_000)],
        radius_px: Annotated[float, Field(gt=0, le=4000)],
        hides: bool,
    ) -> None:
        self._setup.paint(
            self._camera(camera), size, np.array(stroke), radius_px, hides, self._mask_in_use(camera)
        )

    @_action
    def clear_mask(self, camera: str) -> None:
        self._setup.clear_mask(self._camera(camera))

    @_action
    def rigs(self) -> object:
        return self._list.rows()

    @_action
    def use_rig(self, rig: str) -> None:
        self._wait(
            partial(self._rigs.replace_by, partial(self._rigs.store.restore_from, self._list.path(rig)))
        )

    @_action
    def name_rig(self, rig: str, name: Annotated[str, Field(max_length=MAX_NAME)]) -> None:
        self._wait(partial(self._rigs.rename, path := self._list.path(rig), name.strip()))
        self._list.note_renamed(rig, path)

    @_action
    def compare_rigs(self, first: str, second: str) -> object:
        return [change._asdict() for change in compare(self._list.rig(first), self._list.rig(second))]

    @_action
    def download_rig(self, rig: str) -> str:
        return self._list.text(rig)

    @_action
    def upload_rig(self, name: str, data: Base64Bytes) -> None:
        rig = self._list.uploaded(name, data)

        def store() -> Rig:
            self._rigs.store.save(rig, "")
            return rig

        self._wait(partial(self._rigs.replace_by, store))

    @_action
    def report(self, rig: str) -> str:
        path = self._rigs.store.report_of(self._list.path(rig))
        return read_text(path, "report", "calibrate again", _MAX_REPORT_BYTES)

    def _file_faults(self) -> Iterator[tuple[str, str]]:
        rigs = self._rigs
        if not self._is_kept:
            yield "rig file", "All is forgotten at the end. Download the rig, or start with --rig FILE."
        elif rigs.rig and not rigs.is_on_disk:
            yield "rig file", f"{rigs.store.path} no longer holds the rig in use. Save the views to write it."
        try:
            self._setup.entered().for_cameras(self._setup.names)
        except InputError as error:
            yield "setup", str(error)

    def _mask_in_use(self, name: str) -> Mask | None:
        cameras = rig.cameras if (rig := self._rigs.rig) else ()
        return next((camera.mask for camera in cameras if camera.name == name), None)

    def _rig(self) -> Rig:
        if (rig := self._rigs.rig) is None:
            raise InputError("There is no rig yet. Calibrate first.")
        return rig

    def _camera(self, name: str) -> str:
        if name not in self._setup.names:
            raise InputError(f"There is no camera {name!r:.40}. Load the page again.")
        return name

    def _wait(self, call: Callable[[], Future[Answer]]) -> None:
        """A call would wait its turn behind a calibration, which a drive may hold up for minutes."""
        if self._rigs.activity:
            raise InputError("A calibration is under way. Wait for it, or cancel it.")
        if not (answer := call().result()).success:
            raise InputError(answer.message)

    def _count_change(self, _rig: Rig) -> None:
        self._changes += 1
