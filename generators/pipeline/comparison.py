"""This module compares a finished dataset with the scenes that its recipe gives now.

A fingerprint covers the module that defines a plugin, but not the modules or files that the plugin uses in turn. So
the only way to know that a plugin's dataset is up to date is to make its images again.
"""

import numpy as np

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import decode_image
from compbench.generators.writing.dataset_files import Selection
from compbench.generators.writing.splits import assign_splits
from compbench.generators.writing.staging import StagingArea


def has_same_pairs(dataset: Dataset, selection: Selection, staging: StagingArea) -> bool:
    """Return whether a dataset has the selected scenes, in the same splits and with the same images and regions."""
    if selection.fingerprint != dataset.fingerprint:
        return False
    cells = range(len(dataset.grid.cells))
    for split, scenes in assign_splits(selection.scenes).items():
        origins = {staging.pair_id(scene, cell): (scene, cell) for scene in scenes for cell in cells}
        pairs = dataset.pairs(split)
        has_regions = not (dataset.manifest.is_private and split == "test")
        for position, pair_id in enumerate(pairs.ids):
            if pair_id not in origins:
                return False
            scene, cell = origins[pair_id]
            staged = staging.read(scene)
            source, edited, regions = pairs.read_bytes(position, "source.png", "edited.png", "regions.png")
            if not (
                _is_same_image(source, staged.source)
                and _is_same_image(edited, staged.pairs[cell]["edited.png"])
                and (not has_regions or _is_same_image(regions, staged.regions))
            ):
                return False
    return True


def _is_same_image(stored: bytes, staged: memoryview) -> bool:
    """Compare two PNG files by their pixels, as another version of the encoder may compress them differently."""
    remade = bytes(staged)
    return stored == remade or np.array_equal(decode_image(stored), decode_image(remade))
