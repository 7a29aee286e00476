"""What our nodes have in common, and how one or several of them run in a process."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from wa_rectify.errors import WaError
from wa_rectify.ros.health import Health
from wa_rectify.ros.worker import Worker
from wa_rectify.settings import Settings, validated

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_TICK_S = 0.25
_Settings = TypeVar("_Settings", bound=Settings)


class LiveNode(Node):
    """A node with settings, diagnostics and worker threads. `parameters` win over the command line's."""

    def __init__(self, name: str, **parameters: Any) -> None:
        super().__init__(name, parameter_overrides=[Parameter(k, value=v) for k, v in parameters.items()])
        self.health = Health(self)
        self._workers: list[Worker] = []
        self._tick_callbacks: list[Callable[[], None]] = []
        self.every(_TICK_S, self._tick)
        self.every(1.0, self.health.publish)

    def declare(self, model: type[_Settings], *, with_defaults: bool = True) -> _Settings:
        """Declares a parameter for each setting. Without defaults, only the user's count as set."""
        values = {}
        for name, field in model.model_fields.items():
            # Dynamic typing lets the model take 10 for 10.0, and word the error for a wrong type.
            about = ParameterDescriptor(description=field.description, read_only=True, dynamic_typing=True)
            value = self.declare_parameter(name, field.default if with_defaults else None, about).value
            if value is not None:
                values[name] = value
        return validated(model, values, f"Cannot use the parameters of {self.get_name()}")

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer in real time: silence must be noticed even while simulated time stands still."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_tick(self, callback: Callable[[], None]) -> None:
        """For housekeeping, a few times a second. One timer for all of it keeps an idle node cheap."""
        self._tick_callbacks.append(callback)

    def start_worker(self, name: str, job: Callable[[], None]) -> Worker:
        self._workers.append(Worker(name, job, self.health))
        return self._workers[-1]

    def stop_workers(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _tick(self) -> None:
        for callback in self._tick_callbacks:
            callback()


def run(make_nodes: Callable[[], Iterable[LiveNode]]) -> None:
    """Runs the nodes in this process until Ctrl-C or SIGTERM."""
    try:
        # rclpy's own handlers would pull the context from under the workers.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        sys.exit(f"ROS cannot start. Check the arguments and the parameter file. It says: {error}")
    stopping = threading.Event()
    stop_signals = signal.SIGINT, signal.SIGTERM
    for number in stop_signals:
        signal.signal(number, lambda *_: stopping.set())
    executor = SingleThreadedExecutor()
    nodes = []
    try:
        for node in make_nodes():
            nodes.append(node)
            executor.add_node(node)
        while not stopping.is_set():
            executor.spin_once()
    except WaError as error:
        get_logger("wa").fatal(str(error))
        sys.exit(1)
    finally:
        for number in stop_signals:
            signal.signal(number, signal.SIG_IGN)
        for node in nodes:
            node.stop_workers()
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown()
