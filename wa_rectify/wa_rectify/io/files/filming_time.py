"""When a file says that it was filmed. A time has a zone only if the file names one."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import PIL.Image

# An editor rewrites creation_time, but keeps the tags before it.
_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date")
# A clock that was never set starts in 1904, 1970 or 1980.
TIME = re.compile(
    r"(?<!\d)(199\d|20\d\d)[-:_]?(\d\d)[-:_]?(\d\d)[T _-]?(\d\d)[-:_]?(\d\d)[-:_]?(\d\d)(?!\d)"
    r"(\.\d+)? ?(Z|[-+]\d\d:?\d\d)?"
)
_EXIF_BLOCK = 0x8769
# The tags of a time, its fraction of a second and its zone: when taken, digitized and last changed.
_EXIF_TIMES = ((0x9003, 0x9291, 0x9011), (0x9004, 0x9292, 0x9012), (0x0132, 0x9290, 0x9010))


def filmed_at(path: Path) -> datetime | None:
    """From a photograph's EXIF."""
    # A damaged tag can raise any exception, and the picture is still usable.
    with suppress(Exception), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        with PIL.Image.open(path) as photograph:
            exif = photograph.getexif()
            tags = {**exif, **exif.get_ifd(_EXIF_BLOCK)}
        for group in _EXIF_TIMES:
            time, fraction, zone = (str(tags.get(tag, "")).strip("\0 ") for tag in group)
            if found := _parsed(f"{time}.{fraction or 0}{zone}"):
                return found
    return None


def tagged_time(tags: Mapping[str, str], path: Path) -> datetime | None:
    """From a video's tags, or else from its name, as recorders write it."""
    lowered = {key.lower(): value for key, value in tags.items()}
    if found := next(filter(None, (_parsed(lowered.get(tag, "")) for tag in _TAGS)), None):
        return found
    # In a name, what follows the seconds is a counter or a second time, and not a zone.
    return (found := _parsed(path.stem)) and found.replace(microsecond=0, tzinfo=None)


def timecode_s(tags: Mapping[str, str], rate: Fraction) -> float | None:
    """The seconds since 00:00:00:00, by an SMPTE timecode. With a semicolon, it drops frame numbers."""
    text = next((value for key, value in tags.items() if key.lower() == "timecode"), "")
    if not (match := re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;.])(\d{1,3})", text)):
        return None
    minutes, nominal = 60 * int(match[1]) + int(match[2]), round(rate)
    dropped = 0 if match[4] == ":" else nominal // 30 * 2 * (minutes - minutes // 10)
    return float(((60 * minutes + int(match[3])) * nominal + int(match[5]) - dropped) / rate)


def _parsed(text: str) -> datetime | None:
    if not (match := TIME.search(text)):
        return None
    with suppress(ValueError):
        zone = datetime.strptime(match[8], "%z").tzinfo if match[8] else None
        time = datetime.strptime("".join(match.groups()[:6]), "%Y%m%d%H%M%S")
        return time.replace(tzinfo=zone) + timedelta(seconds=float(match[7] or 0))
    return None
