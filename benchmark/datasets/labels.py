"""The test labels, in one small file, so that scoring opens no shard."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.grid import Grid

LABELS_FILE = "test_labels.csv"
GROUPS_FILE = "test_groups.json"
KEY_FORMAT = 1
KEYS_FOLDER = "answer-keys"
LABEL_COLUMNS = ("id", "scene", "support", "operation")


@dataclass(frozen=True, eq=False)
class Labels:
    """The test pairs in the order of the shards, with the scene number and the cell of each."""

    grid: Grid
    ids: list[str]
    scenes: NDArray[np.intp]
    cells: NDArray[np.intp]
    scene_names: list[str]

    @cached_property
    def by_scene(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The pairs' positions sorted by scene, and where in that order each scene starts."""
        order = np.argsort(self.scenes, kind="stable")
        return order, np.searchsorted(self.scenes[order], np.arange(self.scene_count + 1))

    @cached_property
    def scene_count(self) -> int:
        return int(self.scenes.max()) + 1


class AnswerKey(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the host of a private test keeps, outside the dataset's folder."""

    format: int
    dataset: str
    fingerprint: str
    seed: int
    labels: str
    """The text that `LABELS_FILE` has in a public dataset."""
    groups: dict[str, str] = {}
    """The group of each test scene, as in `GROUPS_FILE`. Keys written by 0.2.0 have none."""


def usual_key_file(dataset_folder: Path, name: str, fingerprint: str) -> Path:
    """Named by the fingerprint, so that no later dataset's key can replace it."""
    return dataset_folder.parent / KEYS_FOLDER / f"{name}-{fingerprint[:12]}.json"


def format_labels(grid: Grid, pairs: Iterable[tuple[str, str, int]]) -> str:
    """Write the id, scene and cell of each pair."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(LABEL_COLUMNS)
    table.writerows((pair_id, scene, *grid.cells[cell].split("-")) for pair_id, scene, cell in pairs)
    return text.getvalue()


def parse_labels(grid: Grid, text: str) -> Labels:
    rows = csv.reader(io.StringIO(text))
    next(rows)
    ids, scenes, supports, operations = zip(*rows, strict=True)
    # Numbered by name, so that intervals do not depend on how the pairs were sharded.
    names = sorted(set(scenes))
    scene_numbers = {scene: number for number, scene in enumerate(names)}
    cell_numbers = {tuple(name.split("-")): cell for cell, name in enumerate(grid.cells)}
    return Labels(
        grid,
        list(ids),
        np.array([scene_numbers[scene] for scene in scenes]),
        np.array([cell_numbers[cell] for cell in zip(supports, operations, strict=True)]),
        names,
    )
