"""Writing files whole or not at all, checksums, and the cache folder."""

import errno
import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import platformdirs

from compbench.utils.errors import CompbenchError

PathLike = str | os.PathLike[str]

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

_TEXT_SUFFIXES = ".csv", ".json", ".md"


def check_output(path: Path, overwrite: bool, is_replaceable: Callable[[Path], bool] = lambda _: False) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would destroy a user's file.

    Args:
        path: The file that a command is about to write.
        overwrite: Whether the user has allowed an existing file to be replaced.
        is_replaceable: Tells whether an existing file is one that the command could simply make again.
    """
    if path.is_dir():
        raise CompbenchError(f"{path} is a folder. Give the name of a file.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise CompbenchError(f"cannot write {path}: {parent} is not a writable folder.")
    if path.exists() and not (overwrite or is_replaceable(path)):
        raise CompbenchError(f"{path} already exists. Pass --overwrite to replace it, or choose another path.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporaries(folder: Path) -> None:
    for temporary in folder.rglob(".*.tmp"):
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_checked(path: Path, sha256: str | None) -> bytes | None:
    """Return a small file's content if it has this checksum, and None if it is missing or has changed.

    Git on Windows checks text files out with CRLF line ends. That is undone here, and does not count as a change.
    """
    if not path.is_file():
        return None
    stored = path.read_bytes()
    return next((each for each in (stored, stored.replace(b"\r\n", b"\n")) if content_checksum(each) == sha256), None)


def has_checksum(path: Path, sha256: str) -> bool:
    """Check that a file of any size exists and has this checksum, as `read_checked` does."""
    if path.suffix in _TEXT_SUFFIXES:
        return read_checked(path, sha256) is not None
    return path.is_file() and checksum(path) == sha256


def content_checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(*values: object) -> str:
    """A SHA-256 of plain values that is the same on every machine."""
    return content_checksum(msgspec.msgpack.encode(values, order="sorted"))


def cache_folder() -> Path:
    return Path(os.environ.get("COMPBENCH_CACHE") or platformdirs.user_cache_path("compbench"))
