cmake_minimum_required(VERSION 3.20)
project(wa_rectify)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

# The ros2 command always runs on the system's Python, which must find our libraries to read a launch file.
# This comes first, so that the workspace's packages end up ahead of any copy in that environment.
set(WA_VENV "$ENV{VIRTUAL_ENV}" CACHE PATH "The virtual environment that holds the Python libraries")
if(WA_VENV)
  ament_environment_hooks(venv.dsv.in)
endif()

ament_python_install_package(${PROJECT_NAME})
install(PROGRAMS nodes/rectify_node DESTINATION lib/${PROJECT_NAME})

ament_package()
