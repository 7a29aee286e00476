from dataclasses import replace

import cv2
import numpy as np
import pytest

from support.live import EPOCH_S, header, make, write_bag
from wa_rectify import InputError
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.drive.body import find_body
from wa_stitch.calibration.drive.keyframes import Progress
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.calibration.drive.patch_alignment import NODES, Pyramid, Templates, align

TIMES_S = np.arange(0, 12, 0.1)
YAWS = 2.9 + 0.6 * np.sin(0.7 * TIMES_S)
PLACES = np.cumsum(0.1 * (2 + np.sin(TIMES_S)) * [np.cos(YAWS), np.sin(YAWS)], axis=1).T
ROWS = np.column_stack([TIMES_S, PLACES, np.angle(np.exp(1j * YAWS))])
CLEAN = "seconds,forward_m,left_m,yaw_rad\n" + "".join(
    "{:.4f},{:.4f},{:.4f},{:.4f}\n".format(*row) for row in ROWS
)


def seen_motion(metres_per_unit):
    poses = np.zeros((len(TIMES_S), 6))
    poses[:, 0], poses[:, [5, 3]] = -YAWS, PLACES * [1, -1] / metres_per_unit
    return Motion(TIMES_S[::3, None], np.array([[0, -1.0, 0]]), np.zeros(1), np.zeros(1), poses[::3])


@pytest.mark.parametrize(("clock_s", "epoch_s"), [(0, 0), (0.4, 0), (1.7e9, 0), (1.7e9, 1.7e9)])
@pytest.mark.parametrize("scale", [0.7, -2.0])
def test_odometry_gives_the_scale_on_any_clock(clock_s, epoch_s, scale):
    odometry = Odometry(ROWS + np.array([clock_s, 0, 0, 0]))
    assert odometry.metres_per_unit(seen_motion(scale), epoch_s) == pytest.approx(scale, rel=0.003)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS * [1, 1, -1, -1], "grows to the left"),
        (ROWS * [1, 1, 1, 57.3], "radians"),
        (ROWS * [1, 0, 0, 0], "does not match"),
        (ROWS * [1000, 1, 1, 1], "does not match"),
        (ROWS[:30], "does not cover"),
    ],
)
def test_odometry_of_another_drive_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        Odometry(rows).metres_per_unit(seen_motion(1))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        ("# wheels\n# " + CLEAN.replace(",", ", ") + "\n,,,\n").encode(),
        "\n".join(",".join(["x", *line.upper().split(",")[::-1]]) for line in CLEAN.splitlines()).encode(),
    ],
    ids=["windows", "tabs", "decimal commas", "comments", "other columns"],
)
def test_odometry_as_people_save_it(tmp_path, data):
    (tmp_path / "wheels.csv").write_bytes(data)
    assert Odometry.load(tmp_path / "wheels.csv").rows == pytest.approx(ROWS, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.partition("\n")[2], "first line"),
        (CLEAN.replace(".", ","), "Line 2"),
        (CLEAN + "12,nan,0,0", "Line 122"),
        ("", "first line"),
    ],
    ids=["no header", "commas for both", "not a number", "empty"],
)
def test_a_bad_odometry_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "wheels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        Odometry.load(tmp_path / "wheels.csv")


def test_odometry_from_a_bag(tmp_path):
    def message(row, stamp_ns):
        turn = make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(row[3] / 2), np.cos(row[3] / 2))
        pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", row[1], row[2], 0.0), turn)
        twist = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
        pose = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        return make("nav_msgs/Odometry", header(stamp_ns), "base", pose, twist)

    bag = write_bag(tmp_path / "bag", [("/odom", message, row, row[0], row[0]) for row in ROWS])
    assert Odometry.load(bag).rows == pytest.approx(ROWS + np.array([EPOCH_S, 0, 0, 0]), abs=1e-5, rel=0)
    with pytest.raises(InputError, match="It has /odom"):
        Odometry.load(f"{bag}:/wheels")


def texture(rng, size=(200, 200)):
    smooth = cv2.GaussianBlur(rng.normal(0, 1, size), (0, 0), 2)
    return (128 + 30 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_a_patch_is_found_through_its_warp_from_pixels_away(seed):
    rng = np.random.default_rng(seed)
    image, warp = (
        texture(rng),
        cv2.getRotationMatrix2D((100, 100), rng.uniform(0, 360), rng.uniform(0.9, 1.3)),
    )
    other = cv2.convertScaleAbs(
        cv2.warpAffine(image, warp, (200, 200), flags=cv2.INTER_LANCZOS4), alpha=0.7, beta=20
    )
    pixels = rng.integers(70, 130, (30, 2)).astype(float)
    nodes = cv2.transform(pixels[:, None] + NODES, warp)
    templates, guesses = (
        Templates.cut(Pyramid(image), pixels, np.ones(30, bool)),
        nodes + rng.uniform(-4, 4, (30, 1, 2)),
    )
    rows, found, _ = align(templates, Pyramid(other), guesses)
    assert len(rows) >= 27
    assert np.median(np.abs(found - nodes[rows, 4])) < 0.05
    assert len(align(templates, Pyramid(texture(rng)), guesses)[0]) <= 6


def test_a_bonnet_is_the_body_but_a_bare_road_is_not():
    rng = np.random.default_rng(0)
    bonnet = cv2.ellipse(np.zeros((120, 160), np.uint8), (80, 125), (70, 35), 0, 0, 360, 1, -1) > 0
    is_below, nothing = np.indices(bonnet.shape)[0] > 50, np.zeros_like(bonnet)
    roads = [np.where(is_below, np.uint8(100), texture(rng, bonnet.shape)) for _ in range(20)]
    scene = rng.uniform([0, 0], [160, 50], (40, 2))
    assert not find_body(roads, nothing, scene, is_below).any()
    body = find_body([np.where(bonnet, np.uint8(40), road) for road in roads], nothing, scene, is_below)
    assert (body != bonnet).sum() < 0.1 * bonnet.sum()


def test_progress_says_what_is_still_needed():
    straight = Progress(10, 35, 2.0)
    assert Progress().needs.startswith("Drive forward")
    assert straight.needs == "Turn by another 30°, to either side."
    assert (replace(straight, turn_deg=40).needs, replace(straight, turn_deg=40).share) == ("", 1)
