"""A dataset on disk, and its folds."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from compbench.benchmark.answers import ANSWERS_FILE, Answers, parse_answers
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.grid import Grid
from compbench.benchmark.manifest import SPLITS, Manifest, Split, read_manifest
from compbench.benchmark.samples import index_file

if TYPE_CHECKING:
    from compbench.benchmark.pairs import Pairs


@dataclass(frozen=True)
class Fold:
    """The task with one cell held out: `train` and `validation` lack it, and `test` has every cell."""

    held_out: str
    train: "Pairs"
    validation: "Pairs"
    test: "Pairs"


@dataclass(frozen=True, eq=False)
class Dataset:
    folder: Path
    manifest: Manifest = field(repr=False)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @cached_property
    def grid(self) -> Grid:
        return self.manifest.grid

    @cached_property
    def answers(self) -> Answers:
        return parse_answers(self.grid, self._read_checked(ANSWERS_FILE).decode())

    def pairs(self, split: Split) -> "Pairs":
        """All the pairs of a split, with the cells mixed. `test` is in the order of its shards."""
        from compbench.benchmark.pairs import Pairs  # Needs OpenCV, which scoring does without.

        if split not in SPLITS:
            raise CompbenchError(f"unknown split {split!r}. Known: {', '.join(SPLITS)}")
        entries = np.load(io.BytesIO(self._read_checked(index_file(split))))
        shards = tuple(self.folder / shard.path for shard in self.manifest.shards)
        for path, shard in zip(shards, self.manifest.shards, strict=True):
            if shard.split == split and (not path.is_file() or path.stat().st_size != shard.bytes):
                raise _damaged(path)
        return Pairs(self.grid, shards, entries)

    def fold(self, held_out: str) -> Fold:
        cell = self.grid.cell_index(held_out)
        train, validation, test = self._splits
        return Fold(
            self.grid.cells[cell],
            train.select(train.cells != cell),
            validation.select(validation.cells != cell),
            test,
        )

    @property
    def folds(self) -> list[Fold]:
        return [self.fold(cell) for cell in self.grid.cells]

    @cached_property
    def _splits(self) -> list["Pairs"]:
        return [self.pairs(split) for split in SPLITS]

    def _read_checked(self, name: str) -> bytes:
        path = self.folder / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise _damaged(path)
        return content


def _damaged(path: Path) -> CompbenchError:
    return CompbenchError(
        f"{path} is missing or is not what the manifest records. "
        "Restore it, or run `compbench generate` again with --overwrite."
    )


def open_dataset(folder: PathLike) -> Dataset:
    """Open the folder that `compbench generate` made, such as `data/mujoco`."""
    return Dataset(Path(folder).absolute(), read_manifest(Path(folder)))
