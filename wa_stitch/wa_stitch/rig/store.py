"""A rig file, its report, and the rigs that it replaced."""

import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from wa_rectify import InputError
from wa_rectify.io.files.access import read_text, replacing, write_lock
from wa_stitch import Rig
from wa_stitch.rig.imported import refuse_to_replace

MAX_EARLIER = 100
# The number gives the order, since a robot's clock may start from 1970.
_HISTORY_NAME = re.compile(r"(\d+)_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def rig_path(rig: str, namespace: str) -> Path:
    """Where a node keeps the rig of this name."""
    if "/" in rig or rig.endswith((".yaml", ".yml")):
        return Path(rig).expanduser().absolute()
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser().absolute()
    return home / "wa_stitch" / namespace.strip("/") / f"{rig}.yaml"


class RigStore:
    """With `names`, a rig must be for those cameras, in any order."""

    def __init__(self, path: Path, names: Sequence[str] | None = None) -> None:
        self.path = path
        self.report_path = path.with_name(f"{path.stem}.report.html")
        self.history = path.with_name(f"{path.stem}.history")
        self._provisional_path = path.with_name(f"{path.stem}.provisional")
        self._names = names

    def load(self) -> Rig | None:
        return self.load_checked(self.path) if os.path.lexists(self.path) else None

    def is_provisional(self) -> bool:
        """Whether the file is as an automatic calibration left it. Editing or replacing it ends that."""
        with suppress(OSError):
            return self._provisional_path.read_bytes() == digest(self.path).encode()
        return False

    def earlier(self) -> list[str]:
        """The names of the earlier rigs, newest first."""
        found = filter(None, (_HISTORY_NAME.fullmatch(path.stem) for path in self.history.glob("*.yaml")))
        return [match[0] for match in sorted(found, key=lambda match: -int(match[1]))]

    def earlier_paths(self) -> list[Path]:
        """Each has its report beside it, with the suffix .html."""
        return [self.history / f"{name}.yaml" for name in self.earlier()]

    def save(self, rig: Rig, report: str, is_provisional: bool = False) -> Path | None:
        """Returns the old file's path in the history. It is kept even if it cannot be read."""
        # Without the lock, two processes would both archive the same old rig, and one new rig would be lost.
        with write_lock(self.path):
            archived = self._archive()
            rig.save(self.path)
            self._finish_save(report.encode(), is_provisional)
        return archived

    def save_views(self, rig: Rig) -> None:
        """For the same calibration as the file's, which keeps its report and stays provisional if it is."""
        report = self.report_path.read_text("utf-8", "replace") if self.report_path.is_file() else ""
        self.save(rig, report, self.is_provisional())

    def restore(self, name: str = "") -> Rig:
        """Goes back to an earlier rig, by its file, number or given name, or else to the newest."""
        earlier = self.earlier()
        chosen = [stem for stem in earlier if name in ("", stem) or stem.startswith(f"{name.zfill(4)}_")]
        paths = [self.history / f"{stem}.yaml" for stem in chosen]
        paths = paths or [path for path in self.earlier_paths() if _name_in(path) == name]
        if not paths:
            advice = f"Choose from {', '.join(earlier)}." if earlier else "Each calibration keeps the last."
            raise InputError(f"{self.history} holds no earlier rig{name and f' named {name}'}. {advice}")
        # After going back, the newest may be the very rig that is in use.
        present = digest(self.path)
        return self.restore_from(next((path for path in paths if digest(path) != present), paths[0]))

    def by_digest(self) -> dict[str, Path]:
        """Each distinct rig, with the present file first and then the newest."""
        found: dict[str, Path] = {}
        for path in (self.path, *self.earlier_paths()):
            found.setdefault(digest(path), path)
        return {key: path for key, path in found.items() if key}

    def report_of(self, path: Path) -> Path:
        return self.report_path if path == self.path else path.with_suffix(".html")

    def rename(self, path: Path, name: str) -> None:
        """In place, in every copy of that rig. Comments and the file's date stay."""
        refuse_to_replace(path)
        key, text = (
            digest(path),
            re.sub(r"(?m)^name:.*\n", "", read_text(path, "rig file", "calibrate again")),
        )
        line = f"name: {json.dumps(name, ensure_ascii=False)}\n" * bool(name)
        text = re.sub(r"(?m)^(?=cameras:)", lambda _: line, text)
        with write_lock(self.path):
            for copy in [own for own in (self.path, *self.earlier_paths()) if digest(own) == key]:
                with replacing(copy) as temporary:
                    temporary.write_text(text, "utf-8", "replace")
                    if _name_in(temporary) != name:
                        raise InputError(f"That name cannot be written into {copy}. Edit the file by hand.")
                    os.utime(temporary, ns=(time.time_ns(), copy.stat().st_mtime_ns))

    def restore_from(self, source: Path) -> Rig:
        rig, report = self.load_checked(source), self.report_of(source)
        if source == self.path:
            return rig
        with write_lock(self.path):
            self._archive()
            _copy(source, self.path)
            self._finish_save(report.read_bytes() if report.exists() else None)
        return rig

    def load_checked(self, path: Path) -> Rig:
        rig = Rig.load(path, self._names)
        saved = [camera.name for camera in rig.cameras]
        if self._names and sorted(saved) != sorted(self._names):
            raise InputError(
                f"The rig {path} is for the cameras {', '.join(saved)}, not {', '.join(self._names)}. "
                "Change the names in the file, or choose another rig."
            )
        return rig

    def _archive(self) -> Path | None:
        if not self.path.is_file():
            return None
        refuse_to_replace(self.path)
        earlier, present = self.earlier(), digest(self.path)
        # A rig is kept once, or going back and forth would push the older ones out.
        if kept := next((path for path in self.earlier_paths() if digest(path) == present), None):
            return kept
        number = int(earlier[0].split("_")[0]) + 1 if earlier else 1
        modified = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self.path.stat().st_mtime))
        archived = self.history / f"{number:04}_{modified}.yaml"
        _copy(self.path, archived)
        if self.report_path.is_file():
            _copy(self.report_path, archived.with_suffix(".html"))
        return archived

    def _finish_save(self, report: bytes | None, is_provisional: bool = False) -> None:
        """Writes the report and prunes the history. Errors are ignored, because the rig is already saved."""
        with suppress(OSError, InputError):
            self._provisional_path.unlink(missing_ok=True)
            if is_provisional:
                self._provisional_path.write_bytes(digest(self.path).encode())
            self.report_path.unlink(missing_ok=True)
            for path in self.earlier_paths()[MAX_EARLIER:]:
                path.unlink(missing_ok=True)
                path.with_suffix(".html").unlink(missing_ok=True)
            if report:
                with replacing(self.report_path) as temporary:
                    temporary.write_bytes(report)


def digest(path: Path) -> str:
    """Empty if the file cannot be read."""
    with suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""


def modified_at(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime)).astimezone()


def _name_in(path: Path) -> str | None:
    with suppress(InputError):
        return Rig.load(path).name
    return None


def _copy(source: Path, target: Path) -> None:
    """It keeps its date."""
    with replacing(target) as temporary:
        temporary.write_bytes(source.read_bytes())
        os.utime(temporary, ns=(time.time_ns(), source.stat().st_mtime_ns))
