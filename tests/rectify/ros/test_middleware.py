import pytest

from wa_rectify.ros.middleware import Middleware
from wa_stitch.ros.launch.config_files import transport_environment

FAST_DDS_2, FAST_DDS_3 = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


@pytest.mark.parametrize(
    ("distribution", "variables", "expected"),
    [
        ("humble", {"ROS_LOCALHOST_ONLY": "1"}, {FAST_DDS_2: "fastdds_localhost.xml"}),
        ("jazzy", {FAST_DDS_3: "not_read.xml"}, {FAST_DDS_2: "fastdds.xml"}),
        ("kilted", {"ROS_LOCALHOST_ONLY": "1"}, {FAST_DDS_3: "fastdds.xml"}),
        ("kilted", {FAST_DDS_2: "mine.xml"}, {}),
        ("rolling", {FAST_DDS_3: "mine.xml"}, {}),
    ],
)
def test_each_release_gets_the_profile_in_a_way_that_it_reads(tmp_path, distribution, variables, expected):
    added = transport_environment(tmp_path, {"ROS_DISTRO": distribution, **variables})
    assert added == {name: str(tmp_path / file) for name, file in expected.items()}


def test_each_middleware_gets_its_own_advice():
    cyclone, zenoh = Middleware("rmw_cyclonedds_cpp", 0), Middleware("rmw_zenoh_cpp", 0)
    assert "rmem_default" in cyclone.delivery_advice() and "rmw_zenohd" in zenoh.discovery_advice()
    assert "fastdds" not in cyclone.delivery_advice() + zenoh.delivery_advice()
