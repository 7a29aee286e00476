"""Opening what a command is given as cameras."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from wa_rectify.commands.terminal import working
from wa_rectify.media.address import filled, is_live
from wa_rectify.media.footage import Footage
from wa_rectify.media.live_footage import LiveFootage
from wa_rectify.media.settings import Reception
from wa_rectify.media.sources import open_sources, player


@contextmanager
def opened(
    texts: Sequence[str], reception: Reception, offsets_s: Sequence[float]
) -> Iterator[Footage | LiveFootage]:
    if not any(is_live(filled(text)) for text in texts):
        with working("Reading"):
            footage = Footage(list(map(filled, texts)), offsets_s)
        yield footage
        return
    names = {1: ["the camera"], 2: ["left", "right"]}.get(
        len(texts), [f"camera_{i}" for i in range(len(texts))]
    )
    with closing(LiveFootage(open_sources(dict(enumerate(texts)), reception), names, offsets_s)) as live:
        yield live


@contextmanager
def running(footage: Footage | LiveFootage, *, loop: bool = False) -> Iterator[LiveFootage]:
    """Recordings are played in real time."""
    if isinstance(footage, LiveFootage):
        yield footage
        return
    cameras = range(len(footage.names))
    with closing(LiveFootage([player(footage, cameras, loop)], footage.names, [0.0] * len(cameras))) as live:
        yield live
