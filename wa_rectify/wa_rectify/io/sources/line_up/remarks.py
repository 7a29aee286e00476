"""What the user is told of lining up."""

from collections.abc import Iterable, Sequence

import numpy as np

from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up.by_clocks import Clocks, offsets_by_ends_s
from wa_rectify.io.sources.line_up.groups import Groups

# Recorders that start together often end a few frames apart.
_MIN_DIFFERENCE_S, _MIN_DIFFERENCE_FRAMES = 0.2, 2.5


def remarks(
    videos: Sequence[Video],
    offsets_s: Sequence[float],
    groups: Groups,
    clocks: Sequence[Clocks],
    period_s: float,
) -> list[str]:
    notes = []
    if any(offsets_s):
        notes.append(
            f"The recordings started at different times. By their {' and '.join(groups.cues)}, "
            f"they are lined up as with {_setting(offsets_s)}."
        )
    durations_s = np.array([video.duration_s for video in videos])
    signs = [f"their {own.name} differ by {np.ptp(own.offsets_s):.1f} s" for own in clocks[:1]]
    if np.ptp(durations_s) > max(_MIN_DIFFERENCE_S, _MIN_DIFFERENCE_FRAMES * period_s):
        signs.append(f"their lengths differ by {np.ptp(durations_s):.1f} s")
    if groups.is_whole or not (signs or notes):
        return notes
    outsiders = [str(videos[index]) for index in groups.outsiders()]
    doubt = f"The recordings may be out of step: {', and '.join(signs)}. " if signs else ""
    guesses = [(f"the {own.name} are right", own.offsets_s) for own in clocks[:1]]
    guesses += [("they were stopped together", offsets_by_ends_s(videos))] * bool(
        np.ptp(durations_s) > period_s
    )
    advice = [
        f" If {case}, give {_setting(guess_s)}."
        for case, guess_s in guesses
        if (guess_s + durations_s).min() > guess_s.max()
    ]
    who = (
        "they are in step"
        if len(outsiders) == len(videos)
        else f"the others are in step with {', '.join(outsiders)}"
    )
    verdict = f"Neither sound nor motion could confirm that {who}, so that is assumed."
    return [*notes, doubt + verdict + "".join(advice)]


def _setting(offsets_s: Iterable[float]) -> str:
    return "--time-offsets-s " + ",".join(f"{round(offset_s, 3) + 0:.10g}" for offset_s in offsets_s)
