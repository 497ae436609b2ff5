"""Dealing scenes out to train, validation and test."""

from collections.abc import Iterable

from compbench.benchmark.datasets.manifest import SPLIT_TENTHS, SPLITS, Split
from compbench.generators.writing.staging import SceneRecord


def assign_splits(scenes: Iterable[SceneRecord]) -> dict[Split, list[SceneRecord]]:
    """Each new group goes to the split that is furthest below its share, an empty one first.

    A scene's split depends only on the scenes before it, so asking for more scenes moves none.
    """
    splits: dict[Split, list[SceneRecord]] = {split: [] for split in SPLITS}
    split_of_group: dict[str, Split] = {}
    for n_scenes, scene in enumerate(scenes, 1):
        shortfall = {
            name: (not assigned, SPLIT_TENTHS[name] * n_scenes - 10 * len(assigned))
            for name, assigned in splits.items()
        }
        split = split_of_group.setdefault(scene.group, max(SPLITS, key=shortfall.__getitem__))
        splits[split].append(scene)
    return splits
