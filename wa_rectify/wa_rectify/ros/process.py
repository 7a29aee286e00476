"""Runs one or several nodes in this process."""

import sys
import threading
from collections.abc import Callable, Iterable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from wa_rectify.errors import WaError
from wa_rectify.io.address import redact
from wa_rectify.ros.node import LiveNode
from wa_rectify.runtime.memory import keep_memory_level
from wa_rectify.runtime.shutdown import THREAD_DIED, exit_now, exit_soon, on_stop_signal, on_thread_death


def run(make_nodes: Callable[[], LiveNode | Iterable[LiveNode]]) -> None:
    """Until Ctrl-C or SIGTERM. If a thread dies, it fails, so that a supervisor starts it again."""
    keep_memory_level()
    try:
        # rclpy's own handlers would shut ROS down while our threads still use it.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        said = " ".join(map(redact, str(error).split(" ")))
        sys.exit(f"ROS cannot start. Check the arguments and the parameter file. It says: {said}")
    stopping, has_failed = threading.Event(), on_thread_death()

    def stop(cause: str = THREAD_DIED) -> None:
        if has_failed.is_set() and not stopping.is_set():
            get_logger("wa").fatal(cause)
        stopping.set()
        exit_soon(int(has_failed.is_set()))

    executor, nodes = SingleThreadedExecutor(), []
    with on_stop_signal(stop):
        try:
            made = make_nodes()
            for node in [made] if isinstance(made, LiveNode) else made:
                nodes.append(node)
                executor.add_node(node)
            # Each wait goes through every node. Timers that are in phase share one.
            for timer in (timer for node in nodes for timer in node.timers):
                timer.reset()
            while not stopping.is_set():
                executor.spin_once()
        except WaError as error:
            has_failed.set()
            stop(str(error))
        finally:
            _shut_down(nodes)
        exit_now(int(has_failed.is_set()))


def _shut_down(nodes: list[LiveNode]) -> None:
    """Composed nodes call each other, so all of them stop before any is destroyed."""
    for node in nodes:
        node.runtime.stopping.set()
    for node in nodes:
        node.runtime.close()
    for node in nodes:
        node.destroy_node()
    rclpy.shutdown()
