<?xml version="1.0"?>
<package format="3">
  <name>wa_stitch</name>
  <version>0.2.0</version>
  <description>One live, straight panorama from wide-angle cameras, with no checkerboard</description>
  <maintainer email="wa-stitch@example.invalid">The wa_stitch project</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>ament_cmake_python</buildtool_depend>

  <!-- The Python libraries come from pyproject.toml: the distributions' own are too old. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>image_transport</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>wa_interfaces</exec_depend>
  <exec_depend>wa_rectify</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
