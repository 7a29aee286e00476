"""Where a node keeps its rig."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from wa_rectify import InputError
from wa_rectify.files import replacing
from wa_stitch import Rig


def rig_path(rig: str, namespace: str) -> Path:
    if "/" in rig or rig.endswith((".yaml", ".yml")):
        return Path(rig).expanduser().absolute()
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser().absolute()
    return home / "wa_stitch" / namespace.strip("/") / f"{rig}.yaml"


class RigStore:
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path = path
        self._names = list(names)

    def load(self) -> Rig | None:
        """The saved rig, if there is one. Its cameras may be in another order than ours."""
        if not os.path.lexists(self.path):
            return None
        rig = Rig.load(self.path)
        saved = [camera.name for camera in rig.cameras]
        if sorted(saved) != sorted(self._names):
            raise InputError(
                f"The rig {self.path} is for the cameras {', '.join(saved)}, not {', '.join(self._names)}. "
                "Change the names in the file, or choose another rig."
            )
        return rig

    def save(self, rig: Rig) -> Path | None:
        """A file that we cannot use may still be dear to someone. Returns where such a file was put."""
        kept = None
        try:
            self.load()
        except InputError:
            candidates = (self.path.with_name(f"{self.path.name}.kept{n}") for n in count(1))
            kept = next(path for path in candidates if not os.path.lexists(path))
            with replacing(kept) as temporary:
                shutil.copyfile(self.path, temporary)
        rig.save(self.path)
        return kept
