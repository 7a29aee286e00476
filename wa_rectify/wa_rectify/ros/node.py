"""What our nodes have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from wa_rectify.io.address import redact
from wa_rectify.options.base import Settings, validated
from wa_rectify.ros.diagnostics import to_diagnostics
from wa_rectify.ros.sim_time import read_clock_sparingly
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.runtime import Runtime

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Our topics are reliable, which serves best-effort subscribers too. A short queue keeps a slow one current.
QUEUE_DEPTH = 2
_TICK_S = 0.25
_Settings = TypeVar("_Settings", bound=Settings)


class LiveNode(Node):
    """A node with settings, a `Runtime` and its diagnostics. `parameters` win over the command line's."""

    def __init__(self, name: str, **parameters: Any) -> None:
        overrides = [Parameter(key, value=value) for key, value in parameters.items()]
        self._given: dict[str, Any] | None = None
        super().__init__(
            name,
            parameter_overrides=overrides,
            # They then reach `on_set_parameters`, so that setting one can add a view.
            allow_undeclared_parameters=True,
            automatically_declare_parameters_from_overrides=True,
        )
        self.on_set_parameters: Callable[[list[Parameter]], SetParametersResult] = _refuse
        self._is_declaring = False
        self.add_on_set_parameters_callback(self._check_parameters)
        read_clock_sparingly(self)
        self.runtime = Runtime(self._log)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._tick_callbacks: list[Callable[[], None]] = []
        # In real time, since silence must be noticed even while simulated time stands still.
        for period_s, callback in ((_TICK_S, self._tick), (1.0, self.publish_diagnostics)):
            self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def declare_parameters(self, namespace: str, parameters: Any, ignore_override: bool = False) -> list[Any]:
        """The first call is rclpy's own, with all the given values. Those are kept, and not declared.

        Declaring a value publishes it on /parameter_events, and it may hold a password.
        """
        if self._given is None:
            self._given = {name: value for name, value, _ in parameters if value is not None}
            return []
        return super().declare_parameters(namespace, parameters, ignore_override)

    def given_parameters(self) -> dict[str, Any]:
        return dict(self._given or {})

    def read(self, model: type[_Settings]) -> _Settings:
        """The settings as they were given. Those that were not count as unset."""
        values = {
            name: value for name, value in self.given_parameters().items() if name in model.model_fields
        }
        return validated(model, values, f"Cannot use the parameters of {self.get_name()}")

    def declare(self, model: type[_Settings]) -> _Settings:
        """Reads the settings, and shows each as a parameter, with no secret in it."""
        settings, given = self.read(model), self.given_parameters()
        for name, field in model.model_fields.items():
            if not self.has_parameter(name):
                about = ParameterDescriptor(
                    description=field.description, read_only=True, dynamic_typing=True
                )
                self._is_declaring = True
                self.declare_parameter(name, _public(given.get(name, field.default)), about, True)
                self._is_declaring = False
        return settings

    def optical_frame(self, name: str) -> str:
        """TF knows no namespaces, so ours goes into the name. That keeps two rigs on one robot apart."""
        return f"{self.get_namespace()}/{name}_optical_frame".lstrip("/")

    def on_tick(self, callback: Callable[[], None]) -> None:
        """For housekeeping, a few times a second. One timer for all of it keeps an idle node cheap."""
        self._tick_callbacks.append(callback)

    def publish_diagnostics(self) -> None:
        if statuses := self.runtime.health.poll():
            self._diagnostics.publish(to_diagnostics(statuses, self))

    def _check_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        ours = [own for own in parameters if own.name != "use_sim_time"]
        return (
            self.on_set_parameters(ours)
            if ours and not self._is_declaring
            else SetParametersResult(successful=True)
        )

    def _log(self, status: Status) -> None:
        # rclpy ties each line of code that logs to one severity.
        if status.level == "ok":
            self.get_logger().info(status.message)
        elif status.level == "warn":
            self.get_logger().warning(status.message)
        else:
            self.get_logger().error(status.message)

    def _tick(self) -> None:
        for callback in self._tick_callbacks:
            callback()


def _refuse(parameters: list[Parameter]) -> SetParametersResult:
    return SetParametersResult(successful=False, reason=f"This node has no parameter {parameters[0].name}.")


def _public(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_public, value))
    return redact(value) if isinstance(value, str) else value
