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

from compbench.utils.errors import CompbenchError, quoted, unknown_name_message
from compbench.utils.files import cache_folder, pretty_json, safe_file_name, write_atomically
from compbench.utils.formatting import format_gigabytes

LABEL_FILE = "label.json"
LIMIT_VARIABLE = "COMPBENCH_CACHE_LIMIT"
DEFAULT_LIMIT_GB = 20
KEY_DIGITS = 32

logger = logging.getLogger(__name__)


class CacheLabel(msgspec.Struct, frozen=True):
    """A description of a cache entry. It is only shown to users, and is not part of the entry's key."""

    encoder: str = "unknown"
    precision: str = ""
    layer: int | None = None
    image_size: int | None = None
    model: str = ""
    """A short digest of the weights and the preprocessing, which tells checkpoints of one name apart."""


class CachedFeatures(NamedTuple):
    """One entry of the cache: the tokens of one layer of one encoder, for images of one size."""

    folder: Path
    label: CacheLabel
    bytes: int
    last_used: datetime


class Lease:
    """A hold on a cache entry, which keeps it from being deleted until the lease is released or its process ends.

    The entry is created if it does not exist. Any number of leases may be held on one entry at once.
    """

    def __init__(self, key: str, label: CacheLabel) -> None:
        name = safe_file_name(f"{label.encoder[-80:]} layer{label.layer} {label.precision} {label.image_size}px")
        with _cache_lock():
            # The same weights under another name share the entry.
            existing = features_folder().glob(f"*{key[:KEY_DIGITS]}")
            self.folder = next(existing, features_folder() / f"{name}-{key[:KEY_DIGITS]}")
            write_atomically(self.folder / LABEL_FILE, pretty_json(label))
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
    """Return the folder of the feature cache."""
    return cache_folder() / "features"


def cache_limit() -> int:
    """Return the size of the cache, in bytes, above which entries that are not in use are evicted."""
    setting = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GB)
    if not (match := re.fullmatch(r"\s*(\d{1,9}(\.\d+)?)\s*(GB?)?\s*", setting, re.IGNORECASE)):
        raise CompbenchError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 50, not {quoted(setting)}.")
    return round(float(match[1]) * 1e9)


def cached_features() -> list[CachedFeatures]:
    """List the entries of the feature cache.

    An entry holds the tokens of one layer of one encoder, for images of one size.

    Returns:
        The entries, the least recently used first. Each has a `folder`, its size in `bytes`, the time it was
        `last_used`, and a `label` with its `encoder`, `layer`, `precision`, `image_size` and `model` digest.
    """
    entries = []
    for folder in features_folder().glob("*" + "[0-9a-f]" * KEY_DIGITS):
        with suppress(FileNotFoundError, NotADirectoryError):  # Another process may be changing it.
            entries.append(_read_entry(folder))
    return sorted(entries, key=lambda entry: entry.last_used)


def clear_features(encoder: str | None = None) -> int:
    """Delete cached features, except those that a running job is using. Downloaded models and datasets are kept.

    Args:
        encoder: Delete only the entries with this encoder name or this `model` digest. By default, all are deleted.

    Returns:
        The number of bytes freed.

    Raises:
        CompbenchError: No entry matches `encoder`.
    """
    with _cache_lock():
        entries = cached_features()
        if encoder is not None:
            cached_names = dict.fromkeys(entry.label.encoder for entry in entries)
            names = {encoder, Path(encoder).resolve().name if Path(encoder).is_dir() else encoder}
            entries = [entry for entry in entries if names & {entry.label.encoder, entry.label.model} - {""}]
            if not entries:
                raise CompbenchError(unknown_name_message("cached encoder", encoder, cached_names or ["none"]))
        idle = [entry for entry in entries if not _is_leased(entry.folder)]
        for entry in idle:
            shutil.rmtree(entry.folder, ignore_errors=True)
    if len(idle) < len(entries):
        logger.warning(
            "Kept %d of %d entries because running jobs are using them.", len(entries) - len(idle), len(entries)
        )
    return sum(entry.bytes for entry in idle)


def make_room(needed: int) -> None:
    """Evict unused entries until `needed` more bytes fit on the disk and, if possible, within the cache's limit."""
    with _cache_lock():
        entries = cached_features()
        idle = [entry for entry in entries if not _is_leased(entry.folder)]
        free = shutil.disk_usage(features_folder()).free
        if needed > (available := free + sum(entry.bytes for entry in idle)):
            raise no_room_error(needed, available, features_folder(), "COMPBENCH_CACHE")
        excess = max(needed - free, sum(entry.bytes for entry in entries) + needed - cache_limit())
        for entry in idle:
            if excess <= 0:
                break
            shutil.rmtree(entry.folder, ignore_errors=True)
            excess -= entry.bytes


def no_room_error(needed: int, available: int, folder: Path, variable: str) -> CompbenchError:
    """Return the error for features that do not fit in a folder, which the environment `variable` can move."""
    return CompbenchError(
        f"the features need {format_gigabytes(needed)}, and {folder} has room for {format_gigabytes(available)}. "
        f"Set {variable} to a folder on a larger disk, or run fewer layers or datasets at once."
    )


def _cache_lock() -> FileLock:
    """Return the lock for taking a lease or deleting entries. It is never held while images are encoded."""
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
        label = msgspec.json.decode((folder / LABEL_FILE).read_bytes(), type=CacheLabel)
    except OSError, msgspec.DecodeError:
        label = CacheLabel()
    last_used = datetime.fromtimestamp(max(stat.st_mtime for stat in stats)).astimezone()
    return CachedFeatures(folder, label, sum(stat.st_size for stat in stats), last_used)
