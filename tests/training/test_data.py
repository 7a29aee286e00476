import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from wa_rectify.errors import InputError
from wa_rectify.lens_shape import EQUIDISTANT, PINHOLE, LensShape
from wa_train.data.lens_views import LensView, random_view
from wa_train.data.paper_warps import KINDS, radial_warp, random_warp
from wa_train.data.samples import Batches, mirrored, square
from wa_train.data.scenes import Scenes
from wa_train.frame import NODES, PX, nodes
from wa_train.objective import apply_warp
from wa_train.protocol import compare, corrected, paper_scores


def test_a_pinhole_needs_no_warp():
    view = LensView(LensShape.centred(1600, 900, 100, PINHOLE), np.eye(3))
    np.testing.assert_allclose(view.warp(), nodes(), atol=1e-9)
    assert (view.fov_deg, view.shrink) == pytest.approx((100, 0))


def test_an_equidistant_lens_has_the_warp_of_its_formula():
    view = LensView(LensShape.centred(1600, 1200, 180, EQUIDISTANT), np.eye(3))
    right_edge = view.warp().reshape(NODES, NODES, 2)[NODES // 2, -1]
    np.testing.assert_allclose(right_edge, [np.arctan(np.pi / 2) / (np.pi / 2), 0], atol=1e-6)
    corner = np.pi / 2 * 1000 / 800
    assert view.shrink == pytest.approx(1 - np.arctan(corner) / corner)


def test_the_true_warp_turns_a_fisheye_view_into_the_pinhole_view(scenes):
    pose = Rotation.from_euler("YXZ", [170, -20, 5], degrees=True).as_matrix()
    focal, centre = 600.0, (830.0, 430.0)
    fisheye, pinhole = (
        LensView(LensShape(1600, 900, focal, c, *centre), pose) for c in (EQUIDISTANT, PINHOLE)
    )
    seen, wanted = fisheye.render(scenes.panoramas[0]), pinhole.render(scenes.panoramas[0])
    assert cv2.PSNR(seen, wanted) < 20
    assert cv2.PSNR(corrected(seen, fisheye.warp()), wanted) > 40


def test_a_level_pinhole_sees_upright_verticals_and_the_sky_on_top():
    upright = LensView(LensShape.centred(1000, 1000, 90, PINHOLE), np.eye(3)).upright()
    np.testing.assert_allclose(upright[..., 1:] - [0, -1], 0, atol=2e-3)
    assert upright[0, 0, 0] == pytest.approx(13 / np.sqrt(2 * 13**2 + 14**2))


def test_views_run_from_pinhole_to_200_degrees_in_both_orientations():
    rng = np.random.default_rng(0)
    views = [random_view(rng) for _ in range(500)]
    assert min(view.shrink for view in views) == pytest.approx(0)
    assert 195 < max(view.fov_deg for view in views) <= 200
    assert min(view.aspect for view in views) < 0.7 and max(view.aspect for view in views) > 2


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
    plain, flipped = (apply_warp(s.image[None], s.warp[None]) for s in (sample, mirrored(sample)))
    torch.testing.assert_close(flipped, plain.flip(3), atol=1e-3, rtol=0)


def test_a_batch_depends_on_its_seed_and_number_alone(scenes):
    def image(seed, index):
        return Batches(scenes, 1, 0.5, seed)[index].image

    assert image((0, 0), 3).equal(image((0, 0), 3))
    assert not image((0, 0), 3).equal(image((0, 1), 3))
    assert not image((0, 0), 3).equal(image((0, 0), 4))


def test_held_out_scenes_are_not_trained_on():
    kept, held_out = Scenes(list(range(10)), []).split(0.25)
    assert (kept.panoramas, held_out.panoramas) == ([0, 2, 3, 4, 6, 7, 8], [1, 5, 9])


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
