"""The cache of patch tokens: a store for each encoder, with a row for each image that it has seen in any dataset."""

import math
import shutil
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock

from compbench.benchmark.files import cache_folder, pretty_json, write_whole

LABEL_FILE = "label.json"
KEY_BYTES = 16


class Label(msgspec.Struct, frozen=True):
    encoder: str
    precision: str
    token_shape: tuple[int, int]


class CachedFeatures(NamedTuple):
    folder: Path
    label: Label
    bytes: int


@dataclass(frozen=True)
class Store:
    """Both files only grow, and a key is written after its row. So reading needs no lock."""

    folder: Path
    label: Label

    @property
    def tokens_file(self) -> Path:
        """A new one has a new name, so that a run which outlives a clearing of the cache cannot read other rows."""
        return next(self.folder.glob("*.f16"), self.folder / f"{uuid.uuid4().hex}.f16")

    def rows(self) -> dict[bytes, int]:
        """Where each image's tokens are, by its key."""
        if not (self._keys_file.exists() and self.tokens_file.exists()):
            return {}
        keys = self._keys_file.read_bytes()
        count = min(len(keys) // KEY_BYTES, self.tokens_file.stat().st_size // self._row_bytes)
        return {keys[row * KEY_BYTES : (row + 1) * KEY_BYTES]: row for row in range(count)}

    def locked(self) -> FileLock:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_suffix(".lock"))

    def extend(self, batches: Iterable[tuple[Sequence[bytes], memoryview]]) -> None:
        """Add new keys and their tokens, in place of whatever an interrupted run left unfinished. Hold the lock."""
        write_whole(self.folder / LABEL_FILE, pretty_json(self.label))
        count = len(self.rows())
        with self._keys_file.open("ab") as keys_file, self.tokens_file.open("ab") as tokens_file:
            keys_file.truncate(count * KEY_BYTES)
            tokens_file.truncate(count * self._row_bytes)
            for keys, tokens in batches:
                for file, content in ((tokens_file, tokens), (keys_file, b"".join(keys))):
                    file.write(content)
                    file.flush()

    @property
    def _keys_file(self) -> Path:
        return self.folder / "keys"

    @property
    def _row_bytes(self) -> int:
        return 2 * math.prod(self.label.token_shape)


def features_folder() -> Path:
    return cache_folder() / "features"


def cached_features() -> list[CachedFeatures]:
    """One entry for each encoder and image size."""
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
        with Store(entry.folder, entry.label).locked():
            shutil.rmtree(entry.folder)
    return sum(entry.bytes for entry in entries)
