"""Writing files whole or not at all, checksums, and the cache folder."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import platformdirs

PathLike = str | os.PathLike[str]

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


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


def content_checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(*values: object) -> str:
    """A SHA-256 of plain values that is the same on every machine."""
    return content_checksum(msgspec.msgpack.encode(values, order="sorted"))


def cache_folder() -> Path:
    return Path(os.environ.get("COMPBENCH_CACHE") or platformdirs.user_cache_path("compbench"))
