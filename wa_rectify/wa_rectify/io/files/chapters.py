"""A camera's chapter files as one recording."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.files.chapter_names import chapter_paths, naming_notes
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.files.video import TimedFrame, Video
from wa_rectify.io.frames.yuv import Frame

# Two clock readings, each to the second, or to two seconds on a memory card.
_CLOCK_TOLERANCE_S = 3.0
_MAX_NOTES = 5


def open_video(name: str, track: int = 0, rate_hz: float | None = None) -> Video:
    """`name` is a file, a folder of chapters or a pattern. A GoPro's first chapter brings the later ones."""
    videos = [Video(path, track, rate_hz) for path in chapter_paths(name)]
    return videos[0] if len(videos) == 1 else Chapters(name, videos)


class Chapters(Video):
    """Videos that play one after the other, with no pause."""

    def __init__(self, name: str, chapters: list[Video]) -> None:
        first, last = chapters[0], chapters[-1]
        for other in chapters:
            if other.size != first.size:
                raise InputError(
                    f"{other} is {other.size[0]}×{other.size[1]}, but {first} is {first.size[0]}×"
                    f"{first.size[1]}, so they are not one recording. Give only one camera's files."
                )
        self._name, self._chapters = name, chapters
        self._starts_s = [0.0, *accumulate(chapter.duration_s for chapter in chapters)]
        self.duration_s = self._starts_s.pop()
        self.path = Path(name) if Path(name).is_dir() else first.path
        self.paths = [chapter.path for chapter in chapters]
        self.size, self.pixel_aspect, self.track = first.size, first.pixel_aspect, first.track
        self.filmed_at, self.timecode_s = first.filmed_at, first.timecode_s
        self.first_stamp_s = first.first_stamp_s
        # A very short chapter's rate is only a guess.
        self.rate = max(chapters, key=lambda chapter: chapter.frame_count).rate
        self.frame_count = sum(chapter.frame_count for chapter in chapters)
        self.track_count = min(chapter.track_count for chapter in chapters)
        self.has_rate = all(chapter.has_rate for chapter in chapters)
        self.has_sound = any(chapter.has_sound for chapter in chapters)
        self.can_seek = any(chapter.can_seek for chapter in chapters)
        notes = [*naming_notes(self.paths), *_clock_notes(chapters), *first.notes]
        self.notes = [
            f"{name} is one recording in {len(chapters)} files, from {first.path.name} to {last.path.name}.",
            *notes[:_MAX_NOTES],
            *[f"There are {len(notes) - _MAX_NOTES} more such remarks."] * (len(notes) > _MAX_NOTES),
        ]

    def __str__(self) -> str:
        return self._name

    def timed_frames(self, start_s: float = 0.0) -> Iterator[TimedFrame]:
        for chapter, own_start_s in self._from(start_s):
            for seconds, frame in chapter.timed_frames(max(start_s - own_start_s, 0)):
                yield TimedFrame(own_start_s + max(seconds, 0), frame)

    def image(self, timed: TimedFrame) -> Frame:
        index = self._index_at(timed.seconds)
        return self._chapters[index].image(TimedFrame(timed.seconds - self._starts_s[index], timed.frame))

    def sound_blocks(self, start_s: float, count: int) -> Iterator[Array]:
        done = 0
        for chapter, own_start_s in self._from(start_s):
            end = round((own_start_s + chapter.duration_s - start_s) * SOUND_RATE_HZ)
            end = count if chapter is self._chapters[-1] else min(end, count)
            if end > done:
                yield from chapter.sound_blocks(start_s + done / SOUND_RATE_HZ - own_start_s, end - done)
                done = end

    def _index_at(self, seconds: float) -> int:
        return max(bisect_right(self._starts_s, seconds) - 1, 0)

    def _from(self, seconds: float) -> Iterator[tuple[Video, float]]:
        index = self._index_at(seconds)
        return zip(self._chapters[index:], self._starts_s[index:], strict=True)


def _clock_notes(chapters: list[Video]) -> Iterator[str]:
    """Cameras stamp a chapter at its start or its end, and some give all chapters the first one's time."""
    for earlier, later in pairwise(chapters):
        if earlier.filmed_at and later.filmed_at:
            apart_s = later.filmed_at.timestamp() - earlier.filmed_at.timestamp()
            gap_s = apart_s - earlier.duration_s
            if gap_s > _CLOCK_TOLERANCE_S and abs(apart_s - later.duration_s) > _CLOCK_TOLERANCE_S:
                yield (
                    f"By their clocks, {gap_s:.0f} s are missing between {earlier.path.name} and "
                    f"{later.path.name}. They are joined with no pause."
                )
