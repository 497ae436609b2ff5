"""The binding error: naming the operation that was done to the distractor, and not to the support."""

from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.samples import read_members
from compbench.benchmark.scoring.metrics import Definition
from compbench.utils.errors import CompbenchError

BINDING_ERROR = Definition("Binding error", "how often it names the distractor's operation, where that differs")


class _Distractor(msgspec.Struct):
    operation: str


class _Metadata(msgspec.Struct):
    distractor: _Distractor


@lru_cache(maxsize=8)
def distractor_operations(dataset: Dataset) -> NDArray[np.intp] | None:
    """Return the operation of each test pair's distractor edit.

    The result is None if there are no such edits, or if they are not on record here: in a private test, and in a
    copy of the dataset that has no test shards.
    """
    manifest = dataset.manifest
    shards = [dataset.folder / shard.path for shard in manifest.shards]
    has_shards = any(
        path.exists() for path, shard in zip(shards, manifest.shards, strict=True) if shard.split == "test"
    )
    if not manifest.has_distractors or manifest.is_private or not has_shards:
        return None
    try:
        stored = (read_members(shards[entry["shard"]], entry, ["json"])[0] for entry in dataset._test_index)
        names = [msgspec.json.decode(each, type=_Metadata).distractor.operation for each in stored]
        return np.array([manifest.operations.index(name) for name in names])
    except (msgspec.DecodeError, OSError, ValueError) as error:
        raise CompbenchError(
            f"cannot read the distractor edits from the test shards of {dataset.folder} ({error}). "
            "Check it with `compbench verify`."
        ) from None
