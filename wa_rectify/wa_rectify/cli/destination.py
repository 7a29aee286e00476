"""Checking where a command's result will go, before the slow work."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wa_rectify.cli.options import refuse_typed
from wa_rectify.errors import InputError
from wa_rectify.io.address import expand_variables, is_url, redact
from wa_rectify.io.files.image_file import IMAGE_SUFFIXES
from wa_rectify.io.files.video_writer import VIDEO_SUFFIXES
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.options.video import RunOptions, SoundOptions

YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Destination:
    path: Path | None
    options: RunOptions
    """If `--output` was a URL, it is now in `options.stream`."""
    is_live: bool
    """Whether the run keeps to real time, and goes on until it is stopped."""

    def __post_init__(self) -> None:
        options, is_video = self.options, self.path and self.path.suffix.lower() in VIDEO_SUFFIXES
        is_sent = options.stream or options.record
        for applies, names, needed in (
            (options.stream, ["stream_at_start"], "a stream"),
            (options.record, ["segment_s", "record_limit_gb"], "--record"),
            (is_sent, ["encoder", "stream_size"], "a stream or --record"),
            (is_sent or (is_video and self.is_live), ["stream_rate_hz", "keyframe_s"], "live video"),
            (is_sent or is_video, ["bitrate_kbps", "sound"], "video"),
            (self.is_live or is_video, ["seconds"], "video"),
        ):
            refuse_typed(
                options, [] if applies else names, f"is for {needed}, and this run has none. Leave it out."
            )

    @property
    def offline_path(self) -> Path | None:
        return None if self.is_live else self.path


def checked_destination(
    output: str | None,
    options: RunOptions,
    recordings: Recordings | None,
    other_inputs: Iterable[str | Path | None],
    has_console: bool = False,
) -> Destination:
    """`recordings` is None for live cameras."""
    if recordings and recordings.videos:
        sound_camera(recordings, options)
    if output and is_url(expand_variables(output)):
        if options.stream:
            raise InputError("There is one stream at a time. Give its URL to --output or to --stream.")
        output, options = None, options.model_copy(update={"stream": output})
    live = {"--stream": options.url(), "--record": options.record, "--console": has_console}
    live_options = [name for name, is_given in live.items() if is_given]
    if not options.stream_at_start and not (options.stream and has_console):
        raise InputError(
            "With --no-stream-at-start, the console starts the stream. Give a URL and --console."
        )
    if not output:
        if not live_options:
            raise InputError("Say where the picture goes, as with -o OUT or --record FOLDER.")
        return Destination(None, options, is_live=True)
    inputs = [*(recordings.paths if recordings else []), *other_inputs]
    path = checked_path(expand_variables(output), IMAGE_SUFFIXES + VIDEO_SUFFIXES, inputs)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        if live_options:
            raise InputError(
                f"{path} is one image, and {live_options[0]} goes on and on. Give only one of them."
            )
        return Destination(path, options, is_live=False)
    if recordings:
        recordings.require_rate()
    if recordings and not recordings.videos:
        raise InputError(
            f"{recordings.files[0]} is a single image, which does not make a video. "
            f"Write an image, such as {path.with_suffix('.jpg')}."
        )
    return Destination(path, options, is_live=bool(live_options) or not recordings)


def sound_camera(recordings: Recordings, options: SoundOptions) -> int | None:
    """The camera whose sound is kept, if any."""
    cameras = [camera for camera in options.sound_cameras(recordings.names) if recordings.has_sound[camera]]
    if options.sound_camera and not cameras:
        raise InputError(f"The recording of {options.sound} has no sound. Leave out --sound.")
    return cameras[0] if cameras else None


def checked_path(name: str, suffixes: Sequence[str], inputs: Iterable[str | Path | None] = ()) -> Path:
    """Refuses now what would otherwise fail, or destroy an input, after the slow work."""
    if is_url(name):
        raise InputError(f"Cannot write this to {redact(name)}. Give a file name.")
    path = Path(name)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell what to write to {path}. End its name with {', '.join(suffixes)}.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Give a file name.")
        if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs if other):
            raise InputError(f"{path} is also an input, and would be lost. Choose another name.")
        folder = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return path
