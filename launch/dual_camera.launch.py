"""Two cameras in, /panorama out. `ros2 launch wa_stitch dual_camera.launch.py -s` lists the arguments."""

import os

from ament_index_python import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from wa_stitch.ros.launch_plan import argument_descriptions, plan, transport_environment

CAMERAS = ["left", "right"]


def nodes(context: LaunchContext) -> list[Node]:
    transport = transport_environment(get_package_share_path("wa_stitch") / "config", os.environ)
    return [
        Node(**vars(process), additional_env=transport, output="screen")
        for process in plan(CAMERAS, context.launch_configurations)
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in argument_descriptions(CAMERAS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
