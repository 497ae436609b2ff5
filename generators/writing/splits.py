"""This module assigns scenes to the train, validation and test splits."""

from collections.abc import Iterable

from compbench.benchmark.datasets.manifest import SPLIT_TENTHS, SPLITS, Split
from compbench.generators.writing.staging import SceneRecord


def assign_splits(scenes: Iterable[SceneRecord]) -> dict[Split, list[SceneRecord]]:
    """Assign each scene to a split, keeping the scenes of a group together.

    A new group goes to an empty split if there is one, and otherwise to the split that is furthest below its share. A
    scene's split depends only on the scenes before it, so asking for more scenes moves none.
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
