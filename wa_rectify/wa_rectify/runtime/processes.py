"""A helper process, for work that may hang, crash, or keep its memory."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

_GRACE_S = 1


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
