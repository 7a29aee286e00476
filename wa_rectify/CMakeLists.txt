cmake_minimum_required(VERSION 3.20)
project(wa_rectify)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

# Our programs start through wa-python. On PYTHONPATH, our NumPy and OpenCV would break the robot's other nodes.
if(NOT WA_VENV)
  find_path(found_venv pyvenv.cfg PATHS "$ENV{VIRTUAL_ENV}" "$ENV{HOME}/wa_venv" NO_DEFAULT_PATH)
  set(WA_VENV "${found_venv}" CACHE PATH "The virtual environment that holds the Python libraries" FORCE)
  unset(found_venv CACHE)
endif()
if(WA_VENV)
  set(WA_PYTHON "${WA_VENV}/bin/python")
else()
  set(WA_PYTHON "${Python3_EXECUTABLE}")
  message(WARNING "No virtual environment is active, and there is no ~/wa_venv. "
    "So ${WA_PYTHON} must have the libraries of pyproject.toml. See docs/install.md.")
endif()
configure_file(bin/wa-python.in wa-python @ONLY)

ament_python_install_package(${PROJECT_NAME})
install(PROGRAMS bin/wa-rectify ${CMAKE_CURRENT_BINARY_DIR}/wa-python DESTINATION bin)
install(PROGRAMS nodes/rectify_node DESTINATION lib/${PROJECT_NAME})

ament_package()
