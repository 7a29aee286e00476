"""Reading and writing the files that users keep."""

import fcntl
import io
import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from wa_rectify.errors import InputError
from wa_rectify.io.files.yaml_text import from_yaml, to_yaml

FilePath: TypeAlias = str | os.PathLike[str]
MAX_TEXT_BYTES = 1 << 20
_unfinished: set[Path] = set()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """An atomic write. Gives a temporary path, which replaces `path` once it is complete and on disk."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    _unfinished.add(temporary)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
        # Sync the folder, so that the rename survives a power cut. Some file systems cannot.
        with suppress(OSError), descriptor_of(target.parent) as folder:
            os.fsync(folder)
    except OSError as error:
        raise _write_error(path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
        _unfinished.discard(temporary)


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Makes the folder of `path` and locks it against other processes. Fails early if it is not writable."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise _write_error(path, error) from None
    with ExitStack() as stack:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(stack.enter_context(descriptor_of(path.parent)), fcntl.LOCK_EX)
        yield


def _write_error(path: FilePath, error: OSError) -> InputError:
    cause = error.strerror or error
    return InputError(f"Cannot write {path}: {cause}. Check the folder's permissions and free space.")


def discard_unfinished() -> None:
    """Deletes the temporary files, for a process that exits without running its `finally` blocks."""
    for temporary in _unfinished.copy():
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def descriptor_of(path: Path) -> Iterator[int]:
    """A read-only descriptor of a file or a folder, to sync or lock it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def read_bytes(path: FilePath, what: str, max_bytes: int) -> bytes:
    """Refuses a file of over `max_bytes` bytes. `what` is the kind of file, for error messages."""
    try:
        with Path(path).open("rb") as file:
            # A device or a pipe has no size, and may have no end.
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > max_bytes else file.read((size or max_bytes) + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read the {what} {path}: {cause}. Check the path.") from None
    if max(size, len(data)) > max_bytes:
        raise InputError(f"The {what} {path} is over the limit of {max_bytes >> 20} MiB. Check the path.")
    return data


def read_text(path: FilePath, what: str, remedy: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """From UTF-8 or UTF-16, with or without a byte order mark, and with any line endings."""
    data = read_bytes(path, what, max_bytes)
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of the {what} {path} is not UTF-8 text. Save the file as UTF-8, or {remedy}."
        ) from None


def parsed(text: str, parse: Callable[[str], Any], path: FilePath, what: str, remedy: str) -> dict[Any, Any]:
    """The mapping that `parse` finds in a file's text. `remedy` tells the user how to replace the file."""
    try:
        content = parse(text)
    except ValueError as error:
        raise InputError(f"The {what} {path} is damaged ({error}). Fix it, or {remedy}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is empty, or is not a {what}. Check the path, or {remedy}.")
    return content


def read_yaml(path: FilePath, what: str, remedy: str = "write it afresh") -> dict[Any, Any]:
    return parsed(read_text(path, what, remedy), from_yaml, path, what, remedy)


def write_yaml(path: FilePath, content: dict[str, Any], comment: str = "") -> None:
    with replacing(path) as temporary:
        temporary.write_text(comment + to_yaml(content), encoding="utf-8")


def file_and_name(text: FilePath) -> tuple[str, str]:
    """Splits FILE:NAME. The path of an existing file is not split, even if it contains a colon."""
    file, _, name = os.fspath(text).rpartition(":")
    return (file, name) if os.path.lexists(file) and not os.path.lexists(text) else (os.fspath(text), "")
