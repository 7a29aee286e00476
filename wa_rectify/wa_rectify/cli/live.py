"""A command that runs until it is stopped."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from wa_rectify.cli.destination import Destination
from wa_rectify.cli.inputs import Inputs
from wa_rectify.cli.terminal import say
from wa_rectify.errors import InputError
from wa_rectify.io.sinks.microphone import NO_CAMERAS, Cameras
from wa_rectify.io.sinks.outputs import OUTPUT_SETTINGS
from wa_rectify.io.sinks.video_file import record_video
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Source, camera_subject
from wa_rectify.runtime.shutdown import on_stop_signal
from wa_rectify.views.canvas import Canvas


def run_until_stopped(
    inputs: Inputs,
    picture: Source,
    destination: Destination,
    attended: bool = False,
    cameras: Cameras = NO_CAMERAS,
    canvas: Callable[[], Canvas | None] = lambda: None,
) -> None:
    """Until Ctrl-C, the time limit, or the end of a recording.

    A failed job ends it too, unless it is `attended` by an operator who can put that right.
    A video file gets its sound from `cameras`, and its 360° tags from `canvas`.
    """
    runtime, options, path, end_s = inputs.runtime, destination.options, destination.path, math.inf

    def start_clock(_capture: Capture) -> None:
        nonlocal end_s
        end_s = time.monotonic() + options.seconds

    if attended and options.seconds and not path:
        # With no rig yet, or a dead camera, no picture would ever start it.
        end_s = time.monotonic() + options.seconds
    picture.listen(start_clock, lambda: options.seconds > 0 and math.isinf(end_s))
    interrupts: list[bool] = []
    # Ctrl-C must finish the files. Its handler takes no lock, since the main thread may hold that one.
    with on_stop_signal(lambda: interrupts.append(True)):
        with closing(runtime):
            writing = path and record_video(runtime, picture, path, options, cameras, canvas)
            say("Running. Ctrl-C ends it.")
            while not (interrupts or runtime.stopping.wait(0.1)) and time.monotonic() < end_s:
                runtime.health.poll()
                if runtime.failure and not attended:
                    break
            statuses = runtime.health.poll()
        # With no picture at all, the failure behind that says more than the file's own error.
        if writing and not (runtime.failure and writing.exception()):
            say(f"Wrote {path} ({writing.result()} frames).")
    if runtime.failure and not attended:
        raise InputError(runtime.failure)
    recorded = inputs.sampler.names if inputs.recordings else []
    for subject in (*map(camera_subject, recorded), *OUTPUT_SETTINGS):
        if subject in statuses and statuses[subject].level == "error":
            raise InputError(statuses[subject].message)
