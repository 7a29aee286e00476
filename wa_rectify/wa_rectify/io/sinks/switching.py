"""How an encoder's or an output's thread follows its switch. `changed` is notified of each change."""

import threading
from collections.abc import Callable

_RETRY_S = 0.5


def wait_until_on(
    changed: threading.Condition, is_on: Callable[[], bool], is_closing: Callable[[], bool]
) -> bool:
    """False if it is closed instead."""
    with changed:
        changed.wait_for(lambda: is_on() or is_closing())
    return not is_closing()


def pause_before_retry(changed: threading.Condition, is_on: Callable[[], bool]) -> None:
    """Switching off ends the pause."""
    with changed:
        changed.wait_for(lambda: not is_on(), _RETRY_S)
