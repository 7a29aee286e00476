"""What the cameras recorded: one image each, or one video each, paired by time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import count
from pathlib import Path

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.media.ahead import ahead
from wa_rectify.media.still import IMAGE_SUFFIXES, Still, read_image
from wa_rectify.media.video import Shot, Video

_SAMPLES = 5
# Decoding on for this long costs about as much as going back to a key frame.
_WORTH_SEEKING_S = 4.0


class Footage:
    def __init__(self, names: Sequence[str]) -> None:
        self.sources = [_open(name) for name in names]
        self.videos = [source for source in self.sources if isinstance(source, Video)]
        self._stills = [source for source in self.sources if isinstance(source, Still)]
        if self.videos and self._stills:
            raise InputError(
                f"{self.videos[0].path} is a video, but {self._stills[0].path} is an image. "
                "Give a video for every camera, or an image for every camera."
            )

    @property
    def rate(self) -> Fraction:
        """That of the quickest video, so that no frame is lost."""
        return max(video.rate for video in self.videos)

    @property
    def duration_s(self) -> float:
        """That of the shortest video."""
        return min(video.duration_s for video in self.videos)

    def first(self) -> list[Image]:
        return [still.image for still in self._stills] + [next(_images_at(v, [0.0])) for v in self.videos]

    def samples(self) -> list[list[Image]]:
        """For each camera, its images at a few moments spread over the footage."""
        if not self.videos:
            return [[still.image] for still in self._stills]
        # The slowest video's own frames are the moments at which the cameras agree best.
        rate = float(min(video.rate for video in self.videos))
        moments = sorted({int(self.duration_s * rate * (i + 0.5) / _SAMPLES) / rate for i in range(_SAMPLES)})
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda video: list(_images_at(video, moments)), self.videos))

    def frames(self) -> Iterator[Sequence[Image]]:
        """The cameras' images at each tick of `rate`, until one video ends."""
        rate = float(self.rate)
        cameras = [ahead(_images_at(video, (tick / rate for tick in count()))) for video in self.videos]
        return zip(*cameras, strict=False)


def _open(name: str) -> Still | Video:
    path = Path(name)
    # Only the scheme is shown, since the rest of a URL may hold a password.
    if url := re.match(r"\w+://", name):
        raise InputError(f"{url[0]} addresses cannot be read yet. Record to a video file, and give that.")
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give an image or a video file.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a device or a pipe, which cannot be read yet. Give a recorded file.")
        path.open("rb").close()
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return Still(path, read_image(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    video = Video(path)
    return video if video.frame_count > 1 else Still(path, video.image(next(video.shots())))


def _images_at(video: Video, moments: Iterable[float]) -> Iterator[Image]:
    """The frame nearest to each of the rising `moments`, for as long as the video lasts."""
    shots: Iterator[Shot] = iter(())
    current = upcoming = image = None
    previous_s = -2 * _WORTH_SEEKING_S
    for seconds in moments:
        if seconds - previous_s > _WORTH_SEEKING_S:
            shots = video.shots(seconds)
            current, upcoming, image = next(shots), next(shots, None), None
        assert current is not None
        previous_s = seconds
        while upcoming and upcoming.seconds - seconds < seconds - current.seconds - 1e-6:
            current, upcoming, image = upcoming, next(shots, None), None
        if not upcoming and seconds > current.seconds + 0.9 / float(video.rate):
            return
        image = video.image(current) if image is None else image
        yield image
