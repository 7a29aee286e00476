"""What the console adds to the hints."""

import numpy as np
import pytest

from wa_rectify.camera.mask import Mask
from wa_rectify.io.files.image_file import write_image
from wa_stitch import Hints
from wa_stitch.rig.setup import Setup


def test_it_adds_to_the_given_hints_and_to_the_mask_in_use(tmp_path):
    given = Hints(cameras={"a": {"fov_deg": 100, "height_m": 1}}, ground_points=[{"a": (1, 2), "b": (3, 4)}])
    setup = Setup(tmp_path / "rig.yaml", ["a", "b"], lambda _: given)
    setup.set_places([{"height_m": 2}, {}])
    setup.change_ground_points(lambda points: [*points, {"a": (5, 6), "b": (7, 8)}])
    in_use = Mask(((0, 800, 1000, 800, 1000, 1000, 0, 1000),))
    setup.paint("a", (200, 100), np.array([[50.0, 20]]), 5, True, in_use)
    setup.paint("a", (200, 100), np.array([[150.0, 90]]), 5, False, in_use)
    hints = setup.hints()
    assert (hints.cameras["a"].fov_deg, hints.cameras["a"].height_m, len(hints.ground_points)) == (100, 2, 2)
    assert setup.hidden("a")[[20, 20, 90, 90], [50, 60, 50, 150]].tolist() == [True, False, True, False]
    assert setup.hidden("b") is None


@pytest.mark.parametrize("white", [1, 100, 255])
def test_a_stroke_keeps_a_given_mask_however_bright_its_white_is(tmp_path, white):
    image = np.full((100, 200), white, np.uint8)
    image[80:] = 0
    write_image(tmp_path / "bonnet.png", image)
    given = Hints(cameras={"a": {"mask": tmp_path / "bonnet.png"}})
    setup = Setup(tmp_path / "rig.yaml", ["a", "b"], lambda _: given)
    assert np.array_equal(setup.hidden("a"), image == 0)
    setup.paint("a", (200, 100), np.array([[50.0, 20]]), 5, True)
    assert setup.hidden("a")[[20, 20, 90], [50, 150, 50]].tolist() == [True, False, True]
