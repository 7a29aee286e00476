"""What the launch files share."""

from collections.abc import Sequence

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from wa_rectify.errors import WaError
from wa_stitch.ros.launch.ask_planner import ask_arguments, ask_processes


def describe(cameras: Sequence[str] = ()) -> LaunchDescription:
    """With no cameras, the user names them."""

    def nodes(context: LaunchContext) -> list[Node]:
        return [
            Node(**process, output="screen", on_exit=_end_launch)
            for process in ask_processes(cameras, context.launch_configurations)
        ]

    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in ask_arguments(cameras).items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])


def _end_launch(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
    """If one process ends, all do, so that a supervisor notices."""
    if context.is_shutdown:
        return []
    if event.returncode:
        # Only an exception makes `ros2 launch` exit with 1. It still stops the other processes in order.
        raise WaError(f"{event.process_name} has failed, with exit status {event.returncode}.")
    return [Shutdown()]
