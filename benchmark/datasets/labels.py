"""The test labels, which are stored in one small file so that scoring needs no shard."""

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
    """The labels of the test pairs, in the order of the shards.

    Attributes:
        grid: The dataset's grid.
        ids: The id of each pair.
        scenes: The scene of each pair, as an index into `scene_names`.
        cells: The true cell of each pair.
        scene_names: The names of the test scenes, sorted.
    """

    grid: Grid
    ids: list[str]
    scenes: NDArray[np.intp]
    cells: NDArray[np.intp]
    scene_names: list[str]

    @cached_property
    def by_scene(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The pairs' positions sorted by scene, and the offsets at which the scenes start and the last one ends."""
        order = np.argsort(self.scenes, kind="stable")
        return order, np.searchsorted(self.scenes[order], np.arange(self.n_scenes + 1))

    @cached_property
    def n_scenes(self) -> int:
        """The number of test scenes."""
        return int(self.scenes.max()) + 1


class AnswerKey(msgspec.Struct, frozen=True, omit_defaults=True):
    """The answer key holds the secrets of a private test. Its host keeps it outside the dataset's folder.

    Attributes:
        format: The version of the key's file format.
        dataset: The name of the dataset.
        fingerprint: The fingerprint of the dataset.
        seed: The secret seed that the dataset was generated with.
        labels: The text that `LABELS_FILE` has in a public dataset.
        groups: The group of each test scene, as in `GROUPS_FILE`. Keys written by 0.2.0 have none.
    """

    format: int
    dataset: str
    fingerprint: str
    seed: int
    labels: str
    groups: dict[str, str] = {}


def default_key_file(dataset_folder: Path, name: str, fingerprint: str) -> Path:
    """Return the default path of a dataset's answer key.

    The file name includes the fingerprint, so that the key of a later dataset cannot replace it.
    """
    return dataset_folder.parent / KEYS_FOLDER / f"{name}-{fingerprint[:12]}.json"


def format_labels(grid: Grid, pairs: Iterable[tuple[str, str, int]]) -> str:
    """Return the text of `LABELS_FILE` for pairs that are given as (id, scene, cell)."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(LABEL_COLUMNS)
    table.writerows((pair_id, scene, *grid.cells[cell].split("-")) for pair_id, scene, cell in pairs)
    return text.getvalue()


def parse_labels(grid: Grid, text: str) -> Labels:
    """Parse the text of `LABELS_FILE`."""
    rows = csv.reader(io.StringIO(text))
    next(rows)
    ids, scenes, supports, operations = zip(*rows, strict=True)
    # Scenes are numbered in order of name, so that intervals do not depend on how the pairs were sharded.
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
