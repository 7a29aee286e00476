"""What the cameras recorded: one image each, or one video or bag topic each, paired by time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from wa_rectify.arrays import Array, Image
from wa_rectify.errors import InputError
from wa_rectify.io.files.bag import BagTopic, bag_and_topic
from wa_rectify.io.files.image_file import IMAGE_SUFFIXES, Still, read_image
from wa_rectify.io.files.video import Video
from wa_rectify.io.frames.yuv import Frame, as_bgr
from wa_rectify.io.sources.samples import CLIP_S, FOOTAGE_HZ, MOMENTS, Clip, Moment, Samples
from wa_rectify.io.sources.scene_change import detail_of, has_moved
from wa_rectify.runtime.prefetch import prefetched
from wa_rectify.runtime.threads import executor

# A longer silence of the whole bag, as when recording was paused, is cut to this.
_LONGEST_GAP_S = 10
_PROBE_S, _MIN_PROBES, _MAX_PROBES = 8, 3, 60
_Result = TypeVar("_Result")


class Recordings:
    """Videos are taken to start together, and bags go by their stamps. `offsets_s` are added to both."""

    def __init__(self, paths: Sequence[str], offsets_s: Sequence[float] = ()) -> None:
        self.files = list(map(_open, paths))
        self.videos = [file for file in self.files if not isinstance(file, Still)]
        self._stills = [file for file in self.files if isinstance(file, Still)]
        if self.videos and self._stills:
            raise InputError(
                f"{self.videos[0]} is a video, but {self._stills[0]} is an image. "
                "Give a video for every camera, or an image for every camera."
            )
        self.offsets_s = list(offsets_s or [0.0] * len(paths))
        self._bags = [video for video in self.videos if isinstance(video, BagTopic)]
        if len(self._bags) < len(self.videos):
            # Beside a plain video, a bag has no clock in common and counts as one.
            self._bags = []
        self.lenses = [file.lens if isinstance(file, BagTopic) else None for file in self.files]
        self.pixel_aspects = [file.pixel_aspect if isinstance(file, Video) else None for file in self.files]
        self.names = self._default_names()
        starts_s = np.add(self.offsets_s, [bag.origin_s for bag in self._bags] or 0)
        self._epoch_s = float(starts_s.max())
        self._leads_s: list[float] = (starts_s.max() - starts_s).tolist()
        """How long each has run when the last begins, which is time 0."""
        if self.videos and self.duration_s <= 0:
            raise InputError("The recordings have no moment in common. Check them, and their time offsets.")

    def _default_names(self) -> list[str]:
        """The topics' namespaces, the files' names or their folders', whichever tell the cameras apart."""
        paths = [file.path for file in self.files]
        topics = ["_".join(bag.topic.removesuffix("/compressed").split("/")[1:-1]) for bag in self._bags]
        for names in (topics, [path.stem for path in paths], [path.absolute().parent.name for path in paths]):
            if len(set(names)) == len(paths) and all(name and name.isprintable() for name in names):
                return names
        return [f"camera_{index}" for index in range(len(paths))]

    @property
    def rate(self) -> Fraction:
        """That of the quickest video, so that no frame is lost."""
        return max(video.rate for video in self.videos)

    @property
    def duration_s(self) -> float:
        """For how long all cameras ran together."""
        return min(self._ends_s())

    @property
    def frame_count(self) -> int:
        return len(self._bag_moments()) if self._bags else round(self.duration_s * self.rate)

    def left_out_s(self) -> list[float]:
        """How much of each video's end `frames` does not reach."""
        return [0.0 if self._bags else end_s - self.duration_s for end_s in self._ends_s()]

    def first(self) -> list[Image]:
        return [still.image for still in self._stills] or list(
            map(as_bgr, self._read_all(lambda: [0.0], next))
        )

    def samples(self) -> Samples:
        if self.videos:
            moments = self._spread_moments()
            images = self._read_all(lambda: moments, lambda frames: list(map(as_bgr, frames)))
        else:
            moments, images = [0.0], [[still.image] for still in self._stills]
        times_s = [moments[: len(own)] for own in images]
        return Samples(
            self.names,
            images,
            times_s,
            self.lenses,
            self._clips,
            self.offsets_s,
            self.pixel_aspects,
            self._footage,
            self._epoch_s,
            self._ends_differ(),
        )

    def _spread_moments(self) -> list[float]:
        # The slowest video's own frames are the moments at which the cameras agree best.
        rate = float(min(video.rate for video in self.videos))
        return sorted({int(self.duration_s * rate * (i + 0.5) / MOMENTS) / rate for i in range(MOMENTS)})

    def _clips(self) -> list[Clip]:
        """From the middle of the recordings."""
        if not self.videos:
            return []
        start_s, step_s = max(0, (self.duration_s - CLIP_S) / 2), 1 / min(float(self.rate), 30)
        moments = np.arange(start_s, min(start_s + CLIP_S, self.duration_s), step_s).tolist()
        return self._read_all(lambda: moments, lambda images: Clip(zip(moments, images, strict=False)))

    def _ends_differ(self) -> bool:
        """In a long recording, a whole drive may lie before the first moment, or after the last."""
        if not self.videos or self.duration_s < _MIN_PROBES * _PROBE_S:
            return False
        return any(self._moves_between([0.0, self.duration_s - 1]))

    def _footage(self) -> Iterator[Moment]:
        if not self.videos:
            return
        rate = float(min(video.rate for video in self.videos))
        step_s = math.ceil(rate / FOOTAGE_HZ) / rate
        ticks_s = self._while_moving(np.arange(0, self.duration_s - 0.5 / rate, step_s)).tolist()
        streams = self._read_all(lambda: ticks_s, prefetched)
        for tick_s, *frames in zip(ticks_s, *streams, strict=False):
            yield [
                (video.nearest_s(tick_s + lead_s) - lead_s, frame)
                for video, lead_s, frame in zip(self.videos, self._leads_s, frames, strict=True)
            ]

    def _while_moving(self, ticks_s: Array) -> Array:
        """A long recording is probed here and there, and what lies between like pictures is skipped."""
        count = min(int(self.duration_s / _PROBE_S), _MAX_PROBES)
        if count < _MIN_PROBES:
            return ticks_s
        probes_s = np.linspace(0, ticks_s[-1], count + 1)
        starts = np.flatnonzero(self._moves_between(probes_s.tolist()))
        return ticks_s[np.isin(np.searchsorted(probes_s, ticks_s, "right") - 1, starts)]

    def _moves_between(self, times_s: Sequence[float]) -> list[bool]:
        details = self._read_all(lambda: times_s, lambda frames: list(map(detail_of, frames)))
        return [has_moved(*pair) for pair in pairwise(zip(*details, strict=False))]

    def frames(self) -> Iterator[Sequence[Frame]]:
        """The cameras' images at each tick of `rate`: until one video ends, or for all of the bags."""
        if self._bags:
            return zip(*self._read_all(self._bag_moments, prefetched), strict=True)
        rate = float(self.rate)
        return zip(*self._read_all(lambda: (tick / rate for tick in count()), prefetched), strict=False)

    def _ends_s(self) -> list[float]:
        return [video.duration_s - lead_s for video, lead_s in zip(self.videos, self._leads_s, strict=True)]

    def _read_all(
        self, moments: Callable[[], Iterable[float]], use: Callable[[Iterator[Frame]], _Result]
    ) -> list[_Result]:
        def read(video: Video | BagTopic, lead_s: float) -> _Result:
            return use(video.images_at(seconds + lead_s for seconds in moments()))

        with executor("decode") as pool:
            return list(pool.map(read, self.videos, self._leads_s))

    def _bag_moments(self) -> list[float]:
        """The quickest camera's own frames, since even ticks would lose some. Its gaps are filled."""
        times_s = [bag.times_s - lead_s for bag, lead_s in zip(self._bags, self._leads_s, strict=True)]
        own_s, rate = max(times_s, key=len).tolist(), float(self.rate)
        start_s, end_s = min(times[0] for times in times_s), max(times[-1] for times in times_s)
        own_s = [start_s] * bool(own_s[0] - start_s > 0.5 / rate) + own_s
        own_s += [end_s] * bool(end_s - own_s[-1] > 0.5 / rate)
        moments = []
        for earlier_s, later_s in pairwise(own_s):
            ticks = max(1, int(min(later_s - earlier_s, _LONGEST_GAP_S) * rate + 0.3))
            moments += np.linspace(earlier_s, later_s, ticks, endpoint=False).tolist()
        return [*moments, own_s[-1]]


def _open(name: str) -> Still | Video | BagTopic:
    if bag := bag_and_topic(name):
        return BagTopic(*bag)
    path = Path(name)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder, and not a bag. Give an image or a video file.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe, or a device that is not a camera. Give a recorded file.")
        path.open("rb").close()
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return Still(path, read_image(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    video = Video(path)
    return video if video.frame_count > 1 else Still(path, as_bgr(video.image(next(video.timed_frames()))))
