"""The folder of cached features: what is in it, and clearing it."""

import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock

from compbench.benchmark.files import cache_folder

LABEL_FILE = "label.json"


class Label(msgspec.Struct, frozen=True):
    dataset: str
    encoder: str
    precision: str
    token_shape: tuple[int, int]


class CachedFeatures(NamedTuple):
    folder: Path
    label: Label
    bytes: int


def features_folder() -> Path:
    return cache_folder() / "features"


def folder_lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def cached_features() -> list[CachedFeatures]:
    """One entry for each dataset and encoder."""
    return [
        CachedFeatures(
            path.parent,
            msgspec.json.decode(path.read_bytes(), type=Label),
            sum(file.stat().st_size for file in path.parent.iterdir()),
        )
        for path in sorted(features_folder().glob(f"*/{LABEL_FILE}"))
    ]


def clear_features() -> int:
    """Delete all cached features, and give the bytes freed. Downloads are kept."""
    entries = cached_features()
    for entry in entries:
        with folder_lock(entry.folder):
            shutil.rmtree(entry.folder)
    return sum(entry.bytes for entry in entries)
