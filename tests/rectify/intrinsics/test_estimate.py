"""One camera's lens, with the shipped network."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support.free_form import Windscreen, prediction_for
from support.known import PINHOLE, WIDE, all_pixels, street, through
from wa_rectify import CalibrationError, InputError, Rectifier, Refusal, estimate_lens, load_lens, save_lens
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics.predicted_lens import PredictedLens
from wa_rectify.network.inference import SHIPPED_MODEL, Network
from wa_stitch import Rig, Stitcher, calibrate
from wa_stitch.demo.score import score


def bend_px(found, true):
    """How far from straight the found lens leaves a line that runs along the top of the frame."""
    ends = true.rays(np.array([[0.05, 0.25], [0.95, 0.25]]) * true.size)
    start, middle, end = found.rays(true.pixels([ends[0], ends.mean(axis=0), ends[1]]))
    normal = np.cross(start, end)
    return abs(middle @ normal) / np.linalg.norm(normal) * found.fx


@pytest.mark.parametrize("model", ["shipped", "none"])
@pytest.mark.parametrize("fov_deg", [95, 115, 150])
def test_one_image_gives_the_lens_within_its_uncertainty(fov_deg, model):
    demo, frames = street(fov_deg=fov_deg)
    true, found = demo.cameras[0].lens, estimate_lens(frames[0], model=model)
    assert bend_px(found, true) < 2
    assert abs(found.fov_deg[0] - true.fov_deg[0]) < min(3 * found.uncertainty.fov_deg, 5)


def test_edges_in_all_directions_claim_no_focal_length():
    """Some always meet in three orthogonal vanishing points, by chance."""
    sigmas = []
    for seed in range(6):
        rng, picture = np.random.default_rng(seed), np.full((480, 640, 3), 120, np.uint8)
        for middle in WIDE.rays(rng.uniform(0, WIDE.size, (90, 2))):
            stick = WIDE.project(middle + np.linspace(-1, 1, 20)[:, None] * rng.normal(0, 0.15, 3))
            cv2.polylines(
                picture, [np.rint(16 * stick).astype(np.int32)], False, (20,) * 3, 3, cv2.LINE_AA, 4
            )
        found = estimate_lens(picture, model="none")
        sigmas.append(abs(found.fov_deg[0] - WIDE.fov_deg[0]) / found.uncertainty.fov_deg)
    assert max(sigmas) < 2.5


def test_the_network_alone_tells_narrow_from_wide():
    network = Network("shipped")
    found = [network.predict(street(fov_deg=fov)[1][:1]).fov_deg for fov in (70, 115, 170)]
    assert found == sorted(found) and found == pytest.approx([70, 115, 170], abs=25)


def test_a_picture_with_no_distortion_comes_out_unchanged():
    demo, frames = street()
    picture = through(frames[0], demo.cameras[0].lens, PINHOLE)
    assert cv2.absdiff(Rectifier(estimate_lens(picture))(picture), picture).mean() < 1


def test_a_blank_picture_is_refused():
    with pytest.raises(CalibrationError) as caught:
        estimate_lens(np.full((480, 640, 3), 120, np.uint8))
    assert caught.value.code is Refusal.BLANK_VIEW


@pytest.mark.parametrize(("kept_bytes", "state"), [(None, "missing"), (0, "damaged"), (10**6, "damaged")])
def test_a_bad_model_is_named(tmp_path, kept_bytes, state):
    path = tmp_path / "own.onnx"
    if kept_bytes is not None:
        path.write_bytes(SHIPPED_MODEL.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f"own.onnx is {state}"):
        estimate_lens(street()[1][0], model=str(path))


@pytest.mark.parametrize(("fov_deg", "cubic"), [(80, 0.25), (120, 0.05), (170, -0.02)])
def test_a_true_warp_gives_back_its_lens(fov_deg, cubic):
    true = ParametricLens.centred(800, 600, fov_deg, cubic)
    predicted = PredictedLens.of(prediction_for(true), (800, 600))
    assert (predicted.lens.focal, predicted.lens.cubic) == pytest.approx(
        (true.focal, cubic), rel=1e-2, abs=1e-3
    )
    points = all_pixels(80, 60) * 10
    assert np.abs(predicted.offsets().apply(points, (800, 600)) - points).max() < 0.2


def test_the_free_form_keeps_a_dent_that_no_lens_has():
    predicted = PredictedLens.of(
        prediction_for(ParametricLens.centred(800, 600, 110, 0.05), bump=6), (800, 600)
    )
    middle = np.array([[399.5, 299.5]])
    np.testing.assert_allclose(predicted.offsets().apply(middle, (800, 600)) - middle, [[6, 0]], atol=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_curved_edges_give_a_possible_lens_or_a_refusal(seed):
    rng, picture = np.random.default_rng(seed), np.full((480, 640, 3), 120, np.uint8)
    centre, flattening = rng.integers(-300, 900, 2).tolist(), rng.choice([0.5, 1])
    for radius in range(40, 1200, rng.integers(18, 50)):
        cv2.ellipse(
            picture, centre, (radius, int(flattening * radius)), 20 * seed, 0, 360, (240,) * 3, 4, cv2.LINE_AA
        )
    try:
        lens = estimate_lens(picture)
    except CalibrationError as error:
        assert error.code is Refusal.NO_LINES
    else:
        assert (lens.cx, lens.cy) == pytest.approx((319.5, 239.5), abs=0.3 * 640)
        assert Rectifier(lens)(picture).all(axis=2).mean() > 0.99


def test_a_warp_that_would_bend_lines_is_left_out(tmp_path):
    picture, model = street()[1][0], Windscreen((800, 600), tmp_path).model
    assert estimate_lens(picture, correction="free_form", model=model) == estimate_lens(picture, model=model)


def test_a_free_form_lens_straightens_and_is_saved_whole(tmp_path):
    (demo, frames), glass = street(), Windscreen((800, 600), tmp_path)
    found = estimate_lens(glass.seen_through(frames[0]), correction="free_form", model=glass.model)
    assert bend_px(found, replace(demo.cameras[0].lens, offsets=glass.offsets)) < 2
    save_lens(found, tmp_path / "lens.yaml")
    points = all_pixels(8, 6) * 100
    assert found.offsets
    np.testing.assert_allclose(load_lens(tmp_path / "lens.yaml").rays(points), found.rays(points), atol=1e-9)


def test_a_free_form_rig_lines_up_and_is_saved_whole(tmp_path):
    (demo, frames), glass = street(), Windscreen((800, 600), tmp_path)
    frames = [glass.seen_through(frames[0]), frames[1]]
    rig = calibrate(frames, correction="free_form", model=glass.model)
    left, right = rig.cameras
    assert (left.lens.offsets, right.lens.offsets) == (glass.offsets, None)
    without_glass = replace(left, lens=replace(left.lens, offsets=None))
    assert score(replace(rig, cameras=(without_glass, right)), demo).seam_px < 0.7
    rig.save(tmp_path / "rig.yaml")
    assert cv2.absdiff(Stitcher(Rig.load(tmp_path / "rig.yaml"))(frames), Stitcher(rig)(frames)).max() <= 1


def test_nothing_imports_torch_at_run_time(tmp_path):
    cv2.imwrite(str(tmp_path / "left.png"), street()[1][0])
    code = "import sys, cv2, wa_rectify as w; w.estimate_lens(cv2.imread(sys.argv[1])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "left.png"], text=True).split()
    assert "onnxruntime" in modules and not {"torch", "wa_train"} & set(modules)
