"""Finding the cameras in a calibration file, whatever its keys are called and however they are nested."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from wa_rectify.camera.formats.dialects import in_usual_keys
from wa_rectify.errors import InputError
from wa_rectify.options.base import refuse_misspelt

# Each field's other names, in order of preference. OpenCV leaves the names to whoever writes the file.
_NAMES = {
    "camera_matrix": "camera_mat intrinsic_matrix intrinsics mtx k m",
    "distortion_coefficients": "distortion_coeffs dist_coeffs dist_coefs dist_coeff distortion dist d",
    "distortion_model": "distortion_type dist_model",
    "camera_model": "camera_type model_type model",
    "fisheye_model": "fisheye",
    "image_width": "width",
    "image_height": "height",
    "image_size": "resolution img_size frame_size camera_resolution dim",
    "camera_name": "",
    "offsets": "",
    "xi": "",
    "alpha": "",
    "beta": "",
    "rostopic": "",
    "T_cn_cnm1": "",
    "T_cam_imu": "",
    "T_imu_cam": "",
}
_FIELDS = {
    name.replace("_", "").lower(): (rank, field)
    for field, others in _NAMES.items()
    for rank, name in enumerate([field, *others.split()])
}
_MATRICES = {"camera_matrix", "distortion_coefficients"}
_TABLES = {*_MATRICES, "image_size", "offsets", "T_cn_cnm1", "T_cam_imu", "T_imu_cam"}
# A stereo pair's keys are on one level: K1 and K2, or left_camera_matrix and right_camera_matrix.
_SIDED = re.compile(r"(left|right)?(.*?)(left|right|\d{1,2}|[lr])?")
MAX_CAMERAS_IN_FILE = 64


def all_cameras(content: dict[Any, Any]) -> dict[str, Mapping[str, Any]]:
    """Each camera's fields, by its name."""
    found = list(islice(_cameras(content, (), {}), MAX_CAMERAS_IN_FILE + 1))
    if len(found) > MAX_CAMERAS_IN_FILE:
        raise InputError(f"It holds over {MAX_CAMERAS_IN_FILE} cameras. Copy one to a file of its own.")
    cameras = dict(found)
    if len(cameras) < len(found):
        raise InputError("Two of its cameras have the same name. Give each a name of its own.")
    if not cameras:
        raise InputError(
            "It has no camera_matrix, K or intrinsics. Give a calibration by ROS, OpenCV, Kalibr, Basalt, "
            "OCamCalib or Gyroflow."
        )
    return cameras


def chosen_camera(cameras: Mapping[str, Mapping[str, Any]], file: str, name: str) -> dict[str, Any]:
    """The fields of the file's only camera, or of the one that has `name` as its name or a part of it."""
    matching = [name] if name in cameras else [path for path in cameras if f"/{name}/" in f"/{path}/"]
    matching = (matching or [path for path in cameras if path == f"cam{name}"]) if name else list(cameras)
    if len(matching) == 1:
        return dict(cameras[matching[0]])
    names = list(cameras)
    if names == [""]:
        raise InputError(f"Its only camera has no name. Give {file} alone.")
    raise InputError(
        f"It holds the camera{'s' * (len(names) > 1)} {', '.join(path or '(unnamed)' for path in names)}. "
        f"Choose one, as in {file}:{names[-1]}."
    )


def _cameras(
    node: Any, path: tuple[str, ...], outer: Mapping[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each camera, named by its path in the file. Nested cameras inherit a size or a model."""
    if isinstance(node, list):
        named = [(item.get("name", i), item) for i, item in enumerate(node) if isinstance(item, dict)]
        for name, item in named:
            yield from _cameras(item, (*path, str(name)), outer)
    if not isinstance(node, dict):
        return
    sides, others = _group_keys(in_usual_keys(node))
    common = sides.pop("", {})
    sides = {side: side_fields for side, side_fields in sides.items() if side_fields.keys() & _MATRICES}
    shared = {**outer, **{field: value for field, value in common.items() if field not in _MATRICES}}
    found = ({"": common} if common.keys() & _MATRICES else {}) | sides
    for side, side_fields in found.items():
        fields = ChainMap(side_fields, shared)
        _check_spelling(others, fields)
        yield "/".join(filter(None, (*path, side))) or str(fields.get("camera_name", "")), fields
    for key, child in others.items():
        yield from _cameras(child, (*path, key), shared)


def _group_keys(node: dict[Any, Any]) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """The fields of each side of a stereo pair, with "" for those of no side, and all other keys."""
    known, others = [], {}
    for key, value in node.items():
        word = re.sub(r"[\W_]", "", str(key)).lower()
        sided = None if word in _FIELDS else _SIDED.fullmatch(word)
        side, word = (sided[1] or sided[3] or "", sided[2]) if sided else ("", word)
        rank, field = _FIELDS.get(word, (0, ""))
        if field and _can_be(field, value, is_main_name=not rank):
            known.append((rank, side, field, value))
        else:
            others[str(key)] = value
    sides: dict[str, dict[str, Any]] = defaultdict(dict)
    for _, side, field, value in sorted(known, key=lambda entry: entry[0]):
        sides[side].setdefault(field, value)
    return sides, others


def _can_be(field: str, value: object, *, is_main_name: bool) -> bool:
    """Names are ambiguous: K1 may be a single coefficient, and fisheye1 a section with a camera."""
    if field in _MATRICES and not is_main_name:
        if isinstance(value, dict):
            return bool(value.keys() & {"rows", "data"})
        return isinstance(value, list) and not any(isinstance(item, dict) for item in value)
    return field in _TABLES or not isinstance(value, dict) or (field == "xi" and "data" in value)


def _check_spelling(others: dict[str, Any], fields: Mapping[str, Any]) -> None:
    needed = [*_MATRICES, "distortion_model"]
    needed += [] if "image_size" in fields else ["image_width", "image_height"]
    needed += [] if {"image_width", "image_height"} & fields.keys() else ["image_size"]
    names = [name for field in needed if field not in fields for name in (field, *_NAMES[field].split())]
    sections = [key for key, value in others.items() if isinstance(value, dict)]
    try:
        refuse_misspelt(others, [name for name in names if len(name) > 4])
        refuse_misspelt(sections, [] if "offsets" in fields else ["offsets"])
    except ValueError as error:
        raise InputError(f"It has the {error}") from None
