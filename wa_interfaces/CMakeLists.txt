cmake_minimum_required(VERSION 3.20)
project(wa_interfaces)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/CalibrateDrive.action
  msg/Lens.msg
  msg/Offsets.msg
  msg/PanoramaGeometry.msg
  msg/RigCamera.msg
  msg/Seam.msg
  srv/Calibrate.srv
  srv/ConsoleAction.srv
  srv/RestoreRig.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
