"""What each ROS middleware needs to carry large images. It imports no ROS, so the doctor can use it too."""

import fcntl
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
SOCKET_BYTES = 8 << 20
SOCKET_COMMAND = f"sudo sysctl -w net.core.rmem_max={2 * SOCKET_BYTES} net.core.rmem_default={SOCKET_BYTES}"
_FAST_DDS_2_VARIABLE, _FAST_DDS_3_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
# A Fast DDS process holds a lock on such a file while it listens on that port.
_PORT_LOCK = re.compile(r"fast(?:rtps|dds)_port(\d+)_el")
# From the RTPS standard.
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250


@dataclass(frozen=True)
class Middleware:
    rmw: str
    """Such as rmw_fastrtps_cpp."""
    domain_id: int

    @property
    def is_fast_dds(self) -> bool:
        return "fastrtps" in self.rmw

    @property
    def is_zenoh(self) -> bool:
        return "zenoh" in self.rmw

    def delivery_advice(self) -> str:
        """For a publisher that is found, but whose images get lost."""
        if self.is_fast_dds:
            return self.user_conflict() or (
                "Large images get lost unless their publisher, too, runs with "
                f"{profile_variable(os.environ)} set to wa_stitch's config/{profile_name(os.environ)}."
            )
        if self.is_zenoh:
            return "If the images come from another host, set transport to compressed."
        return f"Large images get lost in a small socket buffer. Run `{SOCKET_COMMAND}`, and start again."

    def discovery_advice(self) -> str:
        router = " Zenoh needs its router: ros2 run rmw_zenoh_cpp rmw_zenohd" if self.is_zenoh else ""
        return f"All nodes need ROS_DOMAIN_ID={self.domain_id} and RMW_IMPLEMENTATION={self.rmw}.{router}"

    def user_conflict(self) -> str | None:
        """Fast DDS uses shared memory with any peer on this host, even one whose files it may not open."""
        others = sorted(_fast_dds_users(self.domain_id) - {os.geteuid()}) if self.is_fast_dds else []
        if not others:
            return None
        return (
            f"Another ROS process on this host runs as {_user(others[0])}, and this one as "
            f"{_user(os.geteuid())}. Fast DDS's shared memory does not work between users. "
            "Run both as one user: without sudo, and in Docker with HOST_UID set."
        )


def profile_variable(environment: Mapping[str, str]) -> str:
    """The variable that names Fast DDS's profile file."""
    return _FAST_DDS_3_VARIABLE if _has_fast_dds_3(environment) else _FAST_DDS_2_VARIABLE


def profile_name(environment: Mapping[str, str]) -> str:
    """Which of our profiles fits. Kilted no longer reads ROS_LOCALHOST_ONLY."""
    is_localhost = environment.get("ROS_LOCALHOST_ONLY") == "1" and not _has_fast_dds_3(environment)
    return "fastdds_localhost.xml" if is_localhost else "fastdds.xml"


def has_own_profile(environment: Mapping[str, str]) -> bool:
    """Whether the user has configured Fast DDS in a way that this release reads."""
    variables = _FAST_DDS_2_VARIABLE, profile_variable(environment), "FASTDDS_BUILTIN_TRANSPORTS"
    file = "DEFAULT_FASTDDS_PROFILES.xml" if _has_fast_dds_3(environment) else "DEFAULT_FASTRTPS_PROFILES.xml"
    return any(map(environment.get, variables)) or Path(file).exists()


def _has_fast_dds_3(environment: Mapping[str, str]) -> bool:
    """ROS's releases are named in alphabetical order."""
    return environment.get("ROS_DISTRO", "") >= "kilted"


def _fast_dds_users(domain_id: int) -> set[int]:
    users = set()
    for path in SHARED_MEMORY.glob("fast*_el"):
        port = _PORT_LOCK.fullmatch(path.name)
        if port and (int(port[1]) - _FIRST_PORT) // _PORTS_PER_DOMAIN == domain_id:
            users |= _lock_owner(path)
    return users


def _lock_owner(path: Path) -> set[int]:
    """Nobody, if a process has only left the file behind."""
    with suppress(OSError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return {os.fstat(file.fileno()).st_uid}
    return set()


def _user(user_id: int) -> str:
    """By number, since a container has other names than its host."""
    return f"user {user_id}" if user_id else "root"
