"""Messages, progress bars, and failing without a traceback."""

import io
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, suppress
from functools import wraps
from pathlib import Path
from typing import NoReturn, ParamSpec, TextIO, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from wa_rectify.errors import WaError
from wa_rectify.io.address import redactor
from wa_rectify.options.base import local_path
from wa_rectify.runtime.memory import keep_memory_level
from wa_rectify.runtime.shutdown import THREAD_DIED, exit_now, exit_soon, on_stop_signal, on_thread_death

_Arguments = ParamSpec("_Arguments")
_Item = TypeVar("_Item")
_INTERRUPTED = 130

# File names are shown as they are: never as markup, and never broken over two lines.
_out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(message: str) -> None:
    _out.print(message)


def working(task: str) -> AbstractContextManager[object]:
    return _err.status(Text(task))


def counted(items: Iterable[_Item], task: str, total: int) -> Generator[_Item, None, None]:
    columns = TextColumn(task), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as progress:
        yield from progress.track(items, total)


def reporting_failures(command: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    @wraps(command)
    def run(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        try:
            for path in (value for value in kwargs.values() if isinstance(value, Path)):
                local_path(str(path))
            command(*args, **kwargs)
        except WaError as error:
            _fail(str(error), 1)
        except MemoryError:
            _fail("Out of memory. Try smaller inputs, or a smaller output.", 1)
        except KeyboardInterrupt:
            _fail("Interrupted. No half-written file is left; run the command again to finish.", _INTERRUPTED)

    return run


def run_program(app: Callable[[], object]) -> NoReturn:
    """A plain kill unwinds as Ctrl-C does. Work on other threads is left behind at the end."""
    keep_memory_level()
    redact = redactor(word.partition("=")[2] if word.startswith("--") else word for word in sys.argv[1:])
    sys.stdout, sys.stderr = _Output(sys.stdout, redact), _Output(sys.stderr, redact)
    has_thread_died, status = on_thread_death(), 0

    def interrupt() -> None:
        exit_soon(1 if has_thread_died.is_set() else _INTERRUPTED, _err.show_cursor)
        raise SystemExit if has_thread_died.is_set() else KeyboardInterrupt

    with on_stop_signal(interrupt):
        try:
            app()
        except SystemExit as end:
            status = int(end.code or 0)
        if has_thread_died.is_set():
            _complain(THREAD_DIED)
        exit_now(1 if has_thread_died.is_set() else status)


def _fail(message: str, status: int) -> NoReturn:
    _complain(message)
    raise SystemExit(status)


def _complain(message: str) -> None:
    _err.print(Text.assemble(("Error: ", "bold red"), message))


class _Output(io.TextIOWrapper):
    """All text leaves a command through this, so no slip can print a password or a stream's key."""

    def __init__(self, stream: TextIO, redact: Callable[[str], str]) -> None:
        super().__init__(stream.buffer, stream.encoding, "backslashreplace", line_buffering=True)
        self._redact = redact

    def write(self, text: str) -> int:
        # After the terminal has closed, a live run must still finish its files.
        with suppress(OSError):
            super().write(self._redact(text))
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()
