"""A photograph's tags: Photo Sphere XMP, and the time of filming in EXIF."""

import io
import struct
from datetime import datetime
from typing import Any

import PIL.Image
from PIL.PngImagePlugin import PngInfo

from wa_rectify.arrays import Image
from wa_rectify.views.sphere import Sphere

LOSSLESS_FORMATS = {".png": "PNG", ".webp": "WEBP", ".tif": "TIFF", ".tiff": "TIFF"}
_EXIF_BLOCK, _EXIF_VERSION, _XMP = 0x8769, 0x9000, 700
_TIME, _ZONE, _FRACTION = 0x9003, 0x9011, 0x9291
_XMP_PACKET = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/">{}'
    '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
)


def tagged_jpeg(jpeg: bytes, sphere: Sphere | None, filmed_at: datetime | None) -> bytes:
    """Pillow before 11 cannot write XMP into a JPEG. The segments follow OpenCV's JFIF one."""
    blocks = [_exif(filmed_at)] if filmed_at else []
    blocks += [b"http://ns.adobe.com/xap/1.0/\0" + _xmp(sphere)] if sphere else []
    segments = b"".join(struct.pack(">HH", 0xFFE1, len(block) + 2) + block for block in blocks)
    jfif_end = 4 + int.from_bytes(jpeg[4:6], "big")
    return jpeg[:jfif_end] + segments + jpeg[jfif_end:]


def tagged_lossless(image: Image, suffix: str, sphere: Sphere | None, filmed_at: datetime | None) -> bytes:
    """Compressed for speed, as OpenCV does it."""
    kind, xmp = LOSSLESS_FORMATS[suffix], _xmp(sphere) if sphere else b""
    options: dict[str, Any] = {"exif": _exif(filmed_at)} if filmed_at else {}
    if kind == "PNG":
        options |= {"compress_level": 1, "pnginfo": PngInfo()}
        if xmp:
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp.decode())
    elif kind == "WEBP":
        options |= {"lossless": True, "xmp": xmp}
    else:
        # A compressed TIFF can have no EXIF block in Pillow, so the time goes where TIFF/EP puts it.
        tags = (_time_tags(filmed_at) if filmed_at else {}) | ({_XMP: xmp} if xmp else {})
        options = {"compression": "tiff_lzw", "tiffinfo": tags}
    file = io.BytesIO()
    PIL.Image.fromarray(image[..., ::-1]).save(file, kind, **options)
    return file.getvalue()


def _xmp(sphere: Sphere) -> bytes:
    pose = {"PosePitchDegrees": sphere.pitch_deg, "PoseRollDegrees": sphere.roll_deg}
    tags = {"UsePanoramaViewer": True, **sphere.tags(), **pose}
    return _XMP_PACKET.format("".join(f"<GPano:{k}>{v}</GPano:{k}>" for k, v in tags.items())).encode()


def _exif(filmed_at: datetime) -> bytes:
    exif = PIL.Image.Exif()
    exif[_EXIF_BLOCK] = {_EXIF_VERSION: b"0231", **_time_tags(filmed_at)}
    return exif.tobytes()


def _time_tags(filmed_at: datetime) -> dict[int, str | bytes]:
    zone = filmed_at.strftime("%z")
    tags = {
        _TIME: filmed_at.strftime("%Y:%m:%d %H:%M:%S"),
        _ZONE: zone and f"{zone[:3]}:{zone[3:5]}",
        _FRACTION: f"{filmed_at.microsecond:06}".rstrip("0"),
    }
    return {tag: text for tag, text in tags.items() if text}
