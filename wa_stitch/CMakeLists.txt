cmake_minimum_required(VERSION 3.20)
project(wa_stitch)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

ament_python_install_package(${PROJECT_NAME})
install(PROGRAMS bin/wa-stitch DESTINATION bin)
install(PROGRAMS nodes/camera_node nodes/composed_nodes nodes/console_node nodes/relay_node nodes/stitch_node
  nodes/stream_node nodes/health_check nodes/launch_planner DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY ../config ../launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_package()
