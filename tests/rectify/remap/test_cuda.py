"""Each test of the GPU kernel runs its source on the host, and again on a GPU where there is one."""

import ctypes
import sysconfig
from pathlib import Path

import cv2
import numpy as np
import pytest

from rectify.remap.test_kernel import guarded, layer, layouts, noise
from support.known import WIDE, frames_of, photograph, rig_of
from wa_rectify import InputError, Rectifier, WaError, Yuv
from wa_rectify.remap import device
from wa_rectify.remap.cpu import remap
from wa_rectify.remap.cuda_source import OPTIONS, SOURCE
from wa_rectify.remap.self_test import mismatch_fraction
from wa_rectify.remap.table import BLENDED, RemapTable
from wa_stitch import Stitcher


def assert_same(drawn, expected):
    drawn, expected = (frame.packed if isinstance(frame, Yuv) else frame for frame in (drawn, expected))
    assert cv2.absdiff(drawn, expected).max() <= 1


def distort(points):
    return points * 0.9 + 4 * np.sin(points[..., ::-1] / 37) - 3.3


@pytest.mark.parametrize("architecture", ["sm_62", "sm_87"])
def test_nvrtc_compiles_it_for_the_jetsons(architecture):
    folder = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvrtc/lib")
    if not folder.exists():
        pytest.skip("needs nvidia-cuda-nvrtc-cu12, which `make test` installs")
    nvrtc, program, size = ctypes.CDLL(str(folder / "libnvrtc.so.12")), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE.read_bytes(), b"kernel.cu", 0, None, None)
    options = [*OPTIONS, f"-arch={architecture}", "-std=c++11", "-ftz=true", "--ptxas-options=-v"]
    result = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    log = ctypes.create_string_buffer(1 << 16)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    assert result == 0 and size.value > 0, log.value.decode()
    assert b"0 bytes stack frame, 0 bytes spill stores" in log.value and b"kernel.cu" not in log.value


@pytest.mark.parametrize("seed", range(5))
def test_the_self_test_passes(cuda_remap, seed):
    assert mismatch_fraction(cuda_remap, seed) == 0


def test_the_self_test_notices_a_wrong_gain():
    assert (
        mismatch_fraction(lambda table, frames, gains, *out: remap(table, frames, 1.02 * gains, *out)) > 0.1
    )


@pytest.mark.parametrize("size", [(2, 2), (33, 17), (641, 479)])
@pytest.mark.parametrize("kind", ["bgr", "padded", "i420", "nv12", "yuyv", "uyvy", "mono", "missing"])
def test_each_format_gives_the_cpus_picture(cuda_remap, kind, size):
    pixels = cv2.GaussianBlur(noise(640, 480), (0, 0), 0.6)
    bgr = {"bgr": pixels, "padded": np.pad(pixels, ((0, 0), (3, 4), (0, 0)))[:, 3:-4], "missing": None}
    frames = [(layouts(pixels[..., :2].copy()) | bgr)[kind]]
    table, gains = RemapTable.build(size, [layer(size, (640, 480), distort)]), [(0.8, 1, 1.2)]
    assert_same(cuda_remap(table, frames, gains), remap(table, frames, gains))
    assert_same(*(draw(table, frames, gains, Yuv.for_encoder(*size)) for draw in (cuda_remap, remap)))


@pytest.mark.parametrize("kind", ["bgr", "i420"])
def test_nv12_holds_the_encoders_planes(cuda_remap, kind):
    pixels = cv2.GaussianBlur(noise(640, 480), (0, 0), 0.6)
    frames = [(layouts(pixels[..., :2].copy()) | {"bgr": pixels})[kind]]
    table = RemapTable.build((203, 71), [layer((203, 71), (640, 480), distort)])
    for draw in (remap, cuda_remap):
        expected = draw(table, frames, [(1, 1, 1)], Yuv.for_encoder(203, 71))
        drawn = draw(table, frames, [(1, 1, 1)], Yuv.of_nv12(guarded(68, 108, True).reshape(108, 204)))
        assert all(map(np.array_equal, drawn.planes, expected.planes))


