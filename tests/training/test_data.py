import cv2
import numpy as np
import pytest
import torch

from wa_rectify.arrays import unit
from wa_rectify.camera.parametric_lens import EQUIDISTANT, PINHOLE
from wa_rectify.errors import InputError
from wa_train.data.lens_views import LensView, pinhole_view, pose, random_pose
from wa_train.data.lenses import ANGLES, SimulatedLens, ideal_curve, random_lens, unified_curve
from wa_train.data.panoramas import aligned_to_walls, look_up
from wa_train.data.paper_warps import KINDS, radial_warp, random_warp
from wa_train.data.replay import ReplayBuffer
from wa_train.data.samples import Batches, Sample, mirrored, photo_sample, square
from wa_train.data.scenes import Scenes
from wa_train.data.surfaces import Surface, draw_surfaces
from wa_train.frame import NODES, PX, nodes
from wa_train.objective import apply_warp
from wa_train.protocol import compare, corrected, paper_scores
from wa_train.settings import Mixture


def test_a_pinhole_needs_no_warp():
    lens = SimulatedLens.with_fov(16 / 9, 100, ideal_curve(PINHOLE))
    np.testing.assert_allclose(lens.warp(), nodes(), atol=1e-5)
    assert (lens.fov_deg, lens.shrink) == pytest.approx((100, 0), abs=1e-5)


def test_an_equidistant_lens_has_the_warp_of_its_formula():
    lens = SimulatedLens.with_fov(4 / 3, 180, ideal_curve(EQUIDISTANT))
    right_edge = lens.warp().reshape(NODES, NODES, 2)[NODES // 2, -1]
    np.testing.assert_allclose(right_edge, [np.arctan(np.pi / 2) / (np.pi / 2), 0], atol=1e-6)
    corner = np.pi / 2 * 1000 / 800
    assert lens.shrink == pytest.approx(1 - np.arctan(corner) / corner)


def test_the_field_of_view_follows_the_image_circle_and_the_frames_longer_side():
    assert SimulatedLens(2, ANGLES / 2, circle_radius=0.8).fov_deg == pytest.approx(np.degrees(3.2))
    half_the_columns = SimulatedLens(4 / 3, ANGLES, pixel_aspect=2)
    assert (half_the_columns.frame_aspect, half_the_columns.fov_deg) == pytest.approx((2 / 3, np.degrees(2)))


def test_the_unified_model_holds_the_stereographic_lens():
    np.testing.assert_allclose(unified_curve(1 / 12, 1)[:1200], 2 * np.tan(ANGLES[:1200] / 2))


def test_the_true_warp_turns_a_fisheye_view_into_the_pinhole_view(scenes):
    fisheye, pinhole = (
        LensView(SimulatedLens(16 / 9, 1.3 * ideal_curve(cubic), (0.07, -0.04)), pose(170, -20, 5))
        for cubic in (EQUIDISTANT, PINHOLE)
    )
    seen, wanted = fisheye.render(scenes.panoramas[0]), pinhole.render(scenes.panoramas[0])
    assert cv2.PSNR(seen, wanted) < 20
    assert cv2.PSNR(corrected(seen, fisheye.lens.warp()), wanted) > 40


def test_a_level_pinhole_sees_upright_verticals_and_the_sky_on_top():
    field = pinhole_view(90, np.eye(3)).perspective_field()
    np.testing.assert_allclose(field[..., 1:] - [0, -1], 0, atol=2e-3)
    assert field[0, 0, 0] == pytest.approx(13 / np.sqrt(2 * 13**2 + 14**2), abs=1e-5)


def test_down_points_at_the_ground_in_any_pose():
    panorama = np.zeros((512, 1024, 3), np.uint8)
    panorama[-20:] = 255
    rng, lens = np.random.default_rng(0), SimulatedLens.with_fov(1, 300, ideal_curve(EQUIDISTANT))
    stretched = Scenes([], [], stretch=0.17).random_stretch
    views = [LensView(lens, stretched(rng) @ random_pose(rng.uniform(0, 360), rng)) for _ in range(12)]
    for view in (view for view in views if view.down[2] > -0.5):
        spot = np.argwhere(view.render(panorama)[..., 0] > 128)[:, ::-1]
        assert unit(lens.rays((spot + 0.5) * PX - 1).mean(axis=0)) @ view.down > np.cos(np.radians(1.5))


def test_a_ray_reads_the_panorama_at_its_azimuth_and_dip():
    x, y, z = rays = np.random.default_rng(0).normal(size=(3, 40, 50))
    columns, rows = np.meshgrid(np.arange(1024, dtype=np.float32), np.arange(512, dtype=np.float32))
    wanted = np.dstack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))]) * 512 / np.pi + [511.5, 255.5]
    inside = np.abs(wanted[..., 0] - 511.5) < 511
    np.testing.assert_allclose(look_up(np.dstack([columns, rows]), rays)[inside], wanted[inside], atol=0.03)


