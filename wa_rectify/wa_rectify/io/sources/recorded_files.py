"""Opening what a camera recorded, by its kind, and naming the cameras after their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from wa_rectify.errors import InputError
from wa_rectify.io.bags.topic import BagTopic, bag_and_topic
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.files.chapter_names import is_video_set
from wa_rectify.io.files.chapters import open_video
from wa_rectify.io.files.image_file import IMAGE_SUFFIXES, Still, read_image
from wa_rectify.io.files.video import Video
from wa_rectify.io.frames.yuv import as_bgr

RecordedFile: TypeAlias = Still | Video | BagTopic


def open_file(address: CameraAddress) -> RecordedFile:
    """The whole of it, before any cutout."""
    file = _open(address.location, address.track or 0, address.rate_hz)
    if not isinstance(file, Video) and (address.track or address.rate_hz):
        raise InputError(f"#track and #rate are for a video file, and {file} is none. Leave them out.")
    return file


def default_names(files: Sequence[RecordedFile]) -> list[str]:
    """The topics' namespaces, the files' names or their folders', whichever tell the cameras apart."""
    paths = [file.path for file in files]
    topics = [file.topic.removesuffix("/compressed") for file in files if isinstance(file, BagTopic)]
    namespaces = ["_".join(topic.split("/")[1:-1]) for topic in topics]
    for names in (namespaces, [path.stem for path in paths], [path.absolute().parent.name for path in paths]):
        if len(set(names)) == len(paths) and all(name and name.isprintable() for name in names):
            return names
    return [f"camera_{index}" for index in range(len(paths))]


def _open(name: str, track: int, rate_hz: float | None) -> RecordedFile:
    if bag := bag_and_topic(name):
        return BagTopic(*bag)
    if is_video_set(name):
        return open_video(name, track, rate_hz)
    path = Path(name)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder with no videos, and not a bag. Give an image or a video.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe, or a device that is not a camera. Give a recorded file.")
        path.open("rb").close()
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return Still(path, read_image(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    video = open_video(name, track, rate_hz)
    return video if video.frame_count > 1 else Still(path, as_bgr(video.image(next(video.timed_frames()))))
