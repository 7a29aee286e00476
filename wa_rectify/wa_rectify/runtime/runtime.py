"""The long-running threads of a node or a command, which are started and stopped together."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from wa_rectify.errors import WaError
from wa_rectify.runtime.health import Health, Status
from wa_rectify.runtime.threads import start_thread

_JOIN_S = 0.3
_Item = TypeVar("_Item")


class Runtime:
    """What every live part is given: a place to report its health, and threads that end with the program."""

    def __init__(self, log: Callable[[Status], None]) -> None:
        self.health = Health(log)
        self.stopping = threading.Event()
        self.failure: str | None = None
        """What the latest job to fail said."""
        self._threads: list[threading.Thread] = []
        self._stop_callbacks: list[Callable[[], None]] = []

    def start(self, name: str, loop: Callable[[], None]) -> None:
        """`loop` must return soon after `stopping` is set."""
        self._threads = [*filter(threading.Thread.is_alive, self._threads), start_thread(name, loop)]

    def on_stop(self, callback: Callable[[], None]) -> None:
        self._stop_callbacks.append(callback)

    def close(self) -> None:
        """A thread that is deep in a calibration, or in a read that hangs, is left behind."""
        self.stopping.set()
        deadline_s = time.monotonic() + _JOIN_S
        while self._stop_callbacks:
            self._stop_callbacks.pop(0)()
        while self._threads:
            self._threads.pop().join(max(0, deadline_s - time.monotonic()))


class Worker:
    """Runs `job` after each `wake`, and after `period_s` with none.

    Wakes during a run count as one, so work never piles up. A failure becomes the status of the subject
    `name`, until the job reports another.
    """

    def __init__(
        self, runtime: Runtime, name: str, job: Callable[[], None], period_s: float | None = None
    ) -> None:
        self._runtime, self._name, self._job, self._period_s = runtime, name, job, period_s
        self._woken = threading.Event()
        runtime.on_stop(self.wake)
        runtime.start(name, self._run)

    def wake(self) -> None:
        self._woken.set()

    def _run(self) -> None:
        while not self._runtime.stopping.is_set():
            self._woken.wait(self._period_s)
            self._woken.clear()
            try:
                if not self._runtime.stopping.is_set():
                    self._job()
            except Exception as error:
                # A job that outlasts the shutdown finds its node gone.
                if not self._runtime.stopping.is_set():
                    self._runtime.failure = describe_failure(error)
                    self._runtime.health.error(self._name, self._runtime.failure)


class NewestWorker(Worker, Generic[_Item]):
    """Runs `job` on the newest item offered. One that is overtaken while it waits is dropped."""

    def __init__(self, runtime: Runtime, name: str, job: Callable[[_Item], None]) -> None:
        self._newest: deque[_Item] = deque(maxlen=1)
        super().__init__(runtime, name, lambda: job(self._newest.pop()) if self._newest else None)

    def offer(self, item: _Item) -> None:
        self._newest.append(item)
        self.wake()


def describe_failure(error: Exception) -> str:
    if isinstance(error, WaError):
        return str(error)
    return f"A fault in this software:\n{''.join(traceback.format_exception(error))}"
