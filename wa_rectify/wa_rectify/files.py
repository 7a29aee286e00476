"""Reading and writing the files that users keep."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from wa_rectify.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]
MAX_YAML_BYTES = 1 << 20


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Gives a temporary path to write, which takes the place of `path` only once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder's permissions and free space."
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently keep the last of two values for one key."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: FilePath, what: str, remedy: str = "write it afresh") -> dict[Any, Any]:
    """The mapping in a YAML file. Errors name `what` kind of file it is, and the `remedy` for a lost one."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_YAML_BYTES:
        raise InputError(f"{path} is over {MAX_YAML_BYTES >> 20} MB, too large for a {what}. Check the path.")
    try:
        content = yaml.load(data, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = (
            f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else "it cannot be read as YAML"
        )
        raise InputError(f"The {what} {path} is damaged ({cause}). Fix it, or {remedy}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is empty, or is not a {what}. Check the path, or {remedy}.")
    return content


def write_yaml(path: FilePath, content: dict[str, Any], comment: str = "") -> None:
    text = yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
    with replacing(path) as temporary:
        temporary.write_text(comment + text, encoding="utf-8")