@pytest.mark.parametrize("yaw_deg", [0, 17, 55, 200])
def test_a_tiled_floor_is_turned_onto_the_axes(yaw_deg):
    def floor(yaw_deg):
        azimuth = np.radians((np.arange(1024) + 0.5) * 360 / 1024 - 180 - yaw_deg)
        reach = 1 / np.tan(np.linspace(-np.pi / 2, np.pi / 2, 512).clip(0.2))[:, None]
        tiles = np.cos(4 * reach * np.sin(azimuth)) * np.cos(4 * reach * np.cos(azimuth)) > 0
        return np.dstack([np.uint8(200) * tiles] * 3)

    turned = aligned_to_walls(floor(yaw_deg))
    errors = {left_deg: cv2.absdiff(turned, floor(left_deg)).mean() for left_deg in range(-44, 45)}
    assert abs(min(errors, key=errors.get)) <= 1


def test_a_photographs_down_points_at_its_lower_half():
    photo, rng = np.repeat(np.linspace(40, 200, 300), 1200).reshape(300, 400, 3), np.random.default_rng(0)
    for _ in range(10):
        sample = photo_sample(Scenes([], [photo.astype(np.uint8)]), rng)
        (x, y), (left, top) = (128 + 50 * sign * sample.down[:2] for sign in (1, -1))
        patches = (
            sample.inputs[0][:, int(v) - 20 : int(v) + 20, int(u) - 20 : int(u) + 20]
            for u, v in [(x, y), (left, top)]
        )
        assert next(patches).median() > next(patches).median()


def test_the_nearest_surface_is_drawn_where_a_pinhole_would_see_it():
    def board(corner, side_m, grey):
        return Surface(corner, [side_m, 0, 0], [0, side_m, 0], np.full((128, 128, 3), grey, np.uint8))

    image, wanted = np.zeros((2, 512, 512, 3), np.uint8)
    boards = [board([0, 0, 2], 1, 200), board([-2, -2, 4], 3, 100), board([-9, -9, -1], 18, 50)]
    draw_surfaces(image, pinhole_view(90, np.eye(3)).ray_planes(), boards)
    wanted[128:320, 128:320], wanted[256:384, 256:384] = 100, 200
    assert cv2.absdiff(image, wanted).max() <= 1


def test_lenses_run_from_pinholes_to_circular_fisheyes_in_both_orientations():
    rng = np.random.default_rng(0)
    lenses = [random_lens(rng) for _ in range(500)]
    assert all(
        ((np.diff(lens.radii) > 0).all() and 35 <= lens.fov_deg <= 235) or lens.pixel_aspect != 1
        for lens in lenses
    )
    assert min(abs(lens.shrink) for lens in lenses) == pytest.approx(0, abs=1e-4)
    assert max(lens.fov_deg for lens in lenses if lens.circle_radius < 1) > 200
    assert min(lens.aspect for lens in lenses) < 0.7 and max(lens.aspect for lens in lenses) > 2


