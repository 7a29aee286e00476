import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from support.known import BARREL, FISHEYE, LENSES, RATIONAL, WIDE
from wa_rectify import InputError, Lens, load_lens, save_lens
from wa_rectify.arrays import grid_points, rescale, unit
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.parametric_lens import EQUIDISTANT, EQUISOLID, PINHOLE, STEREOGRAPHIC, ParametricLens


def sample_points(lens):
    return grid_points(np.linspace(0, lens.width - 1, 21), np.linspace(0, lens.height - 1, 17))


@pytest.mark.parametrize("lens", [BARREL, RATIONAL, WIDE])
def test_projection_agrees_with_opencv(lens):
    rays = unit(np.random.default_rng(0).uniform([-0.5, -0.35, 1], [0.5, 0.35, 1], (200, 3)))
    project = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    expected = project(rays[None], np.zeros(3), np.zeros(3), lens.camera_matrix, np.array(lens.distortion))[0]
    np.testing.assert_allclose(lens.pixels(rays), expected.reshape(-1, 2), atol=1e-8)


@pytest.mark.parametrize("lens", LENSES)
def test_pixels_come_back_from_their_rays(lens):
    rays = lens.rays(sample_points(lens))
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1)
    np.testing.assert_allclose(lens.pixels(rays), sample_points(lens), atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_any_lens_answers_rightly_or_not_at_all(seed):
    rng = np.random.default_rng(seed)
    model, sigmas = [
        ("plumb_bob", [0.3, 0.1, 0.003, 0.003, 0.03]),
        ("rational_polynomial", [0.5, 0.2, 0.003, 0.003, 0.03, 0.5, 0.2, 0.03]),
        ("equidistant", [0.1, 0.03, 0.01, 0.003]),
    ][seed % 3]
    lens = Lens(640, 480, model, *rng.uniform(250, 500, 2), 320, 240, tuple(rng.normal(0, sigmas)))
    rays = lens.rays(sample_points(lens))
    known = np.isfinite(rays[:, 0])
    assert known.sum() > 40
    np.testing.assert_allclose(lens.project(rays[known]), sample_points(lens)[known], atol=0.01)


def test_a_fisheye_sees_behind_itself():
    lens = Lens(1001, 1001, "equidistant", 250, 250, 500, 500)
    angle = np.radians(110)
    ray, point = [[np.sin(angle), 0, np.cos(angle)]], [[500 + 250 * angle, 500]]
    np.testing.assert_allclose(lens.pixels(ray), point)
    np.testing.assert_allclose(lens.rays(point), ray, atol=1e-9)
    assert lens.fov_deg[0] == pytest.approx(np.degrees(1001 / 250))


def test_unseen_rays_have_no_pixel():
    folding = Lens(640, 480, "plumb_bob", 400, 400, 320, 240, (-0.3,))
    # The polynomial would bring the first of these back to the middle of the frame.
    assert np.isnan(
        folding.pixels(unit(np.array([[1.8, 0, 1], [0, 0, -1], [0.1, 0, -1], [np.nan] * 3])))
    ).all()
    assert np.isnan(folding.rays([[639, 479], [np.nan, 0]])).all()


def test_a_resized_lens_sees_the_same_rays():
    points = sample_points(BARREL)
    np.testing.assert_allclose(
        BARREL.resized(1600, 1200).rays(rescale(points, 2.5)), BARREL.rays(points), atol=1e-9
    )
    with pytest.raises(InputError, match="another shape"):
        BARREL.for_frame(1280, 720)


@pytest.mark.parametrize(
    ("fov_deg", "cubic"),
    [(60, PINHOLE), (120, PINHOLE), (100, 0.2), (130, STEREOGRAPHIC), (180, EQUIDISTANT), (150, EQUISOLID)],
)
def test_a_solved_lens_survives_conversion_to_a_ros_model(fov_deg, cubic):
    parametric = ParametricLens.centred(1024, 768, fov_deg, cubic)
    lens = parametric.to_lens()
    assert lens.fov_deg[0] == pytest.approx(fov_deg, abs=0.01)
    np.testing.assert_allclose(
        lens.project(parametric.rays(sample_points(parametric))), sample_points(parametric), atol=0.05
    )


@pytest.mark.parametrize(
    ("cubic", "radius_at", "max_deg"),
    [
        (PINHOLE, np.tan, 88),
        (STEREOGRAPHIC, lambda angle: 2 * np.tan(angle / 2), 170),
        (EQUIDISTANT, lambda angle: angle, 180),
        (EQUISOLID, lambda angle: 2 * np.sin(angle / 2), 170),
    ],
)
def test_the_ideal_projections_give_their_exact_rays(cubic, radius_at, max_deg):
    angle, turn = np.random.default_rng(0).uniform(0, [np.radians(max_deg), 2 * np.pi], (500, 2)).T
    direction = np.column_stack([np.cos(turn), np.sin(turn)])
    lens = ParametricLens(640, 480, 200, cubic, 330, 250, pixel_aspect=1.5)
    rays = lens.rays(direction * radius_at(angle)[:, None] * [200, 300] + [330, 250])
    expected = np.column_stack([direction * np.sin(angle)[:, None], np.cos(angle)])
    np.testing.assert_allclose(rays, expected, atol=1e-10)
    assert np.isnan(lens.rays(np.array([[np.nan, 0]]))).all()


def test_offsets_are_a_cubic_b_spline_whose_edges_repeat():
    rng = np.random.default_rng(0)
    offsets = Offsets.of(rng.normal(0, 5, (2, 6, 8)), (1000, 1000))
    points = rng.uniform(-600, 1600, (500, 2))
    places = np.clip((points + 0.5) / 1000 * [7, 5], -2, [9, 7]).T[::-1] + 4
    padded = (np.pad(grid, 4, "edge") for grid in (offsets.x, offsets.y))
    shifts = np.column_stack([map_coordinates(grid, places, prefilter=False) for grid in padded])
    np.testing.assert_allclose(offsets.apply(points, (1000, 1000)), points + shifts, atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((640, 480, "plumb_bob", 0, 0, 0, 0), "uncalibrated"),
        ((640, 480, "omni", 300, 300, 320, 240), "Unknown lens model"),
        ((640, 480, "equidistant", 300, 300, 320, 240, (0.1,) * 5), "4 coefficients"),
        ((64000, 480, "plumb_bob", 300, 300, 320, 240), "16384"),
    ],
)
def test_impossible_lenses_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Lens(*arguments)


@pytest.mark.parametrize("lens", [BARREL, RATIONAL, FISHEYE])
def test_camera_info_files_keep_the_lens(lens, tmp_path):
    save_lens(lens, tmp_path / "camera.yaml")
    assert load_lens(tmp_path / "camera.yaml") == lens
