import numpy as np
import pytest

from rectify.io.test_video_files import QUARTERS, number, numbered
from support.live import camera_info, compressed, raw, write_bag
from wa_rectify import InputError
from wa_rectify.io.bags.topic import cameras_in
from wa_rectify.io.sources.recordings import Recordings

FRAMES = numbered(200)[1:]
LEFT, RIGHT = "/left/image_raw", "/right/image_raw/compressed"


def numbers(bag, *offsets_s):
    """0 is a black frame."""
    return [
        tuple(map(number, images))
        for images in Recordings([f"{bag}:{LEFT}", f"{bag}:{RIGHT}"], offsets_s).frames()
    ]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("clock_s", [0, -86400])
def test_every_frame_is_read_and_paired_by_its_stamp(tmp_path, storage, clock_s):
    times_s = np.arange(120) / 30 + np.random.default_rng(0).uniform(-0.01, 0.01, 120)
    rows = [(LEFT, raw, FRAMES[i], t + clock_s, t + 0.01) for i, t in enumerate(times_s)]
    rows += [(RIGHT, compressed, FRAMES[i], t + clock_s + 0.002, t + 0.2) for i, t in enumerate(times_s)]
    bag = write_bag(tmp_path / "my bag é", rows, storage)

    assert numbers(bag) == [(i, i) for i in range(1, 121)]
    (file,) = (path for path in bag.iterdir() if path.suffix != ".yaml")
    assert numbers(file) == numbers(bag)
    left, right = Recordings([f"{bag}:{LEFT}", f"{bag}:{RIGHT[1:]}"]).samples().images
    assert list(map(number, left)) == list(map(number, right)) == pytest.approx([12, 36, 60, 84, 108], abs=2)


def test_a_camera_is_black_while_it_is_silent_and_the_other_loses_nothing(tmp_path):
    rows = [(LEFT, raw, FRAMES[i], None, i / 10) for i in [*range(20), *range(40, 70)]]
    rows += [(RIGHT, compressed, FRAMES[i], None, i / 10) for i in range(15, 60)]
    left, right = map(list, zip(*numbers(write_bag(tmp_path / "bag", rows)), strict=True))
    assert left[:20] + left[40:] == [*range(1, 21), *range(41, 71)] and not any(left[26:34])
    assert right[15:60] == list(range(16, 61)) and not any(right[:9] + right[66:])


def test_a_time_offset_moves_a_camera(tmp_path):
    rows = [(LEFT, raw, FRAMES[i], i / 10, i / 10) for i in range(30)]
    rows += [(RIGHT, compressed, FRAMES[i], i / 10 + 0.3, i / 10 + 0.3) for i in range(30)]
    assert numbers(write_bag(tmp_path / "bag", rows), 0, -0.3) == [(i, i) for i in range(1, 31)]


def test_a_bag_gives_its_names_colours_and_lenses(tmp_path, scene):
    lens = scene.cameras[0].lens
    rows = [
        (LEFT, raw, QUARTERS, 0, 0),
        (RIGHT, compressed, QUARTERS, 0, 0),
        ("/left/camera_info", camera_info, lens, 0, 0),
    ]
    bag = write_bag(tmp_path / "bag", rows)
    recordings = Recordings([f"{bag}:{LEFT}", f"{bag}:{RIGHT}"])
    assert (recordings.names, recordings.lenses) == (["left", "right"], [lens, None])
    assert all(np.median(np.abs(image - QUARTERS.astype(int))) <= 1 for image in recordings.first())


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_wrong_topic_is_named(tmp_path, storage):
    bag = write_bag(
        tmp_path / "bag", [(LEFT, raw, frame, i, i) for i, frame in enumerate(FRAMES[:3])], storage
    )
    for name in (f"{bag}:/lft/image_raw", str(bag), str(bag / "metadata.yaml")):
        with pytest.raises(InputError, match=f"It has {LEFT}"):
            Recordings([name])


def test_a_bag_alone_stands_for_its_cameras_in_their_rawest_form(tmp_path):
    extras = "/left/image_color", "/left/rect/image_rect", "/panorama", "/lidar/depth/image_raw"
    rows = [(topic, raw, QUARTERS, 0, 0) for topic in ("/left/image_raw", *extras)]
    rows += [(f"/{side}/image_raw/compressed", compressed, QUARTERS, 0, 0) for side in ("left", "right")]
    bag = write_bag(tmp_path / "run 1", rows)
    assert cameras_in(str(bag)) == [f"{bag}:/left/image_raw", f"{bag}:/right/image_raw/compressed"]
    assert str(Recordings([f"{bag}:/right/image_raw"]).files[0]) == f"{bag}:/right/image_raw/compressed"
