"""The rigs that the console lists. Each is known by the digest of its file."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wa_rectify import InputError
from wa_rectify.io.files.access import read_text
from wa_stitch import Rig
from wa_stitch.live.rig_manager import RigManager
from wa_stitch.rig.store import MAX_EARLIER, digest, modified_at

RUNNING = "running"
"""Stands for a rig that is in use and in no file."""


class RigList:
    def __init__(self, rigs: RigManager) -> None:
        self._rigs, self._store = rigs, rigs.store
        self._renamed: dict[str, str] = {}

    def rows(self) -> list[dict[str, Any]]:
        """The rig in use comes first, and is described as it runs. The others follow, newest first."""
        running, used = self._rigs.rig, self._rigs.file_digest
        rows = [
            {
                "id": key,
                **_described(path, key),
                "is_in_use": bool(running) and key == used,
                "is_on_disk": path == self._store.path,
                "has_report": self._store.report_of(path).is_file(),
            }
            for key, path in self._store.by_digest().items()
        ]
        if running and not any(row["is_in_use"] for row in rows):
            rows.append({"id": RUNNING, **_fields(running), "is_in_use": True})
        for row in rows:
            if running and row["is_in_use"]:
                row.update(summary=running.summary, views=running.view_names)
        return sorted(rows, key=lambda row: (row["is_in_use"], row["made_s"] or 0), reverse=True)

    def path(self, key: str) -> Path:
        paths = self._store.by_digest()
        if not (path := paths.get(key) or paths.get(self._renamed.get(key, ""))):
            raise InputError("That rig is in no file any more. Choose it again from the list.")
        return path

    def note_renamed(self, key: str, path: Path) -> None:
        """A page may still know it by its old digest."""
        self._renamed = {key: digest(path)}

    def rig(self, key: str) -> Rig:
        return self._rigs.rig if key == RUNNING and self._rigs.rig else Rig.load(self.path(key))

    def text(self, key: str) -> str:
        if key != RUNNING:
            return read_text(self.path(key), "rig file", "calibrate again")
        with TemporaryDirectory() as folder:
            self.rig(key).save(path := Path(folder, "rig.yaml"))
            return path.read_text("utf-8")

    def uploaded(self, name: str, data: bytes) -> Rig:
        """Checked, and not yet stored."""
        with TemporaryDirectory() as folder:
            (path := Path(folder, "upload")).write_bytes(data)
            try:
                return self._store.load_checked(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), name)) from None


@lru_cache(2 * MAX_EARLIER)
def _described(path: Path, _digest: str) -> dict[str, Any]:
    made_s = modified_at(path).timestamp()
    try:
        fields = _fields(Rig.load(path))
    except InputError as error:
        return {"name": "", "made_s": made_s, "summary": str(error), "is_damaged": True}
    return fields | {"made_s": fields["made_s"] or made_s}


def _fields(rig: Rig) -> dict[str, Any]:
    return {
        "name": rig.name,
        "made_s": rig.calibrated_at and rig.calibrated_at.timestamp(),
        "summary": rig.summary,
        "warnings": rig.warnings,
        "views": rig.view_names,
    }
