import secrets

import pytest

from wa_stitch import Stitcher, calibrate
from wa_stitch.demo import DemoRig


@pytest.fixture(scope="session")
def scene():
    return DemoRig((640, 480))


@pytest.fixture(scope="session")
def pictures(scene):
    return scene.frames(0.0)


@pytest.fixture(scope="session")
def good_rig(pictures):
    return calibrate(pictures, names=["left", "right"])


@pytest.fixture(scope="session")
def good_panorama(good_rig, pictures):
    return Stitcher(good_rig)(pictures)


@pytest.fixture
def robot(tmp_path, monkeypatch):
    """Each test ends with Ctrl-C, which every node must take quietly."""
    from ros.harness import Robot, use_loopback

    use_loopback(monkeypatch)
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    robot = Robot(f"robot_{secrets.token_hex(3)}", tmp_path)
    try:
        yield robot
        assert not any(robot.stop()), robot.log()
        assert "Traceback" not in robot.log(), robot.log()
    finally:
        robot.close()