def test_the_radial_warp_is_the_papers_polynomial_in_pixels():
    warp = radial_warp(np.array([1e-5, 1e-9, 0, 0]), np.zeros(2))
    np.testing.assert_allclose(warp.to_photo(np.array([[100 * PX, 0]])) / PX, [[120, 0]], atol=1e-6)
    assert radial_warp(np.array([1e-6, -1e-8, 0, 0]), np.zeros(2)) is None


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_warp_restores_a_photograph_with_or_without_its_border(kind, scenes):
    photo, bordered = square(scenes.photos[0]), random_warp(kind, np.random.default_rng(1))
    cropped = bordered.without_border()
    assert not bordered.mask().all() and cropped.mask().all()
    np.testing.assert_allclose(bordered.to_photo(bordered.warp()), nodes(), atol=0.02 * PX)
    np.testing.assert_array_equal(bordered.target(photo), photo)
    middle = np.s_[24:-24, 24:-24]
    for warp in (bordered, cropped):
        assert (
            cv2.PSNR(corrected(warp.distort(photo)[0], warp.warp())[middle], warp.target(photo)[middle]) > 33
        )


def test_mirroring_a_sample_mirrors_its_corrected_picture(batch):
    sample = type(batch)(*(field[0] for field in batch))
    plain, flipped = (apply_warp(s.inputs[0][None], s.warp[None]) for s in (sample, mirrored(sample)))
    torch.testing.assert_close(flipped, plain.flip(3), atol=1e-3, rtol=0)


def test_a_batch_depends_on_its_seed_and_number_alone(scenes):
    def image(seed, index):
        return Batches(scenes, 1, Mixture(), seed)[index].image

    assert image((0, 0), 3).equal(image((0, 0), 3))
    assert not image((0, 0), 3).equal(image((0, 1), 3))
    assert not image((0, 0), 3).equal(image((0, 0), 4))


def test_held_out_scenes_are_not_trained_on():
    kept, held_out = Scenes(list(range(10)), []).split(0.25)
    assert (kept.panoramas, held_out.panoramas) == ([0, 2, 3, 4, 6, 7, 8], [1, 5, 9])
    assert kept.stretch > held_out.stretch == 0


def test_an_empty_folder_or_a_broken_picture_is_named(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        Scenes.load(tmp_path)
    (tmp_path / "broken.jpg").write_text("not a picture")
    with pytest.raises(InputError, match=r"broken\.jpg"):
        Scenes.load(tmp_path)


def test_the_protocol_scores_what_the_network_answers(scenes):
    grey = np.full((32, 32, 3), 100, np.uint8)
    assert compare(grey, grey + 10)[0] == pytest.approx(20 * np.log10(25.5))
    scores = paper_scores(lambda batch: (batch.warp, None, None), scenes.photos, "fisheye", border=True)
    assert scores["network"].psnr_db == pytest.approx(scores["true warp"].psnr_db, abs=0.01)
    assert scores["no correction"].psnr_db < scores["mean warp"].psnr_db < scores["network"].psnr_db


def test_the_replay_buffer_gives_only_its_newest_pictures_each_with_its_own_answers(scenes):
    torch.manual_seed(0)
    batches, buffer = Batches(scenes, 2, Mixture(), (5,)), ReplayBuffer(batch=4, batches_held=1)
    drawn, seen = [], set()
    for index in range(5):
        drawn += [Sample(*fields) for fields in zip(*batches[index], strict=True)]
        for given in zip(*buffer.exchange(batches[index]), strict=True):
            (found,) = [
                (age, flipped)
                for age, sample in enumerate(reversed(drawn[-4:]))
                for flipped, form in enumerate([sample, mirrored(sample)])
                if all(map(torch.equal, given, form))
            ]
            seen.add(found)
    assert {age for age, _ in seen} == {0, 1, 2, 3} and {flipped for _, flipped in seen} == {0, 1}
