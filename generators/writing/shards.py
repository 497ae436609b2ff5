"""This module divides a dataset's pairs among shards, and writes each shard from the staged scenes."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compbench.benchmark.datasets.manifest import Shard, Split, Storage, part_names
from compbench.benchmark.datasets.storage import Index, index_dtype
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.writing.private_tests import draw_secret_cells, without_labels
from compbench.generators.writing.shard_formats import Sample, write_parquet, write_tar
from compbench.generators.writing.staging import SceneRecord, StagingArea
from compbench.utils.files import atomic_path, checksum, digest

PIXELS_PER_SHARD = 2048 * 224**2  # About 100 MB of renders, or 450 MB of photographs.
MAX_PAIRS_PER_SHARD = 8192
MIN_TEST_SHARDS = 8  # Loaders that split by shard need one for each worker.
MIN_SCENES_PER_TEST_SHARD = 2
SUFFIXES: dict[Storage, str] = {"webdataset": "tar", "parquet": "parquet"}


class ShardPlan(NamedTuple):
    """The path of one shard, and the pairs that it will hold."""

    number: int
    path: str
    split: Split
    scenes: Sequence[SceneRecord]
    cells: Sequence[Sequence[int]]
    """For each scene, the cells whose pairs go into the shard."""
    first_scene: int
    """The index of the shard's first scene, counting through all the splits."""


def plan_shards(splits: dict[Split, list[SceneRecord]], recipe: Recipe, storage: Storage) -> list[ShardPlan]:
    """Divide the pairs of every split among shards.

    `train` and `validation` have a folder for each cell, so that a fold can hold a cell out by skipping its folder.
    """
    max_pairs = min(MAX_PAIRS_PER_SHARD, PIXELS_PER_SHARD // recipe.size**2)
    plans: list[ShardPlan] = []
    first_scene = 0
    for split, scenes in splits.items():
        folders: dict[str, Sequence[Sequence[int]]]
        if split == "test":
            every_cell = [range(len(recipe.grid.cells))] * len(scenes)
            folders = {split: draw_secret_cells(scenes, recipe) if recipe.private_test else every_cell}
            enough_for_loaders = min(MIN_TEST_SHARDS, len(scenes) // MIN_SCENES_PER_TEST_SHARD)
            n_shards = max(math.ceil(len(scenes) / max(1, max_pairs // len(folders[split][0]))), enough_for_loaders)
        else:
            cells_by_scene = [_cells_by_part(scene, recipe) for scene in scenes]
            parts = part_names(recipe.grid, recipe.random_split)
            folders = {
                f"{split}/{name}": [cells[part : part + 1] for cells in cells_by_scene]
                for part, name in enumerate(parts)
            }
            n_shards = math.ceil(len(scenes) / max_pairs)
        for folder, cells in folders.items():
            for number in range(n_shards):
                share = slice(len(scenes) * number // n_shards, len(scenes) * (number + 1) // n_shards)
                path = f"{folder}/{number:05d}-of-{n_shards:05d}.{SUFFIXES[storage]}"
                plans.append(ShardPlan(len(plans), path, split, scenes[share], cells[share], first_scene + share.start))
        first_scene += len(scenes)
    return plans


def _cells_by_part(scene: SceneRecord, recipe: Recipe) -> Sequence[int]:
    """Return the cell that a scene contributes to each folder of `train` or `validation`."""
    cells = range(len(recipe.grid.cells))
    return sorted(cells, key=lambda cell: digest(recipe.seed, scene.key, cell)) if recipe.random_split else cells


def write_shard(plan: ShardPlan, staging: StagingArea, folder: Path) -> tuple[Shard, Index]:
    """Write one shard into `folder`, and return its entry in the manifest and its rows of the index.

    The pairs are sorted by id. Ids are hashes, so this shuffles the cells.
    """
    pairs = sorted(
        (staging.pair_id(scene, cell), number, cell)
        for number, scene in enumerate(plan.scenes)
        for cell in plan.cells[number]
    )
    index = np.zeros(len(pairs), index_dtype(staging.recipe.columns))
    index["id"], index["scene"], index["cell"] = zip(*pairs, strict=True)
    index["scene"] += plan.first_scene
    index["shard"], index["row"] = plan.number, np.arange(len(pairs))

    is_private = staging.recipe.private_test and plan.split == "test"

    def samples() -> Iterator[Sample]:
        for pair_id, number, cell in pairs:
            scene = staging.read(plan.scenes[number])
            support, operation = staging.recipe.grid.axes_of(cell)
            columns: dict[str, bytes | memoryview] = {
                "source.png": scene.source,
                "edited.png": scene.pairs[cell]["edited.png"],
                "regions.png": scene.regions,
                "support.cls": b"%d" % support,
                "operation.cls": b"%d" % operation,
                **scene.pairs[cell],
            }
            yield pair_id, without_labels(columns, staging.recipe.size) if is_private else columns

    path = folder / plan.path
    with atomic_path(path) as temporary:
        if path.suffix == ".tar":
            index["spans"] = write_tar(temporary, samples(), staging.recipe.columns)
        else:
            write_parquet(temporary, samples(), staging.recipe.columns, staging.recipe.grid, plan.path)
        shard = Shard(plan.path, plan.split, len(pairs), temporary.stat().st_size, checksum(temporary))
    return shard, index
