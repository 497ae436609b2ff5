"""Dealing scenes out to train, validation and test."""

from collections.abc import Iterable

from compbench.benchmark.datasets.manifest import SPLIT_TENTHS, SPLITS, Split
from compbench.generators.writing.staging import SceneRecord


def deal(scenes: Iterable[SceneRecord]) -> dict[Split, list[SceneRecord]]:
    """Each new group goes to the split that is furthest below its share, an empty one first.

    A scene's split depends only on the scenes before it, so asking for more scenes moves none.
    """
    splits: dict[Split, list[SceneRecord]] = {split: [] for split in SPLITS}
    split_of_group: dict[str, Split] = {}
    for count, scene in enumerate(scenes, 1):
        need = {name: (not dealt, SPLIT_TENTHS[name] * count - 10 * len(dealt)) for name, dealt in splits.items()}
        split = split_of_group.setdefault(scene.group, max(SPLITS, key=need.__getitem__))
        splits[split].append(scene)
    return splits
