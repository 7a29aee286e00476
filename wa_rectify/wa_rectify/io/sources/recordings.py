"""What the cameras recorded: one image each, or one video or bag topic each, paired by time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from functools import cache
from itertools import count, pairwise
from pathlib import Path

import av
import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.io.bags.topic import BagTopic
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.files.filming_time import filmed_at
from wa_rectify.io.files.image_file import Still
from wa_rectify.io.files.video import Video
from wa_rectify.io.frames.cutout import Cutout
from wa_rectify.io.frames.yuv import Frame, as_bgr
from wa_rectify.io.sources.line_up import line_up
from wa_rectify.io.sources.recorded_files import default_names, open_file
from wa_rectify.io.sources.recorded_samples import sample_recordings
from wa_rectify.io.sources.samples import Samples
from wa_rectify.runtime.prefetch import prefetched

# A longer silence of the whole bag, as when recording was paused, is cut to this.
_LONGEST_GAP_S = 10
# An earlier stamp comes from a simulator, or from a clock that was never set.
_YEAR_2000_S = 946_684_800


class Recordings:
    """Each list has an entry for each camera. A file that holds several cameras is decoded once.

    Videos are taken to start together, and bags go by their stamps. `offsets_s` are added to both, or
    are found if the videos are to be `lined_up`. At time 0 all of them run, and `start_s` has passed.
    """

    def __init__(
        self,
        addresses: Sequence[CameraAddress | str],
        offsets_s: Sequence[float] = (),
        start_s: float = 0.0,
        length_s: float = 0.0,
        *,
        lined_up: bool = False,
    ) -> None:
        self.addresses = [CameraAddress.parse(own) if isinstance(own, str) else own for own in addresses]
        open_once = cache(open_file)
        self.files = [open_once(replace(address, cutout=Cutout())) for address in self.addresses]
        self.videos = [file for file in self.files if not isinstance(file, Still)]
        self._refuse_mixtures(start_s)
        self._bags = [video for video in self.videos if isinstance(video, BagTopic)]
        if len(self._bags) < len(self.videos):
            # Beside a plain video, a bag has no clock in common and counts as one.
            self._bags = []
        self.names = default_names(self.files)
        self.sizes, self.lenses, self.pixel_aspects = [], [], []
        for address, file in zip(self.addresses, self.files, strict=True):
            cutout = address.cutout
            try:
                self.sizes.append(cutout.size(*file.size))
                self.lenses.append(cutout.lens(file.lens if isinstance(file, BagTopic) else None, file.size))
            except InputError as error:
                raise InputError(f"Cannot use {address}. {error}") from None
            self.pixel_aspects.append(
                cutout.pixel_aspect(file.pixel_aspect if isinstance(file, Video) else None)
            )
        self.has_sound = [isinstance(file, Video) and file.has_sound for file in self.files]
        self.notes = list(dict.fromkeys(note for video in self.videos for note in video.notes))
        self.notes += [
            f"{file} has {file.track_count} video tracks, and the first is read. To choose, add #track=2."
            for file, address in dict(zip(self.files, self.addresses, strict=True)).items()
            if isinstance(file, Video) and file.track_count > 1 and address.track is None
        ]
        self.offsets_s = list(offsets_s or (self._line_up() if lined_up else [0.0] * len(self.files)))
        origins_s = np.add(self.offsets_s, [bag.origin_s for bag in self._bags] or 0)
        # A bag is shown from its first frame on, and videos from when all of them run.
        first_s = float(origins_s.min() if self._bags else origins_s.max())
        self.epoch_s = max(first_s + start_s, float(origins_s.max()))
        self._begin_s = first_s + start_s - self.epoch_s
        self.leads_s: list[float] = (self.epoch_s - origins_s).tolist()
        """How long each has run at time 0."""
        self._start_s, self._length_s = start_s, length_s or math.inf
        end_s = self.duration_s + start_s - self._begin_s if self.videos else math.inf
        if end_s <= 0 or (self.videos and self.duration_s <= 0 and not start_s):
            raise InputError("The recordings have no moment in common. Check them, and their time offsets.")
        if self.videos and self.duration_s < 0.5 / self.rate and start_s:
            raise InputError(f"The recording ends at {end_s:.1f} s. Give an earlier start.")

    @property
    def paths(self) -> list[Path]:
        """Of every file that is read."""
        return [
            path for file in self.files for path in (file.paths if isinstance(file, Video) else [file.path])
        ]

    @property
    def rate(self) -> Fraction:
        """That of the quickest video, so that no frame is lost."""
        return max(video.rate for video in self.videos)

    @property
    def duration_s(self) -> float:
        """For how long all cameras ran together."""
        return min(*self._ends_s(), self._length_s)

    @property
    def frame_count(self) -> int:
        return len(self._bag_moments()) if self._bags else round(self.duration_s * self.rate)

    @property
    def filmed_at(self) -> datetime | None:
        """The time of day of the first of `frames`, by the first file that tells it."""
        if self._bags:
            return (
                datetime.fromtimestamp(begin_s, timezone.utc)
                if (begin_s := self.epoch_s + self._begin_s) > _YEAR_2000_S
                else None
            )
        for file, lead_s in zip(self.files, self.leads_s, strict=True):
            if isinstance(file, Still) and (taken := filmed_at(file.path)):
                return taken
            if isinstance(file, Video) and file.filmed_at:
                return file.filmed_at + timedelta(seconds=lead_s)
        return None

    def left_out_s(self) -> list[float]:
        """How much of each video's end `frames` does not reach."""
        return [0.0 if self._bags else end_s - self.duration_s for end_s in self._ends_s()]

    def require_rate(self) -> None:
        for video in self.videos:
            if isinstance(video, Video) and not video.has_rate:
                raise InputError(
                    f"{video} does not say how many frames it has a second. Add that, as in {video}#rate=15."
                )

    def first(self) -> list[Image]:
        stills = [file.image for file in self.files if isinstance(file, Still)]
        return list(map(as_bgr, self._cut(stills) if stills else next(self.frames_at(lambda: [0.0]))))

    def samples(self) -> Samples:
        return sample_recordings(self)

    def frames(self) -> Iterator[Sequence[Frame]]:
        """The cameras' images at each tick of `rate`: until one video ends, or for all of the bags."""
        self.require_rate()
        rate = float(self.rate)
        return self.frames_at(self._bag_moments if self._bags else lambda: (tick / rate for tick in count()))

    def frames_at(self, moments: Callable[[], Iterable[float]]) -> Iterator[Sequence[Frame]]:
        """The files are decoded side by side, each for its own call of `moments`."""

        def read(video: Video | BagTopic, lead_s: float) -> Iterator[Frame]:
            return prefetched(video.images_at(seconds + lead_s for seconds in moments()))

        cameras = list(zip(self.videos, self.leads_s, strict=True))
        streams = {key: read(*key) for key in dict.fromkeys(cameras)}
        for frames in zip(*streams.values(), strict=False):
            whole = dict(zip(streams, frames, strict=True))
            yield self._cut([whole[key] for key in cameras])

    def sound(self, camera: int) -> Iterator[av.AudioFrame]:
        video = self.files[camera]
        return video.sound(self.leads_s[camera]) if isinstance(video, Video) and video.has_sound else iter(())

    def _cut(self, frames: Sequence[Frame]) -> list[Frame]:
        return [address.cutout(frame) for address, frame in zip(self.addresses, frames, strict=True)]

    def _refuse_mixtures(self, start_s: float) -> None:
        for still in (file for file in self.files if isinstance(file, Still)):
            if self.videos:
                raise InputError(
                    f"{self.videos[0]} is a video, but {still} is an image. "
                    "Give a video for every camera, or an image for every camera."
                )
            if start_s:
                raise InputError(f"{still} is a single image, so it has no later start. Leave that out.")
        if start_s or any(not isinstance(video, Video) or video.has_rate for video in self.videos):
            self.require_rate()

    def _line_up(self) -> list[float]:
        videos = list(dict.fromkeys(file for file in self.files if isinstance(file, Video)))
        if len(videos) < len(set(self.files)):
            return [0.0] * len(self.files)
        found = line_up(videos)
        self.notes += found.notes
        return [found.offsets_s[videos.index(file)] for file in self.files if isinstance(file, Video)]

    def _ends_s(self) -> list[float]:
        return [video.duration_s - lead_s for video, lead_s in zip(self.videos, self.leads_s, strict=True)]

    def _bag_moments(self) -> list[float]:
        """The quickest camera's own frames, since even ticks would lose some. Its gaps are filled."""
        times_s = [bag.times_s - lead_s for bag, lead_s in zip(self._bags, self.leads_s, strict=True)]
        own_s, rate = max(times_s, key=len).tolist(), float(self.rate)
        start_s, end_s = min(times[0] for times in times_s), max(times[-1] for times in times_s)
        own_s = [start_s] * bool(own_s[0] - start_s > 0.5 / rate) + own_s
        own_s += [end_s] * bool(end_s - own_s[-1] > 0.5 / rate)
        moments = []
        for earlier_s, later_s in pairwise(own_s):
            ticks = max(1, int(min(later_s - earlier_s, _LONGEST_GAP_S) * rate + 0.3))
            moments += np.linspace(earlier_s, later_s, ticks, endpoint=False).tolist()
        return [
            seconds
            for seconds in (*moments, own_s[-1])
            if not self._start_s or seconds > self._begin_s - 0.5 / rate
        ]
