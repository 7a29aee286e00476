"""A bag's .db3 file. rosbags ignores its write-ahead log, and gives up at the first damaged page."""

import shutil
import sqlite3
import threading
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.bags.storage import CUT_OFF, DAMAGED, Channel, ReadMessages, Storage

_MAX_SKIP_ROWS = 1 << 24


class SqliteFile(Storage):
    """It keeps the file open, so a temporary one may be deleted at once."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._lock = threading.Lock()
        with ExitStack() as stack:
            if logs := _logs_of(path):
                path = _recovered(path, logs, Path(stack.enter_context(TemporaryDirectory())))
            # Immutable, so that SQLite makes no file beside it.
            uri = f"{path.absolute().as_uri()}?immutable=1"
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            weakref.finalize(self, self._database.close)
            # With this, SQLite opens a file that is shorter than its header says.
            self._database.execute("PRAGMA writable_schema = ON")
            declared, found = self._declared(), self._scan()
            is_cut_off = _is_short(path)
        self._index: dict[str, Array] = {}
        """For each topic, rows of time and row number."""
        for number in found.keys() & declared.keys():
            rows = np.array(found[number], np.int64).reshape(-1, 2)
            # SQLite fills the rest of a page that is cut short with zeros.
            while is_cut_off and len(rows) and (self._data(int(rows[-1, 1])) or bytes(8)).endswith(bytes(8)):
                rows = rows[:-1]
            if len(rows):
                channel = self.channels[declared[number].topic] = declared[number]
                rows = np.concatenate([self._index.get(channel.topic, rows[:0]), rows])
                self._index[channel.topic] = rows[np.argsort(rows[:, 0], kind="stable")]
        self.fault = CUT_OFF if logs or is_cut_off else self.fault
        self.start_ns = min((int(rows[0, 0]) for rows in self._index.values()), default=0)
        self.end_ns = max((int(rows[-1, 0]) for rows in self._index.values()), default=0)

    def reading(self) -> AbstractContextManager[ReadMessages]:
        return nullcontext(self._messages)

    def _messages(self, topic: str, start_ns: int) -> Iterator[tuple[int, bytes]]:
        rows = self._index[topic]
        for logged_ns, row in rows[np.searchsorted(rows[:, 0], start_ns) :]:
            if data := self._data(int(row)):
                yield int(logged_ns), data

    def _data(self, row: int) -> bytes | None:
        with self._lock, suppress(sqlite3.DatabaseError):
            for (data,) in self._database.execute("SELECT data FROM messages WHERE id = ?", [row]).fetchall():
                if isinstance(data, bytes):
                    return data
        self.fault = self.fault or DAMAGED
        return None

    def _declared(self) -> dict[int, Channel]:
        tables = {name for (name,) in self._database.execute("SELECT name FROM sqlite_master")}
        if not {"topics", "messages"} <= tables:
            raise InputError("it is an SQLite database with no topics and messages")
        topics = self._database.execute("SELECT id, name, type, serialization_format FROM topics")
        return {number: Channel.of(*names) for number, *names in topics}

    def _scan(self) -> dict[int, "array[int]"]:
        """After a damaged page, it looks for rows further and further on."""
        found: dict[int, array[int]] = defaultdict(lambda: array("q"))
        query = "SELECT id, topic_id, timestamp FROM messages WHERE id >= ? ORDER BY id LIMIT ?"
        start, limit, skip = 0, 1000, 0
        while skip < _MAX_SKIP_ROWS:
            try:
                rows = self._database.execute(query, [start + skip, limit]).fetchall()
            except sqlite3.DatabaseError:
                self.fault = DAMAGED
                limit, skip = 1, (skip + 1 + skip // 16 if limit == 1 else 0)
                continue
            if not rows or rows[-1][0] < start:
                break
            for row, number, logged_ns in rows:
                if isinstance(logged_ns, int):
                    found[number].extend([logged_ns, row])
            start, limit, skip = rows[-1][0] + 1, min(2 * limit, 1000), 0
        return found


def _logs_of(path: Path) -> list[Path]:
    """A write-ahead log holds the newest messages. A journal undoes a transaction that was half written."""
    logs = (path.with_name(f"{path.name}-{kind}") for kind in ("wal", "journal"))
    return [log for log in logs if log.is_file() and log.stat().st_size]


def _recovered(path: Path, logs: list[Path], folder: Path) -> Path:
    """SQLite applies a log by writing to the database, so it gets a copy."""
    for file in (path, *logs):
        shutil.copyfile(file, folder / file.name)
    with closing(sqlite3.connect(folder / path.name)) as database, suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA journal_mode = DELETE").fetchall()
    return folder / path.name


def _is_short(path: Path) -> bool:
    """Whether it has fewer pages than its header says."""
    with path.open("rb") as file:
        header = file.read(32)
    page_bytes = int.from_bytes(header[16:18], "big")
    return path.stat().st_size < int.from_bytes(header[28:], "big") * (
        1 << 16 if page_bytes == 1 else page_bytes
    )
