"""Safe file names, output checks, atomic writes, checksums and the location of the cache."""

import errno
import hashlib
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import platformdirs

from compbench.utils.errors import CompbenchError

PathLike = str | os.PathLike[str]

DISK_FULL_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG  # A full disk, a full quota, or a file size limit.

_MAX_NAME_BYTES = 180
_TEXT_SUFFIXES = ".csv", ".json", ".md"


def safe_file_name(text: str) -> str:
    """Turn any text into a file name that is safe on every system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_").encode()[:_MAX_NAME_BYTES].decode(errors="ignore")


def check_output(path: Path, overwrite: bool, is_replaceable: Callable[[Path], bool] = lambda _: False) -> None:
    """Raise an error if an output cannot be written, or if writing it would destroy a user's file.

    Call this before the work starts, so that no work is lost.

    Args:
        path: The file that a command is about to write.
        overwrite: Whether the user has allowed an existing file to be replaced.
        is_replaceable: Returns whether an existing file is one that the command could simply make again.
    """
    if path.is_dir():
        raise CompbenchError(f"{path} is a folder. Give the name of a file.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise CompbenchError(f"cannot write {path}: {parent} is not a writable folder.")
    if path.exists() and not (overwrite or is_replaceable(path)):
        raise CompbenchError(f"{path} already exists. Pass --overwrite to replace it, or choose another path.")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` atomically if the block finishes without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporary_files(folder: Path) -> None:
    """Delete the temporary files that interrupted atomic writes left anywhere under `folder`."""
    for temporary in folder.rglob(".*.tmp"):
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file atomically, so that a reader never sees part of it. Text is encoded as UTF-8."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def pretty_json(value: object) -> bytes:
    """Encode a value as indented JSON that ends in a newline."""
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_checked(path: Path, sha256: str | None) -> bytes | None:
    """Return a small file's content if it has this checksum, or None if it is missing or has changed.

    Git on Windows checks text files out with CRLF line endings. They are converted back, and do not count as a change.
    """
    if not path.is_file():
        return None
    stored = path.read_bytes()
    return next((each for each in (stored, stored.replace(b"\r\n", b"\n")) if content_checksum(each) == sha256), None)


def has_checksum(path: Path, sha256: str) -> bool:
    """Return whether a file of any size exists and has this checksum. Text files may have CRLF line endings."""
    if path.suffix in _TEXT_SUFFIXES:
        return read_checked(path, sha256) is not None
    return path.is_file() and checksum(path) == sha256


def content_checksum(content: bytes | memoryview) -> str:
    """Return the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def digest(*values: object) -> str:
    """Return a SHA-256 of plain values that is the same on every machine."""
    return content_checksum(msgspec.msgpack.encode(values, order="sorted"))


def cache_folder() -> Path:
    """Return `$COMPBENCH_CACHE` if it is set, or else compbench's folder in the user's cache directory."""
    return Path(os.environ.get("COMPBENCH_CACHE") or platformdirs.user_cache_path("compbench"))
