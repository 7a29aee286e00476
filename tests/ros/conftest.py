import secrets

import pytest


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