def test_large_pictures_upload_in_chunks_and_sizes_may_change(cuda_remap):
    for seed, size in enumerate([(320, 240), (2001, 1501), (640, 480)]):
        table, frames = RemapTable.build(size, [layer(size, size)]), [noise(*size, seed)]
        assert_same(cuda_remap(table, frames, [(1, 1, 1)]), remap(table, frames, [(1, 1, 1)]))
        assert_same(
            *(draw(table, frames, [(1, 1, 1)], Yuv.for_encoder(*size)) for draw in (cuda_remap, remap))
        )


@pytest.mark.parametrize("seed", range(10))
def test_no_table_reads_outside_its_frame(cuda_remap, seed):
    rng = np.random.default_rng(seed)
    size, frame_size = (tuple(rng.integers(2, 70, 2).tolist()) for _ in range(2))
    table = RemapTable.build(size, [layer(size, frame_size)])
    table.nodes[..., :2] = rng.choice([np.nan, np.inf, -np.inf, 1e30, -5, 30.5], table.nodes[..., :2].shape)
    table.cells[:] = rng.choice([0, BLENDED | 1], table.cells.shape)
    frame = np.full((*frame_size[::-1], 3), 77, np.uint8)
    assert set(np.unique(cuda_remap(table, [frame], [(1, 1, 1)]))) <= {0, 77}


@pytest.mark.usefixtures("cuda_remap")
def test_a_stitcher_follows_the_scene_as_on_the_cpu(scene, good_rig):
    on_gpu, on_cpu = Stitcher(good_rig), Stitcher(good_rig, "cpu")
    assert "CUDA" in on_gpu.device.status.message and "CPU" in on_cpu.device.status.message
    for tick in range(4):
        left, right = scene.frames(tick / 4)
        frames = [cv2.convertScaleAbs(left, alpha=1 - tick / 10), None if tick == 2 else right]
        assert_same(on_gpu(frames, seconds=tick / 4), on_cpu(frames, seconds=tick / 4))


@pytest.mark.usefixtures("cuda_remap")
def test_a_ring_and_a_corrected_image_are_the_cpus():
    ring, frame = rig_of(range(0, 360, 45), size=(1600, 0)), photograph(WIDE)
    assert_same(Stitcher(ring, "cuda")(frames_of(ring)), Stitcher(ring, "cpu")(frames_of(ring)))
    assert_same(Rectifier(WIDE, device="cuda")(frame), Rectifier(WIDE, device="cpu")(frame))


def test_the_table_is_uploaded_only_once(on_host):
    rig = rig_of()
    stitcher, frames = Stitcher(rig, "cuda", exposure="fixed", seam="fixed"), frames_of(rig)
    stitcher(frames)
    on_host.sent_bytes = 0
    stitcher(frames)
    assert on_host.sent_bytes - sum(frame.nbytes for frame in frames) < 1000


def test_auto_falls_back_to_the_cpu_and_says_why(on_host):
    frame, automatic, forced = photograph(WIDE), Rectifier(WIDE), Rectifier(WIDE, device="cuda")
    automatic(frame)
    on_host.fault = "cudaErrorLaunchFailure: unspecified launch failure"
    np.testing.assert_array_equal(automatic(frame), Rectifier(WIDE, device="cpu")(frame))
    assert automatic.device.status.level == "warn" and "launch failure" in automatic.device.status.message
    with pytest.raises(WaError, match="launch failure"):
        forced(frame)
    np.testing.assert_array_equal(Rectifier(WIDE)(frame), automatic(frame))
    device.find_gpu.cache_clear()
    assert "CPU. The GPU failed" in Rectifier(WIDE).device.status.message


def test_cuda_with_no_gpu_is_a_clear_error():
    if device.find_gpu().name:
        pytest.skip("there is a GPU")
    with pytest.raises(InputError, match=r"Cannot draw with CUDA\..*(CuPy|GPU).*set device to auto"):
        Stitcher(rig_of(), "cuda")
    with pytest.raises(InputError, match="'auto', 'cpu' or 'cuda'"):
        Stitcher(rig_of(), "gpu")
