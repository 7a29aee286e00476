"""The installed config folder: the platforms' profiles, and the DDS profile for large images."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wa_rectify.errors import InputError
from wa_rectify.io.files.access import read_yaml
from wa_rectify.ros.middleware import has_own_profile, profile_name, profile_variable


def read_profile(platform: str) -> dict[str, Any]:
    """The parameters that it sets. The search is ament's own, which the doctor can do with no ROS."""
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        if (path := Path(prefix, f"share/wa_stitch/config/platforms/{platform}.yaml")).is_file():
            return read_yaml(path, "profile")["/**"]["ros__parameters"]
    raise InputError(
        f"There is no profile {platform!r}. Check its name, and source your workspace's setup.bash."
    )


def transport_environment(config_folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environment` so that Fast DDS carries large images, unless the user has seen to it."""
    if has_own_profile(environment):
        return {}
    return {profile_variable(environment): str(config_folder / profile_name(environment))}
