import ctypes
import mmap

import cv2
import numpy as np
import pytest

from support.known import BARREL, FISHEYE, LENSES, PINHOLE, WIDE, all_pixels, photograph, true_picture
from wa_rectify import Correction, InputError, Rectifier, corrected_lens
from wa_rectify.io.frames.yuv import BT709, Yuv, as_bgr
from wa_rectify.remap.cpu import remap
from wa_rectify.remap.table import BLENDED, Layer, RemapTable, node_points
from wa_rectify.runtime.threads import executor


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def layer(size, frame_size, mapping=lambda points: points, weight=1.0):
    source = mapping(node_points(*size))
    ones = np.ones(source.shape[:2])
    return Layer(frame_size, source, weight * ones, ones)


@pytest.mark.parametrize("size", [(2, 2), (16, 16), (17, 33), (641, 479)])
def test_the_identity_copies_a_frame(size):
    frame = noise(*size)
    drawn = remap(RemapTable.build(size, [layer(size, size)]), [frame], [(1, 1, 1)])
    np.testing.assert_array_equal(drawn[:-1, :-1], frame[:-1, :-1])
    np.testing.assert_allclose(drawn, frame.astype(int), atol=2)


@pytest.mark.parametrize("lens", LENSES)
def test_rectifying_agrees_with_opencv_remap(lens):
    rectifier = Rectifier(lens)
    frame = cv2.GaussianBlur(noise(*lens.size), (0, 0), 1)
    source = lens.project(rectifier.corrected.rays(all_pixels(*lens.size))).astype(np.float32)
    expected = cv2.remap(
        frame, source.reshape(lens.height, -1, 2), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(rectifier(frame), expected.astype(int), atol=2)


@pytest.mark.parametrize("lens", LENSES)
def test_a_corrected_image_is_a_pinhole_view_with_no_black_edge(lens):
    rectifier = Rectifier(lens)
    assert (rectifier.corrected.model, any(rectifier.corrected.distortion)) == ("plumb_bob", False)
    np.testing.assert_allclose(rectifier(photograph(lens)), true_picture(rectifier.corrected), atol=2.5)


@pytest.mark.parametrize(
    ("lens", "model"), [(BARREL, "plumb_bob"), (WIDE, "equidistant"), (FISHEYE, "equidistant")]
)
def test_keeping_all_loses_no_pixel(lens, model):
    corrected = corrected_lens(lens, Correction(keep="all"))
    assert corrected.model == model
    assert np.isfinite(corrected.pixels(lens.rays(all_pixels(*lens.size)[::7]))).all()


def test_an_undistorted_camera_is_left_alone():
    assert corrected_lens(PINHOLE) == PINHOLE


def test_gains_and_weights_mix_the_frames():
    size = (40, 20)
    frames = [np.full((20, 40, 3), colour, np.uint8) for colour in [(100, 50, 200), (20, 40, 60)]]
    table = RemapTable.build(size, [layer(size, size, weight=0.75), layer(size, size, weight=0.25)])
    expected = 0.75 * np.array([150, 25, 255]) + 0.25 * np.array([20, 80, 60])
    drawn = remap(table, frames, [(1.5, 0.5, 2), (1, 2, 1)])
    np.testing.assert_allclose(drawn, np.broadcast_to(expected, drawn.shape), atol=0.51)


def test_what_no_frame_covers_is_black():
    table = RemapTable.build((64, 48), [layer((64, 48), (21, 13), lambda points: points - [19, 22])])
    expected = np.zeros((48, 64, 3), np.uint8)
    expected[22:35, 19:40] = 200
    np.testing.assert_array_equal(remap(table, [np.full((13, 21, 3), 200, np.uint8)], [(1, 1, 1)]), expected)


def test_any_memory_layout_gives_the_same_picture():
    rectifier, frame = Rectifier(WIDE), noise(640, 480)
    padded = np.pad(frame, ((0, 0), (3, 4), (0, 0)))[:, 3:-4]
    read_only = np.frombuffer(b"x" + frame.tobytes(), np.uint8, offset=1).reshape(frame.shape)
    for same in (
        padded,
        read_only,
        frame[::-1].copy()[::-1],
        frame[..., ::-1].copy()[..., ::-1],
        np.asfortranarray(frame),
    ):
        np.testing.assert_array_equal(rectifier(same), rectifier(frame))


def guarded(width, height, at_end):
    """An image next to a guard page, which faults when it is accessed."""
    size, pages = 3 * width * height, -(-3 * width * height // mmap.PAGESIZE) + 2
    memory = np.frombuffer(mmap.mmap(-1, pages * mmap.PAGESIZE), np.uint8)
    for page in (0, pages - 1):
        guard = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = (pages - 1) * mmap.PAGESIZE - size if at_end else mmap.PAGESIZE
    return memory[start : start + size].reshape(height, width, 3)


@pytest.mark.parametrize("seed", range(20))
def test_no_table_reads_or_writes_outside_its_pictures(seed):
    rng = np.random.default_rng(seed)
    size, frame_size = (tuple(rng.integers(2, 70, 2).tolist()) for _ in range(2))
    frame, out = guarded(*frame_size, seed % 2), guarded(*size, seed % 2)
    frame[:] = 77
    table = RemapTable.build(size, [layer(size, frame_size)])
    table.nodes[..., :2] = rng.choice(
        [np.nan, np.inf, -np.inf, 1e30, -5, 0, 30.5, 69], table.nodes[..., :2].shape
    )
    table.cells[:] = rng.choice([0, BLENDED | 1], table.cells.shape)
    assert set(np.unique(remap(table, [frame], [(1, 1, 1)], out))) <= {0, 77}


def test_threads_can_draw_at_once():
    rectifier, frames = Rectifier(WIDE), [noise(640, 480, seed) for seed in range(4)] * 5
    with executor("test", 4) as pool:
        np.testing.assert_array_equal(list(pool.map(rectifier, frames)), list(map(rectifier, frames)))


def test_unusable_frames_and_outputs_are_refused():
    rectifier, frame = Rectifier(WIDE), noise(640, 480)
    for arguments, cause in [
        ((frame[:100],), "640×100"),
        ((None,), "cv2.imread"),
        ((frame.astype(float),), "uint8"),
        ((Yuv(frame[..., 0], (frame[..., 1], frame[..., 2])),), "4:2:0"),
        ((frame, frame), "shares memory"),
        ((frame, noise(64, 48)), "shape"),
        ((frame, layouts(np.empty((480, 640, 2), np.uint8))["yuyv"]), "NV12"),
    ]:
        with pytest.raises(InputError, match=cause):
            rectifier(*arguments)


def test_gains_vary_smoothly_between_the_corners_of_cells():
    corners = np.random.default_rng(0).uniform(0.5, 1.5, (1, 4, 5, 3)).astype(np.float32)
    drawn = remap(
        RemapTable.build((64, 48), [layer((64, 48), (64, 48))]),
        [np.full((48, 64, 3), 150, np.uint8)],
        corners,
    )
    expected = 150 * cv2.remap(
        corners[0], np.float32(all_pixels(64, 48).reshape(48, 64, 2) / 16), None, cv2.INTER_LINEAR
    )
    np.testing.assert_allclose(drawn, expected, atol=1)


def layouts(memory):
    """Frames of each kind that lie in one block of (height, width, 2) bytes, from its first to its last."""
    height, width = memory.shape[:2]
    flat = memory.reshape(-1)
    luma, rest = flat[: width * height].reshape(height, width), flat[-width * height // 2 :]
    return {
        "i420": Yuv(luma, tuple(rest.reshape(2, height // 2, -1)), BT709),
        "nv12": Yuv(luma, tuple(rest.reshape(height // 2, -1, 2).transpose(2, 0, 1)), is_full_range=True),
        "yuyv": Yuv(memory[..., 0], (memory[:, ::2, 1], memory[:, 1::2, 1])),
        "uyvy": Yuv(memory[..., 1], (memory[:, ::2, 0], memory[:, 1::2, 0])),
        "mono": Yuv(flat[-width * height :].reshape(height, width), is_full_range=True),
    }


@pytest.mark.parametrize("kind", ["i420", "nv12", "yuyv", "uyvy", "mono"])
def test_yuv_gives_the_picture_that_its_conversion_would(kind):
    frame = layouts(np.empty((480, 640, 2), np.uint8))[kind]
    for seed, plane in enumerate(frame.planes):
        plane[:] = cv2.GaussianBlur(noise(*plane.shape[::-1], seed)[..., 0], (0, 0), 4 if seed else 0.8)
    rectifier = Rectifier(WIDE)
    errors = cv2.absdiff(rectifier(frame), rectifier(as_bgr(frame)))
    assert errors.mean() < 1 and errors.max() < 10


@pytest.mark.parametrize("size", [(2, 2), (33, 17), (640, 480)])
def test_the_encoders_format_holds_the_same_picture(size):
    frame = np.ascontiguousarray(photograph(WIDE))
    table = RemapTable.build(size, [layer(size, (640, 480))])
    drawn = as_bgr(remap(table, [frame], [(1, 1, 1)], Yuv.for_encoder(*size)))
    np.testing.assert_allclose(drawn[: size[1], : size[0]], frame[: size[1], : size[0]].astype(int), atol=7)


@pytest.mark.parametrize("kind", ["i420", "nv12", "yuyv", "mono"])
def test_staying_in_yuv_gives_the_picture_of_the_way_through_bgr(kind):
    rng, size = np.random.default_rng(0), (301, 203)
    frame = layouts(np.empty((240, 320, 2), np.uint8))[kind]
    for seed, plane in enumerate(frame.planes):
        plane[:] = cv2.GaussianBlur(noise(*plane.shape[::-1], seed)[..., 0], (0, 0), 4 if seed else 0.8)
    left = layer(size, (320, 240), lambda points: points * 0.9 + points[..., ::-1] * [0.1, 0.05], 0.7)
    right = layer(size, (320, 240), lambda points: points - [100, 0], 0.3)
    table = RemapTable.build(size, [left, right])
    gains = rng.uniform(0.9, 1.1, (2, *np.add(table.cells.shape, 1), 3)) * [0.8, 1, 1.2]
    drawn, expected = (
        remap(table, [given] * 2, gains, Yuv.for_encoder(*size)) for given in (frame, as_bgr(frame))
    )
    for errors in map(cv2.absdiff, drawn.planes, expected.planes):
        # The few larger ones are where one colour clips.
        assert errors.mean() < 0.5 and np.percentile(errors, 99.9) <= 3


def test_in_yuv_white_stays_white_and_what_no_frame_covers_is_black():
    frame = Yuv(np.full((32, 32), 235, np.uint8), (np.full((16, 16), 128, np.uint8),) * 2)
    frame.luma[:, 15::2] = 116
    table = RemapTable.build((48, 32), [layer((48, 32), (32, 32))])
    drawn = remap(table, [frame], [(0.5, 0.5, 0.5)], Yuv.for_encoder(48, 32))
    assert drawn.luma[5].tolist() == [235] * 15 + [66, 235] * 8 + [66] + [16] * 16
    tinted = remap(table, [frame], [(0.5, 0.7, 0.9)], Yuv.for_encoder(48, 32))
    assert {*np.unique(np.delete(tinted.chroma, np.s_[7:16], axis=2))} == {128}
    missing = remap(table, [None], [(1, 1, 1)], Yuv.for_encoder(48, 32))
    assert [np.unique(plane).tolist() for plane in missing.planes] == [[16], [128], [128]]


@pytest.mark.parametrize("seed", range(10))
def test_no_table_reads_or_writes_outside_yuv_planes(seed):
    rng = np.random.default_rng(seed)
    size, (width, height) = (2 * rng.integers(1, 35, 2)).tolist(), (6 * rng.integers(1, 12, 2)).tolist()
    table = RemapTable.build(size, [layer(size, (width, height))])
    table.nodes[..., :2] = rng.choice([np.nan, np.inf, -5, 0, 30.5, 69], table.nodes[..., :2].shape)
    table.cells[:] = 0
    packed = guarded(size[0], size[1] // 2, seed % 2).reshape(-1, size[0])
    out = Yuv(packed[: size[1]], tuple(packed[size[1] :].reshape(2, size[1] // 2, -1)), packed=packed)
    memory = guarded(2 * width // 3, height, seed % 2).reshape(height, width, 2)
    memory[:] = 128
    for frame in layouts(memory).values():
        assert np.abs(remap(table, [frame], [(1, 1, 1)], out).packed - 127.0).max() <= 2
