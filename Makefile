# For a machine with no ROS: everything goes into .venv. docs/install.md has the steps for a robot.
# The newest Python that ONNX Runtime is built for, if the machine has it.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
# A file of pinned versions, such as docker/requirements/tx2nx.txt, for a new .venv.
LIBRARIES ?=
SHELL := bash

VENV := .venv
PIP_INSTALL := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check $(LIBRARIES:%=--constraint %)
# The two test processes fill the cores, so the libraries' own threads would only spin.
PYTEST := source scripts/activate.bash && OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 pytest --numprocesses 2 --dist loadfile
WORKSPACE := $(VENV)/workspace
PACKAGES := scripts/tf2_msgs wa_interfaces wa_rectify wa_stitch
# The build links to the sources, so it is out of date only when a folder's list of files or a recipe changes.
WORKSPACE_INPUTS := $(shell find $(PACKAGES) launch config -name __pycache__ -prune -o \
	\( -type d -o -name CMakeLists.txt -o -name package.xml -o -name '*.msg' -o -name '*.srv' -o -name '*.action' \) -print)

# The tests start hundreds of processes, which would each compile the sources again.
unexport PYTHONDONTWRITEBYTECODE
# A ROS distribution that the caller has sourced must not mix with the wheels.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH PYTHONPATH RMW_IMPLEMENTATION
export LD_LIBRARY_PATH := $(shell tr : '\n' <<< "$$LD_LIBRARY_PATH" | grep -v ^/opt/ros/ | paste -sd : -)

.PHONY: demo test test-runtime test-training test-arm lint ros

demo: $(VENV)/.project
	$(VENV)/bin/wa-stitch demo

# PyTorch installs while the workspace builds.
test: $(VENV)/.ros-wheels
	$(MAKE) --no-print-directory --jobs 3 --output-sync $(VENV)/.training ros $(VENV)/.programs
ifdef PYTEST_ARGS
	$(MAKE) --no-print-directory lint
	$(PYTEST) $(PYTEST_ARGS)
else
	$(MAKE) --no-print-directory --jobs 2 test-runtime test-training
endif

# It fills the time in which the other tests wait, and must not delay them.
test-training: $(VENV)/.training
	nice -n 19 $(MAKE) --no-print-directory lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 nice -n 19 $(VENV)/bin/pytest --quiet -p no:cacheprovider tests/training

# What a robot runs: no linters, and no training.
test-runtime: ros $(VENV)/.programs
	$(PYTEST) --ignore tests/training $(PYTEST_ARGS)

# Calibrates and stitches on emulated Jetsons. BOARDS=tx2nx or BOARDS=orin chooses one.
test-arm: $(VENV)/.tools
	$(VENV)/bin/python scripts/check_arm.py $(BOARDS)

lint: $(VENV)/.training
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

ros: $(VENV)/.workspace

$(VENV)/.project: pyproject.toml
	@$(PYTHON) scripts/check_machine.py
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(PIP_INSTALL) --editable .
	touch $@

$(VENV)/.tools: $(VENV)/.project
	$(PIP_INSTALL) --editable '.[test]'
	touch $@

$(VENV)/.training: $(VENV)/.tools models/pyproject.toml
	$(PIP_INSTALL) --editable models
	touch $@

$(VENV)/.programs: scripts/install_programs.py | $(VENV)/.tools
	$(VENV)/bin/python $<
	touch $@

$(VENV)/.ros-wheels: scripts/ros-requirements.txt | $(VENV)/.tools
	@$(VENV)/bin/python scripts/check_machine.py ros
	$(PIP_INSTALL) --requirement $<
	$(VENV)/bin/python scripts/relocate_ros_wheels.py
	touch $@

$(VENV)/.workspace: $(VENV)/.ros-wheels $(WORKSPACE_INPUTS)
	source scripts/activate.bash && colcon --log-base $(WORKSPACE)/log build --paths $(PACKAGES) \
		--build-base $(WORKSPACE)/build --install-base $(WORKSPACE)/install --symlink-install \
		--event-handlers console_direct- --cmake-args -DBUILD_TESTING=OFF -Wno-dev --no-warn-unused-cli
	touch $@
