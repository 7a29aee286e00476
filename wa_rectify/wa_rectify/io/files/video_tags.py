"""Google's Spherical Video tags, V1 and V2.

PyAV cannot set a stream's side data, and FFmpeg writes neither V1 nor, in a MOV, V2. So we add the boxes to
an MP4's index ourselves. Matroska gets its Projection from FFmpeg, by way of a small tagged MP4.
"""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from av.container import OutputContainer

from wa_rectify.views.sphere import SOFTWARE, Sphere

_V1_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_V1_XML = (
    '<?xml version="1.0"?><rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">{}</rdf:SphericalVideo>'
)
_ROOM_BYTES = 2000
# From the video's track to its sample entry: each box, and the bytes that come before its children.
_TO_SAMPLE_ENTRY = ((b"mdia", 0), (b"minf", 0), (b"stbl", 0), (b"stsd", 8), (b"avc1", 78))


def v1_xml(sphere: Sphere) -> str:
    """Empty for a tilted view, since V1 has no pose."""
    tags = {"Spherical": "true", "Stitched": "true", **sphere.tags()}
    elements = "".join(f"<GSpherical:{name}>{value}</GSpherical:{name}>" for name, value in tags.items())
    return _V1_XML.format(elements) if sphere.is_level else ""


def reserve_room(container: OutputContainer) -> None:
    """`tag_mp4` takes this comment's place in the index, so that no frame has to move."""
    container.metadata["comment"] = "-" * _ROOM_BYTES


def tag_mp4(file: BinaryIO, sphere: Sphere) -> None:
    """Also for a MOV, or the start of a fragmented file. Its first track must be the video."""
    start, size = next((start, size) for kind, start, size in _boxes(file) if kind == b"moov")
    file.seek(start + 8)
    children = [(kind, body) for kind, body in _children(file.read(size - 8)) if kind != b"udta"]
    index = next(index for index, (kind, _) in enumerate(children) if kind == b"trak")
    v1 = _box(b"uuid", _V1_UUID + xml.encode()) if (xml := v1_xml(sphere)) else b""
    children[index] = b"trak", _inserted(children[index][1], _TO_SAMPLE_ENTRY, _sv3d(sphere)) + v1
    body = b"".join(_box(*child) for child in children)
    file.seek(start)
    file.write(_box(b"moov", body + _box(b"free", bytes(size - len(body) - 16))))


def _sv3d(sphere: Sphere) -> bytes:
    """Each box begins with a version of 0. Angles are 16.16 fixed point, and margins are 0.32."""
    pose = struct.pack(">4x3i", *(round(angle * 2**16) for angle in (0, sphere.pitch_deg, sphere.roll_deg)))
    bounds = struct.pack(">4x4I", *(int(share * 2**32) for share in sphere.margins))
    header = _box(b"svhd", bytes(4) + SOFTWARE.encode() + b"\0")
    return _box(b"sv3d", header + _box(b"proj", _box(b"prhd", pose) + _box(b"equi", bounds)))


def _inserted(data: bytes, path: tuple[tuple[bytes, int], ...], new: bytes) -> bytes:
    """`new` goes into the box at `path`, after its first child: the codec's own, before any optional one."""
    if not path:
        first_end = int.from_bytes(data[:4], "big")
        return data[:first_end] + new + data[first_end:]
    wanted, skip = path[0]
    return b"".join(
        _box(kind, body[:skip] + _inserted(body[skip:], path[1:], new) if kind == wanted else body)
        for kind, body in _children(data)
    )


def _box(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body) + 8, kind) + body


def _children(data: bytes) -> list[tuple[bytes, bytes]]:
    return [(kind, data[start + 8 : start + size]) for kind, start, size in _boxes(BytesIO(data))]


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each one's kind, start and size. Only frames can need a 64-bit size, and our index comes first."""
    start = file.seek(0)
    while header := file.read(8):
        size, kind = struct.unpack(">I4s", header)
        yield kind, start, size
        start = file.seek(start + size)
