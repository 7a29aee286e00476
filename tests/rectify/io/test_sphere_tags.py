"""The 360° tags and the time of filming, read back by FFmpeg and Pillow."""

import re
import struct
from datetime import datetime, timedelta, timezone
from fractions import Fraction

import av
import numpy as np
import PIL.Image
import pytest

from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.io.files.filming_time import filmed_at
from wa_rectify.io.files.image_file import read_image, write_image
from wa_rectify.io.files.tags import Tags
from wa_rectify.io.files.video_writer import VIDEO_SUFFIXES, write_planes
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.views.framing import canvas_of
from wa_rectify.views.sphere import Sphere
from wa_rectify.views.view import Framing

FILMED_AT = datetime(2026, 5, 17, 14, 3, 9, 250000, timezone(timedelta(hours=2)))
WHOLE, PART = [[-180, -90], [180, 90]], [[-90, -30], [135, 60]]
PART_TAGS = {
    "CroppedAreaImageWidthPixels": "90",
    "CroppedAreaImageHeightPixels": "36",
    "FullPanoWidthPixels": "144",
    "FullPanoHeightPixels": "72",
    "CroppedAreaLeftPixels": "36",
    "CroppedAreaTopPixels": "24",
}


def canvas(bounds_deg, angles_deg=(0, 0, 0), **view):
    """2.5° to a pixel."""
    framing = Framing(**{"projection": "equirectangular", **view})
    return canvas_of(np.radians(bounds_deg), framing, 72 / np.pi, from_yaw_pitch_roll(*angles_deg), (0, 0, 0))


def picture(view):
    return np.full((view.height, view.width, 3), (200, 100, 30), np.uint8)


def write(path, view):
    write_planes(path, enumerate([to_planes(picture(view))] * 3), Fraction(25), tags=Tags(view, FILMED_AT))
    return path


def mapping_of(path):
    """FFmpeg's AVSphericalMapping: the angles in degrees, then the left, top, right and bottom margins."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        found = frame.side_data.get("SPHERICAL")
    return found and list(struct.unpack_from("4x3i4I", bytes(found)) / np.repeat([2**16, 2**32], [3, 4]))


def xml_tags(path, prefix):
    return dict(re.findall(rf"<{prefix}:(\w+)>([^<]*)<", path.read_bytes().decode("latin-1")))


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_a_video_says_where_on_the_sphere_it_lies_and_when_it_was_filmed(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert mapping_of(write(path, canvas(WHOLE))) == [0] * 7
    assert mapping_of(write(path, canvas(PART))) == pytest.approx([0, 0, 0, 1 / 4, 1 / 3, 1 / 8, 1 / 6])
    assert xml_tags(path, "GSpherical").items() >= {"Spherical": "true", **PART_TAGS}.items()
    with av.open(str(path)) as container:
        assert container.metadata["creation_time"].startswith("2026-05-17T12:03:09")
        assert "comment" not in container.metadata and not container.streams.audio
        frames = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert len(frames) == 3 and np.abs(frames[-1] - picture(canvas(PART)).astype(int)).max() < 6

    assert mapping_of(write(path, canvas(WHOLE, (70, 20, -5)))) == [0, 20, -5, 0, 0, 0, 0]
    assert not xml_tags(path, "GSpherical")
    assert not mapping_of(write(path, canvas(PART, projection="cylindrical")))


@pytest.mark.parametrize("suffix", [".jpg", ".PNG", ".webp", ".tif"])
def test_a_photograph_says_the_same(tmp_path, suffix):
    path, view = tmp_path / f"out{suffix}", canvas(PART, (70, 20, -5))
    write_image(path, picture(view), tags=Tags(view, FILMED_AT))
    pose = {"ProjectionType": "equirectangular", "PosePitchDegrees": "20.0", "PoseRollDegrees": "-5.0"}
    assert xml_tags(path, "GPano").items() >= (PART_TAGS | pose).items()
    assert filmed_at(path).isoformat() == FILMED_AT.isoformat()
    assert np.abs(read_image(path) - picture(view).astype(int)).max() <= 2 * (suffix == ".jpg")

    write_image(path, picture(view), tags=Tags(canvas(PART, projection="cylindrical")))
    with PIL.Image.open(path) as plain:
        assert not xml_tags(path, "GPano") and not plain.getexif().get_ifd(0x8769)


def test_an_odd_sphere_is_still_whole_and_a_padded_one_is_no_sphere():
    assert Sphere.of(canvas(WHOLE, size="145x73"), (146, 74)).margins == (0, 0, 0, 0)
    padded = canvas(WHOLE, size="144x144", keep_proportions=True, crop="all")
    assert Sphere.of(padded, padded.size) is None
