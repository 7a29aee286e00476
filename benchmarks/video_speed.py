"""Videos to a video, in frames a second. Every job has the same decoder and the same x264 settings.

Two cameras are timed beside the tuned OpenCV stitcher of by_opencv.py, and a 360° camera's two fisheyes in
one frame beside FFmpeg's v360 filter, which has ideal lenses, a hard seam and no gains. Decoding and encoding
alone encodes panoramas that were made beforehand, while other threads decode.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from fractions import Fraction
from functools import partial
from io import StringIO
from pathlib import Path

import av
import av.filter
import numpy as np

from api_speed import Size, median_ms, title
from by_opencv import OpenCvYuvStitcher
from seam_quality import true_rig
from wa_rectify import Yuv
from wa_rectify.arrays import Array
from wa_rectify.io.files.video_writer import write_planes, write_video
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.options.video import RunOptions
from wa_rectify.runtime.prefetch import prefetched
from wa_rectify.runtime.threads import executor
from wa_stitch import Rig, Stitcher, View, calibrate
from wa_stitch.cli.steps import stitch_offline
from wa_stitch.demo import DemoRig

_FISHEYE_DEG = 195


def by_opencv(videos: list[str], rig: Rig) -> Iterator[Array]:
    stitcher = OpenCvYuvStitcher(rig)
    for frames in Recordings(videos).frames():
        yield to_planes(stitcher(frames, Yuv.for_encoder(*rig.canvas.size)))


def by_v360(video: str, size: Size) -> Iterator[Array]:
    with av.open(video) as container:
        stream, graph = container.streams.video[0], av.filter.Graph()
        stream.codec_context.thread_type = "AUTO"
        lenses = f"dfisheye:equirect:ih_fov={_FISHEYE_DEG}:iv_fov={_FISHEYE_DEG}:w={size[0]}:h={size[1]}"
        graph.link_nodes(
            graph.add_buffer(stream), graph.add("v360", lenses), graph.add("buffersink")
        ).configure()
        for frame in prefetched(container.decode(stream)):
            graph.vpush(frame)
            yield graph.vpull().to_ndarray()


def decode(video: str) -> None:
    with av.open(video) as container:
        deque(container.decode(video=0), 0)


def compare(
    cameras: list[str], rig: Rig, output: Path, rival: str, pictures: Callable[[], Iterator[Array]]
) -> None:
    recordings, stitcher = Recordings(cameras), Stitcher(rig)
    planes = [
        to_planes(stitcher(frames, Yuv.for_encoder(*rig.canvas.size))) for frames in recordings.frames()
    ]

    def ours() -> None:
        with redirect_stdout(StringIO()):
            stitch_offline(Recordings(cameras), rig, output, RunOptions())

    def theirs() -> None:
        write_planes(output, enumerate(prefetched(pictures())), recordings.rate)

    def codecs_only() -> None:
        with executor("decode") as pool:
            pool.map(decode, set(map(str, recordings.paths)))
            write_planes(output, enumerate(planes), recordings.rate)

    our, their, most = (1000 * len(planes) / ms for ms in median_ms([ours, theirs, codecs_only], 3))
    print(
        f"{title(2, recordings.sizes[0], rig.canvas.size)}: {our:.0f} frames a second | {rival} {their:.0f}, "
        f"{our / their:.2f}× | decoding and encoding alone {most:.0f}, {our / most:.0%}",
        flush=True,
    )


def two_videos(folder: Path, given: list[str]) -> None:
    videos, demo = given or [f"{folder}/left.mp4", f"{folder}/right.mp4"], DemoRig()
    for camera, video in enumerate(() if given else videos):
        write_video(Path(video), (demo.frame(camera, i / 30) for i in range(300)), Fraction(30))
    recordings = Recordings(videos)
    rig = calibrate(recordings.samples().images, names=recordings.names)
    compare(videos, rig, folder / "out.mp4", "OpenCV", partial(by_opencv, videos, rig))


def dual_fisheye(folder: Path) -> None:
    demo, video, size = (
        DemoRig((960, 960), fov_deg=_FISHEYE_DEG, yaw_deg=180),
        folder / "360.mp4",
        (1920, 960),
    )
    write_video(video, (np.hstack(demo.frames(i / 30)) for i in range(200)), Fraction(30))
    halves = [f"{video}#cell={cell}/2x1" for cell in (1, 2)]
    named = zip(true_rig(demo).cameras, Recordings(halves).names, strict=True)
    rig = replace(true_rig(demo), cameras=tuple(replace(camera, name=name) for camera, name in named))
    rig = rig.with_view(View(projection="equirectangular", fov_deg=(360, 180), size=size))
    compare(halves, rig, folder / "out.mp4", "v360", partial(by_v360, str(video), size))


def main(given: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        two_videos(Path(folder), given)
        if not given:
            dual_fisheye(Path(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "videos", nargs="*", help="left and right, which must fit in memory (default: the demo)"
    )
    main(parser.parse_args().videos)
