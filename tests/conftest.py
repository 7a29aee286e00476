import secrets
import subprocess
from contextlib import ExitStack, closing

import pytest

from loopback import MEDIAMTX, MediaMtx
from support.remembered import remember_slow_results
from wa_stitch import Stitcher, calibrate
from wa_stitch.demo import DemoRig


@pytest.fixture(scope="session", autouse=True)
def remembered():
    with pytest.MonkeyPatch.context() as monkeypatch:
        remember_slow_results(monkeypatch)
        yield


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
def keep():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def new_server(keep, tmp_path_factory):
    if not MEDIAMTX.exists():
        pytest.skip("needs MediaMTX, which `make test` installs")
    return lambda: keep(MediaMtx(tmp_path_factory.mktemp("server")))


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def robot(tmp_path, monkeypatch):
    """Each test ends with Ctrl-C, which every node must take quietly."""
    from support.robot import Robot, use_loopback

    use_loopback(monkeypatch)
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    robot = Robot(f"robot_{secrets.token_hex(3)}", tmp_path)
    try:
        yield robot
        assert not any(robot.stop()), robot.log()
        assert "Traceback" not in robot.log(), robot.log()
    finally:
        robot.close()


@pytest.fixture
def small_disk(tmp_path):
    """Mounts a disk of the given size, such as 64k."""

    def mount(size):
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size}", "none", tmp_path], capture_output=True
        ).returncode:
            pytest.skip("needs the right to mount")
        return tmp_path

    yield mount
    subprocess.run(["umount", "--lazy", tmp_path], capture_output=True)
