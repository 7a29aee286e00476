"""Opening what a command is given as cameras."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from wa_rectify.cli.options import refuse_typed
from wa_rectify.cli.terminal import say, working
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.sources.collector import FrameCollector
from wa_rectify.io.sources.opening import open_sources, play
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.source import Source
from wa_rectify.options.inputs import StartOptions
from wa_rectify.options.video import DecoderOptions, TimingOptions
from wa_rectify.runtime.runtime import Runtime


@dataclass(frozen=True)
class Inputs:
    runtime: Runtime
    sampler: Recordings | FrameCollector

    @property
    def recordings(self) -> Recordings | None:
        return self.sampler if isinstance(self.sampler, Recordings) else None

    def running(self, loop: bool = False) -> Sequence[Source]:
        """Recordings begin to play. Unless they `loop`, their end stops the runtime."""
        if isinstance(self.sampler, FrameCollector):
            return self.sampler.sources
        return play(self.runtime, self.sampler, self.sampler.names, once=not loop)


@contextmanager
def opened(
    addresses: Sequence[CameraAddress],
    decoding: DecoderOptions,
    timing: TimingOptions,
    start: StartOptions,
    name_cameras: Callable[[list[str], bool], list[str]] = lambda names, _: names,
    length_s: float = 0.0,
) -> Iterator[Inputs]:
    """`name_cameras` may rename the inputs. It is told whether their names are their own, or defaults."""
    count = len(addresses)
    with closing(Runtime(lambda status: say(status.message))) as runtime:
        if not all(address.is_recording for address in addresses):
            refuse_typed(start, ["start_s"], "is for recordings, and these cameras are live. Leave it out.")
            usual = {1: ["camera"], 2: ["left", "right"]}.get(count, [f"camera_{i}" for i in range(count)])
            sources = open_sources(
                runtime, dict(zip(name_cameras(usual, False), addresses, strict=True)), decoding
            )
            yield Inputs(runtime, FrameCollector(runtime, sources, timing))
        else:
            for options, names in ((decoding, DecoderOptions.model_fields), (timing, ["pool_s"])):
                refuse_typed(options, names, "is for live cameras, and these are recordings. Leave it out.")
            offsets_s = timing.offsets_s(count) if "time_offsets_s" in timing.model_fields_set else []
            with working("Reading"):
                recordings = Recordings(addresses, offsets_s, start.start_s, length_s, lined_up=True)
            for note in recordings.notes:
                say(note)
            recordings.names = name_cameras(recordings.names, True)
            yield Inputs(runtime, recordings)
