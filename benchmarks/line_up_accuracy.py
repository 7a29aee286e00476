"""Cuts the starts and ends off recordings that are in step, and checks how they are lined up again.

In every other trial no start is cut, so any shift is a false alarm. The files' clocks always lie.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from camcorder import GREY, RATE_HZ, chatter, heard, noise, write_clip
from wa_rectify.arrays import Array, Image, grid_points
from wa_rectify.io.files.video import Video
from wa_rectify.io.frames.yuv import as_bgr
from wa_rectify.io.sources.line_up import line_up
from wa_stitch.demo import DemoRig
from wa_stitch.demo.drives import DemoDrive

SIZE, SOUND_S, FILM_S, FILM_HZ = (400, 300), 16, 8, 20
Random = np.random.Generator


class Scene(NamedTuple):
    films: list[list[Image]]
    rate_hz: float
    sounds: list[Array] | None = None


def listening(source: Callable[[Random, int], Array], is_shared: bool = True) -> Callable[[Random], Scene]:
    """Two to four cameras that see nothing, with wind from 10 dB under the sound to 10 dB over it."""

    def scene(rng: Random) -> Scene:
        count, sound = int(rng.integers(2, 5)), source(rng, SOUND_S * RATE_HZ)
        sounds = [sound if is_shared else source(rng, len(sound)) for _ in range(count)]
        return Scene(
            [[GREY] * (SOUND_S * 10)] * count, 10, [heard(rng, own, rng.uniform(-10, 10)) for own in sounds]
        )

    return scene


def claps(rng: Random, count: int, times: int = 4) -> Array:
    afters = np.arange(count) - rng.uniform(0.3, 0.85, (times, 1)) * count
    return np.asarray(noise(rng, count, 2000) * (np.exp(-np.abs(afters) / 300) * (afters > 0)).sum(axis=0))


def beep(rng: Random, count: int) -> Array:
    ticks = np.arange(count)
    is_on = np.abs(ticks - rng.uniform(0.1, 0.9) * count) < 0.1 * RATE_HZ
    return np.asarray(np.sin(2 * np.pi * 1000 * ticks / RATE_HZ) * is_on)


def beat(rng: Random, count: int) -> Array:
    return np.resize(chatter(rng, int(rng.uniform(0.4, 2) * RATE_HZ)), count)


def traffic(rng: Random) -> Scene:
    rig, ticks = DemoRig(SIZE, seed=int(rng.integers(1000)), count=3), range(FILM_S * FILM_HZ)
    return Scene([[rig.frame(camera, tick / FILM_HZ) for tick in ticks] for camera in range(3)], FILM_HZ)


def shaking(rng: Random) -> Scene:
    """The outer two cameras, which do not overlap, turn by a tenth of a degree."""
    rig = DemoRig(SIZE, seed=int(rng.integers(1000)), count=3)
    turns = Rotation.from_rotvec(np.radians(rng.normal(0, 0.1, (FILM_S * FILM_HZ, 3)))).as_matrix()
    grid = grid_points(np.linspace(0, SIZE[0] - 1, 16), np.linspace(0, SIZE[1] - 1, 12))
    pixels = grid_points(np.arange(SIZE[0]), np.arange(SIZE[1])).reshape(*SIZE[::-1], 2).astype(np.float32)
    films: list[list[Image]] = []
    for index in (0, 2):
        camera, rays = rig.cameras[index], rig.world_rays(index, grid)
        still = camera.lens.pixels(rays @ camera.world_from_camera)
        films.append([])
        for tick, turn in enumerate(turns):
            flow = np.nan_to_num(camera.lens.pixels(rays @ turn @ camera.world_from_camera) - still)
            source = pixels + cv2.resize(flow.reshape(12, 16, 2).astype(np.float32), SIZE)
            films[-1].append(cv2.remap(rig.frame(index, tick / FILM_HZ), source, None, cv2.INTER_LINEAR))
    return Scene(films, FILM_HZ)


def smooth_drive(rng: Random) -> Scene:
    drive = DemoDrive((240, 180), int(rng.integers(1000)))
    return Scene([list(drive.frames(camera)) for camera in range(4)], drive.rate_hz)


def from_folder(folder: Path) -> Scene:
    videos = [Video(path) for path in sorted(folder.glob("*.mp4"))]
    films = [[as_bgr(video.image(timed)) for timed in video.timed_frames()] for video in videos]
    return Scene(films, float(videos[0].rate))


SCENES: dict[str, Callable[[Random], Scene]] = {
    "chatter": listening(chatter),
    "four claps": listening(claps),
    "one clap": listening(partial(claps, times=1)),
    "a steady beat": listening(beat),
    "unrelated chatter": listening(chatter, False),
    "unrelated claps": listening(claps, False),
    "own beeps": listening(beep, False),
    "shake": shaking,
    "traffic": traffic,
    "a smooth drive": smooth_drive,
}


def trial(scene: Scene, rng: Random, is_shifted: bool) -> tuple[str, float, float]:
    """The outcome, the worst error and the time taken. Half of the shifted trials end together."""
    count, length = len(scene.films), min(map(len, scene.films))
    starts = rng.integers(0, length // 4, count) * is_shifted
    starts[rng.integers(count)] = (starts.max() + 3) * is_shifted
    ends = length - rng.integers(0, length // 8, count) * (not is_shifted or rng.random() < 0.5)
    with TemporaryDirectory() as folder:
        videos = []
        for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
            span = slice(*(round(tick / scene.rate_hz * RATE_HZ) for tick in (start, end)))
            copied = datetime(2026, 1, 1) + timedelta(seconds=int(rng.integers(60)))
            path = write_clip(
                Path(folder, f"{index}.mp4"),
                scene.films[index][start:end],
                scene.rate_hz,
                scene.sounds[index][span] if scene.sounds else None,
                codec=str(rng.choice(["aac", "libopus", "libmp3lame"])),
                tags={"creation_time": f"{copied.isoformat()}Z"},
            )
            videos.append(Video(path))
        began_s = time.process_time()
        found_s = np.array(line_up(videos).offsets_s)
    errors_s = found_s - (starts - starts[0]) / scene.rate_hz
    # Lags of under 1.5 frames are left to calibration, and may add up along a row of cameras.
    is_right = np.abs(np.subtract.outer(errors_s, errors_s)) < (0.02 if scene.sounds else 2.5 / scene.rate_hz)
    if not found_s.any():
        outcome = "missed" if is_shifted else "left alone"
    elif not is_shifted:
        outcome = "false alarm"
    elif is_right.all():
        outcome = "found"
    else:
        # A camera that could not be related to the others keeps the start of one of them.
        shifts = (
            is_right[np.ix_(found_s == a, found_s == b)].any() for a, b in combinations(set(found_s), 2)
        )
        outcome = "partly found" if all(shifts) else "wrong"
    return outcome, float(np.abs(errors_s).max()), time.process_time() - began_s


def report(scenes: Iterator[Scene], rng: Random, trials: int) -> str:
    results = [trial(scene, rng, bool(index % 2)) for scene in scenes for index in range(trials)]
    outcomes = [outcome for outcome, _, _ in results]
    counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in sorted(set(outcomes)))
    worst_s = max((error_s for outcome, error_s, _ in results if outcome == "found"), default=0)
    return (
        f"{counts} | found to {1000 * worst_s:.0f} ms | {np.median([own[2] for own in results]):.2f} s of CPU"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenes", nargs="*", default=list(SCENES), help=f"folders of videos, or of: {'; '.join(SCENES)}"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--takes", type=int, default=3, help="how many scenes of each kind")
    parser.add_argument("--trials", type=int, default=8, help="for each scene")
    options = parser.parse_args()
    for name in options.scenes:
        random = np.random.default_rng([options.seed, *name.encode()])
        takes = (SCENES[name](random) for _ in range(options.takes))
        chosen = takes if name in SCENES else iter([from_folder(Path(name))])
        print(f"{name}: {report(chosen, random, options.trials)}", flush=True)
