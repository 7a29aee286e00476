"""Records into a folder, in segments. They are MPEG-TS, which plays even if it is truncated."""

import fcntl
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.container import OutputContainer

from wa_rectify.errors import InputError
from wa_rectify.io.files.access import descriptor_of, replacing
from wa_rectify.options.video import RecordingOptions
from wa_rectify.runtime.threads import executor

# The number gives the order, since a robot's clock may start from 1970.
_NAME = re.compile(r"(\d{6,})_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.ts")
_LIMIT_FILE, _DEFAULT_LIMIT_GB = ".record_limit_gb", 10
_MIN_FREE_BYTES = 200e6
_SYNC_PERIOD_S = 1.0
_MIN_SEGMENTS = 8
# A segment ends at a key frame, and must not miss one that comes a little early.
_JITTER_S = 0.1


class SegmentSink:
    """Deletes only files whose names match its own pattern."""

    early_sound_s = 4
    """Sound trails the video, so a segment begins with what came too late for the one before."""
    timeout_s, max_lag_s = 60, 20.0

    def __init__(self, options: RecordingOptions) -> None:
        self._folder, self._length_s = Path(options.record).expanduser(), options.segment_s
        self._given_gb, self._limit_bytes = options.record_limit_gb, 0.0
        self._older: list[tuple[Path, int]] = []
        self._older_bytes = self._bytes = self._descriptor = 0
        self._rotate_at_s = 0.0

    @contextmanager
    def open(self) -> Iterator[OutputContainer]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with descriptor_of(self._folder) as folder:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Something else records into {self._folder}. Choose another folder."
                ) from None
            paths = self._folder.iterdir()
            found = sorted((int(match[1]), path) for path in paths if (match := _NAME.fullmatch(path.name)))
            self._older = [(path, path.stat().st_size) for _, path in found]
            self._older_bytes, self._bytes = sum(size for _, size in self._older), 0
            self._limit_bytes = 1e9 * self._limit_gb()
            self._enforce_limits()
            number = found[-1][0] + 1 if found else 1
            path = self._folder / f"{number:06}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.ts"
            with path.open("xb", buffering=0) as file, syncing(path):
                self._descriptor, self._rotate_at_s = (
                    file.fileno(),
                    time.monotonic() + self._length_s - _JITTER_S,
                )
                try:
                    muxer = {"flush_packets": "1", "output_ts_offset": str(self.early_sound_s)}
                    with av.open(
                        f"pipe:{file.fileno()}", "w", "mpegts", container_options=muxer
                    ) as container:
                        yield container
                finally:
                    if not path.stat().st_size:
                        path.unlink()

    def should_rotate(self) -> bool:
        room = self._older_bytes + self._bytes + shutil.disk_usage(self._folder).free - _MIN_FREE_BYTES
        return (
            time.monotonic() > self._rotate_at_s or self._bytes > min(self._limit_bytes, room) / _MIN_SEGMENTS
        )

    def after_write(self) -> InputError | None:
        status = os.fstat(self._descriptor)
        if not status.st_nlink:
            self._rotate_at_s = 0.0
        self._bytes = status.st_size
        self._enforce_limits()
        return None

    def explain_error(self, error: av.FFmpegError | OSError) -> InputError:
        return InputError(
            f"Cannot record into {self._folder}: {error.strerror}. Check the folder and the disk."
        )

    def _limit_gb(self) -> float:
        """It is kept in the folder, so that a run which gives none cannot delete what a larger one kept."""
        path = self._folder / _LIMIT_FILE
        try:
            kept_gb = float(path.read_text())
        except (OSError, ValueError):
            kept_gb = 0
        # A folder with no record of its limit may stay as large as it is.
        limit_gb = self._given_gb or kept_gb or max(_DEFAULT_LIMIT_GB, self._older_bytes / 1e9)
        if limit_gb != kept_gb:
            # On a full disk, the next segment writes it.
            with suppress(InputError), replacing(path) as temporary:
                temporary.write_text(f"{limit_gb}\n")
        return limit_gb

    def _enforce_limits(self) -> None:
        shortage = _MIN_FREE_BYTES - shutil.disk_usage(self._folder).free
        # If other files have filled the disk, deleting every segment would not let recording go on.
        is_full = shortage > self._older_bytes
        excess = max(self._older_bytes + self._bytes - self._limit_bytes, 0 if is_full else shortage)
        while self._older and excess > 0:
            path, size = self._older.pop(0)
            path.unlink(missing_ok=True)
            self._older_bytes, excess = self._older_bytes - size, excess - size
        if is_full:
            raise InputError(
                f"Recording waits, since the disk of {self._folder} is nearly full. Free some space."
            )


@contextmanager
def syncing(path: Path) -> Iterator[None]:
    """Syncs regularly, to limit what a power cut loses. On a thread, as a memory card can take seconds."""
    done = threading.Event()

    def sync() -> None:
        with suppress(OSError), descriptor_of(path.parent) as folder, descriptor_of(path) as file:
            os.fsync(folder)
            while not done.wait(_SYNC_PERIOD_S):
                os.fdatasync(file)
            os.fdatasync(file)

    # Not a daemon thread: Python waits for an executor at exit, so the last sync completes.
    syncer = executor("sync", 1)
    syncer.submit(sync)
    try:
        yield
    finally:
        done.set()
        syncer.shutdown(wait=False)
