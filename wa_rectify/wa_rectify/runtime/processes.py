"""A helper process, for work that may hang, crash, or keep its memory."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any

_GRACE_S = 1
_POLL_S = 0.1
# The helper gets our import path, so that it imports nothing from the current folder.
_HELPER_CODE = f"import sys; sys.path[:] = sys.argv[2:-1]; from {__name__} import run_helper; run_helper()"


class NotWantedError(Exception):
    """A helper's reply is slow, and is no longer waited for."""


@contextmanager
def helper_process(command: Sequence[str], *descriptors: int) -> Iterator[Connection]:
    """The command's last argument will be the descriptor of the connection's other end.

    It also inherits `descriptors`, under the same numbers.
    """
    ours, theirs = Pipe()
    with theirs:
        # In a session of its own, so that Ctrl-C lets it finish its file.
        process = subprocess.Popen(
            [*command, str(theirs.fileno())], pass_fds=[theirs.fileno(), *descriptors], start_new_session=True
        )
    try:
        with ours:
            yield ours
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_S)
        process.kill()
        process.wait()


def python_helper(module: str, *descriptors: int) -> AbstractContextManager[Connection]:
    """A helper process that runs the module's `serve(connection)`."""
    return helper_process([sys.executable, "-c", _HELPER_CODE, module, *sys.path], *descriptors)


def reply_from(connection: Connection, is_wanted: Callable[[], bool]) -> Any:
    """Raises EOFError if the helper has ended."""
    while not connection.poll(_POLL_S):
        if not is_wanted():
            raise NotWantedError
    return connection.recv()


def run_helper() -> None:
    with suppress(EOFError, ConnectionError):
        import_module(sys.argv[1]).serve(Connection(int(sys.argv[-1])))


def answer_requests(connection: Connection, answer: Callable[[Any], object], timeout_s: int) -> None:
    """In a helper, until the connection closes. An answer that takes too long ends the process."""
    with suppress(EOFError, OSError):
        while True:
            request = connection.recv()
            signal.alarm(timeout_s)
            reply = answer(request)
            signal.alarm(0)
            connection.send(reply)
