"""The feature cache: its entries, their leases, and the eviction of the least recently used."""

import logging
import os
import re
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from compbench.utils.errors import CompbenchError, quoted, unknown_name
from compbench.utils.files import cache_folder, pretty_json, write_whole
from compbench.utils.names import gigabytes, slug

LABEL_FILE = "label.json"
LIMIT_VARIABLE = "COMPBENCH_CACHE_LIMIT"
DEFAULT_LIMIT_GB = 20
KEY_DIGITS = 32

logger = logging.getLogger(__name__)


class Label(msgspec.Struct, frozen=True):
    """What an entry holds. It is only shown to users, and nothing is looked up by it."""

    encoder: str = "unknown"
    precision: str = ""
    layer: int | None = None
    image_size: int | None = None
    model: str = ""
    """A short digest of the weights and the preprocessing, which tells checkpoints of one name apart."""


class CachedFeatures(NamedTuple):
    """One entry of the cache: the tokens of one layer of one encoder, for images of one size."""

    folder: Path
    label: Label
    bytes: int
    last_used: datetime


class Lease:
    """Keeps an entry from being deleted until it is released or its process ends. Any number may be held at once."""

    def __init__(self, key: str, label: Label) -> None:
        name = slug(f"{label.encoder[-80:]} layer{label.layer} {label.precision} {label.image_size}px")
        with _bookkeeping():
            # The same weights under another name share the entry.
            existing = features_folder().glob(f"*{key[:KEY_DIGITS]}")
            self.folder = next(existing, features_folder() / f"{name}-{key[:KEY_DIGITS]}")
            write_whole(self.folder / LABEL_FILE, pretty_json(label))
            self._lock = FileLock(self.folder / f"{uuid.uuid4().hex}.lease", thread_local=False)
            self._lock.acquire()

    def release(self) -> None:
        """Give the entry up, and record this as its last use."""
        if self._lock.is_locked:
            with suppress(FileNotFoundError):
                os.utime(self.folder / LABEL_FILE)
            self._lock.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)


def features_folder() -> Path:
    return cache_folder() / "features"


def cache_limit() -> int:
    """The size, in bytes, above which entries that are not in use are evicted."""
    setting = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    if not (match := re.fullmatch(r"\s*(\d{1,9}(\.\d+)?)\s*(GB?)?\s*", setting, re.IGNORECASE)):
        raise CompbenchError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 50, not {quoted(setting)}.")
    return round(float(match[1]) * 1e9)


def cached_features() -> list[CachedFeatures]:
    """List the entries of the feature cache, the least recently used first."""
    entries = []
    for folder in features_folder().glob("*" + "[0-9a-f]" * KEY_DIGITS):
        with suppress(FileNotFoundError, NotADirectoryError):  # Another process may be changing it.
            entries.append(_read_entry(folder))
    return sorted(entries, key=lambda entry: entry.last_used)


def clear_features(encoder: str | None = None) -> int:
    """Delete cached features, except those that a running job uses. Downloads are kept.

    Args:
        encoder: Delete only the entries with this encoder's name, or with this `model` digest in their label.

    Returns:
        The number of bytes freed.
    """
    with _bookkeeping():
        entries = cached_features()
        if encoder is not None:
            known = dict.fromkeys(entry.label.encoder for entry in entries)
            names = {encoder, Path(encoder).resolve().name if Path(encoder).is_dir() else encoder}
            entries = [entry for entry in entries if names & {entry.label.encoder, entry.label.model} - {""}]
            if not entries:
                raise CompbenchError(unknown_name("cached encoder", encoder, known or ["none"]))
        idle = [entry for entry in entries if not _is_leased(entry.folder)]
        for entry in idle:
            shutil.rmtree(entry.folder, ignore_errors=True)
    if len(idle) < len(entries):
        logger.warning("Kept %d of %d entries, which running jobs use.", len(entries) - len(idle), len(entries))
    return sum(entry.bytes for entry in idle)


def make_room(needed: int) -> None:
    """Evict entries until `needed` more bytes fit on the disk, and within the limit as far as leases allow."""
    with _bookkeeping():
        entries = cached_features()
        idle = [entry for entry in entries if not _is_leased(entry.folder)]
        free = shutil.disk_usage(features_folder()).free
        if needed > (available := free + sum(entry.bytes for entry in idle)):
            raise no_room(needed, available, features_folder(), "COMPBENCH_CACHE")
        excess = max(needed - free, sum(entry.bytes for entry in entries) + needed - cache_limit())
        for entry in idle:
            if excess <= 0:
                break
            shutil.rmtree(entry.folder, ignore_errors=True)
            excess -= entry.bytes


def no_room(needed: int, available: int, folder: Path, variable: str) -> CompbenchError:
    return CompbenchError(
        f"the features need {gigabytes(needed)}, and {folder} has room for {gigabytes(available)}. "
        f"Set {variable} to a folder on a larger disk, or run fewer layers or datasets at once."
    )


def _bookkeeping() -> FileLock:
    """The lock for taking a lease and for deleting entries. It is never held while images are encoded."""
    features_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(features_folder() / "entries.lock")


def _is_leased(folder: Path) -> bool:
    for path in folder.glob("*.lease"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return True
    return False


def _read_entry(folder: Path) -> CachedFeatures:
    stats = [path.stat() for path in folder.iterdir()] or [folder.stat()]
    try:
        label = msgspec.json.decode((folder / LABEL_FILE).read_bytes(), type=Label)
    except (OSError, msgspec.DecodeError):
        label = Label()
    last_used = datetime.fromtimestamp(max(stat.st_mtime for stat in stats)).astimezone()
    return CachedFeatures(folder, label, sum(stat.st_size for stat in stats), last_used)
