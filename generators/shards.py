"""Planning the shards, and writing one from the spool."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compbench.benchmark.files import checksum, replacing
from compbench.benchmark.manifest import Shard, Split, Storage
from compbench.benchmark.samples import INDEX_ROW, Index
from compbench.generators.containers import Sample, write_parquet, write_tar
from compbench.generators.recipe import Recipe
from compbench.generators.spool import SceneRecord, Spool

PIXELS_PER_SHARD = 2048 * 224**2  # About 100 MB of renders, or 450 MB of photographs.
MAX_PAIRS_PER_SHARD = 8192
MIN_TEST_SHARDS = 8  # Loaders that split by shard need one for each worker.
MIN_SCENES_PER_TEST_SHARD = 2
SUFFIXES: dict[Storage, str] = {"webdataset": "tar", "parquet": "parquet"}


class ShardPlan(NamedTuple):
    number: int
    path: str
    split: Split
    cells: Sequence[int]
    scenes: Sequence[SceneRecord]
    first_scene: int
    """The number of the first scene, counting through all the splits."""


def plan_shards(splits: dict[Split, list[SceneRecord]], recipe: Recipe, storage: Storage) -> list[ShardPlan]:
    cells = range(len(recipe.grid.cells))
    max_pairs = min(MAX_PAIRS_PER_SHARD, PIXELS_PER_SHARD // recipe.size**2)
    plans: list[ShardPlan] = []
    first_scene = 0
    for split, scenes in splits.items():
        folders: dict[str, Sequence[int]]
        if split == "test":
            folders = {split: cells}
            enough_for_loaders = min(MIN_TEST_SHARDS, len(scenes) // MIN_SCENES_PER_TEST_SHARD)
            count = max(math.ceil(len(scenes) / max(1, max_pairs // len(cells))), enough_for_loaders)
        else:
            folders = {f"{split}/{name}": [cell] for cell, name in enumerate(recipe.grid.cells)}
            count = math.ceil(len(scenes) / max_pairs)
        for folder, folder_cells in folders.items():
            for part in range(count):
                start, end = (len(scenes) * edge // count for edge in (part, part + 1))
                path = f"{folder}/{part:05d}-of-{count:05d}.{SUFFIXES[storage]}"
                plans.append(ShardPlan(len(plans), path, split, folder_cells, scenes[start:end], first_scene + start))
        first_scene += len(scenes)
    return plans


def write_shard(plan: ShardPlan, spool: Spool, folder: Path) -> tuple[Shard, Index]:
    """Pairs are in the order of their ids, which are hashes: that shuffles the cells."""
    pairs = sorted(
        (spool.pair_id(scene, cell), number, cell) for number, scene in enumerate(plan.scenes) for cell in plan.cells
    )
    index = np.zeros(len(pairs), INDEX_ROW)
    index["id"], index["scene"], index["cell"] = zip(*pairs, strict=True)
    index["scene"] += plan.first_scene
    index["shard"], index["row"] = plan.number, np.arange(len(pairs))

    def samples() -> Iterator[Sample]:
        for pair_id, number, cell in pairs:
            scene = spool.read(plan.scenes[number])
            support, operation = spool.recipe.grid.axes_of(cell)
            yield (
                pair_id,
                {
                    "source.png": scene.source,
                    "edited.png": scene.edited[cell],
                    "regions.png": scene.regions,
                    "support.cls": b"%d" % support,
                    "operation.cls": b"%d" % operation,
                    "json": scene.metadata[cell],
                },
            )

    path = folder / plan.path
    with replacing(path) as temporary:
        if path.suffix == ".tar":
            index["spans"] = write_tar(temporary, samples())
        else:
            write_parquet(temporary, samples(), plan.path)
        shard = Shard(plan.path, plan.split, len(pairs), temporary.stat().st_size, checksum(temporary))
    return shard, index
