"""The syntaxes of calibration files. Each is parsed to nested mappings and lists."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from wa_rectify.camera.formats.ocamcalib import from_ocamcalib, is_ocamcalib
from wa_rectify.io.files.yaml_text import MAX_DEPTH, from_yaml


@dataclass(frozen=True)
class Syntax:
    parse: Callable[[str], Any]
    entry: str
    """How to tell a user to add a key and its value."""


def syntax_of(text: str) -> Syntax:
    """Detected by content, since ROS's INI is also called ost.txt, and OpenCV's YAML has many suffixes."""
    if text.lstrip().startswith("<"):
        return Syntax(_from_opencv_xml, "`<{0}>{1}</{0}>`")
    if re.search(r"(?im)^[ \t]*\[[ \t]*image[ \t]*\]", text):
        return Syntax(_from_ros_ini, "the line `{0}` with the line `{1}` under it")
    if is_ocamcalib(text):
        return Syntax(from_ocamcalib, "`{1}`")
    return Syntax(from_yaml, '`"{0}": "{1}",`' if text.lstrip().startswith("{") else "`{0}: {1}`")


def _from_opencv_xml(text: str) -> Any:
    """cv2.FileStorage is not used, because it overflows the stack on deep nesting."""
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which OpenCV never does")
    try:
        return _content(ElementTree.fromstring(text.lstrip()), 0)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None


def _content(element: ElementTree.Element, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    if not len(element):
        return _one_or_all((element.text or "").replace('"', "").split())
    if element[0].tag == "_":
        return [_content(child, depth + 1) for child in element]
    children: dict[str, Any] = {}
    for child in element:
        _add(children, child.tag, _content(child, depth + 1))
    return children


def _from_ros_ini(text: str) -> dict[str, Any]:
    """configparser cannot read this INI: each key has a line to itself, and its numbers follow.

    An [image] section gives the size of the camera whose section comes next.
    """
    sections: list[tuple[str, dict[str, list[str]]]] = []
    words = None
    for number, whole_line in enumerate(text.splitlines(), 1):
        line = re.split("[#;]", whole_line)[0].strip()
        if line.startswith("[") and line.endswith("]"):
            sections.append((line[1:-1].strip(), {}))
            words = None
        elif sections and line[:1].isalpha() and words != [] and not re.match(r"(?i)(nan|inf)\b", line):
            key, *rest = re.split(r"[=:]|\s(?=[-+.\d])", line, maxsplit=1)
            words = "".join(rest).split()
            _add(sections[-1][1], key.strip(), words)
        elif words is not None:
            words += line.split()
        elif line:
            raise ValueError(f"line {number} belongs to no section or key")
    cameras: dict[str, Any] = {}
    image: dict[str, Any] = {}
    for name, section in sections:
        values = {key: _one_or_all(tokens) for key, tokens in section.items()}
        if name.lower() == "image":
            image = values
        elif name.lower() != "externals":
            _add(cameras, name, image | values)
    return cameras


def _one_or_all(words: list[str]) -> str | list[str]:
    return words[0] if len(words) == 1 else words


def _add(mapping: dict[str, Any], key: str, value: Any) -> None:
    if key in mapping:
        raise ValueError(f"{key!r} is given twice")
    mapping[key] = value
