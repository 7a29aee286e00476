"""The images' entry point, run for real in a bare root folder that stands for the container."""

import os
import subprocess
from pathlib import Path

import pytest

ENTRYPOINT = Path(__file__).parents[2] / "docker/entrypoint.sh"
CHROOT = 'for name in bin etc lib lib64 usr; do mount --bind -o ro /$name $name 2>&-; done; exec chroot "$@"'
RENDER_GROUP = 4321


@pytest.fixture
def container(tmp_path):
    """Runs a shell command as the image would. Its /data holds a rig that root wrote."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    tmp_path.chmod(0o755)
    for name in ("bin", "etc", "lib", "lib64", "usr", "data/wa_stitch", "dev/dri", "opt/workspace/install"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("opt/workspace/install/setup.bash", "data/wa_stitch/rig.yaml"):
        (tmp_path / name).touch()
    for name, group in {"dev/dri/renderD128": RENDER_GROUP, "dev/nvmap": 0}.items():
        (tmp_path / name).touch(0o660)
        os.chown(tmp_path / name, 0, group)

    def run(command, *chroot_options, **variables):
        entry = ["/bin/bash", "-c", ENTRYPOINT.read_text(), "entrypoint.sh", "sh", "-ec", command]
        words = ["unshare", "--mount", "sh", "-c", CHROOT, "sh", *chroot_options, ".", *entry]
        variables["PATH"] = "/usr/sbin:/usr/bin:/bin"
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        return (done.stdout + done.stderr).strip()

    return run


@pytest.mark.parametrize(
    ("variables", "user"),
    [({}, "1000:1000"), ({"HOST_UID": "1234", "HOST_GID": "99"}, "1234:99"), ({"HOST_UID": "0"}, "0:0")],
)
def test_the_hosts_user_can_write_its_home_caches_and_rigs(container, variables, user):
    writes = "mkdir -p ~/.nv $NUMBA_CACHE_DIR $CUPY_CACHE_DIR; echo >> $ROS_HOME/wa_stitch/rig.yaml"
    assert container(f"{writes}; echo $(id -u):$(id -g)", **variables) == user


def test_the_user_joins_the_devices_groups_and_not_roots(container):
    assert container("cat /dev/dri/renderD128; id -Gn 2>&- | grep -ow video") == "video"
    assert "Permission denied" in container("cat /dev/nvmap")


def test_a_folder_keeps_its_owner_until_another_user_is_named(container, tmp_path):
    for name, owner in {"data": 1001, "data/wa_stitch": 1001, "data/wa_stitch/rig.yaml": 1002}.items():
        os.chown(tmp_path / name, owner, owner)
    owners = "echo $(id -u) $(stat -c %u /data/wa_stitch /data/wa_stitch/rig.yaml)"
    assert container(owners) == "1001 1001 1002"
    assert container(owners, HOST_UID="1003") == "1003 1003 1002"


def test_dockers_own_user_option_wins_and_a_name_is_refused(container):
    assert container("id -u", "--userspec=1234:1234", HOST_UID="1000") == "1234"
    assert "must be numbers" in container("id -u", HOST_UID="robot")
