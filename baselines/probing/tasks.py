"""What a readout is given for each fold and seed."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.extraction import extract_features
from compbench.baselines.features.split_features import Features
from compbench.baselines.probing.fits import check_fits
from compbench.baselines.readouts.task import Examples, Labelled, Supervision, Task
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.manifest import SPLITS, Split


def make_tasks(
    dataset: Dataset,
    encoder: Encoder,
    supervision: Supervision,
    seeds: int,
    folds: Iterable[str] | None,
    features: Mapping[Split, Features] | None = None,
) -> Iterator[tuple[str, Task]]:
    """Yield each task with its fold's name. A task is the same whichever others are asked for.

    Without `features`, those of the encoder's chosen layer are extracted.
    """
    wanted = check_fits(dataset, seeds, folds)
    grid, features = dataset.grid, features or extract_features(dataset, encoder)
    labelled = {split: dataset.pairs(split) for split in SPLITS if split != "test"}
    cells = {split: pairs.cells for split, pairs in labelled.items()}
    test = Examples(features["test"], np.arange(dataset.manifest.pairs["test"]))
    for number, name in enumerate(dataset.fold_cells):
        if name not in wanted:
            continue
        seen = {split: np.flatnonzero(dataset.trains_on(name, pairs)) for split, pairs in labelled.items()}
        seen_cells = np.unique(np.concatenate([cells[split][positions] for split, positions in seen.items()]))
        for seed in range(seeds):
            # Labels in the grid's order would give the axes away.
            label_cells = np.random.default_rng([number, seed]).permutation(seen_cells)
            label_of_cell = np.zeros(len(grid.cells), np.int16)
            label_of_cell[label_cells] = np.arange(len(label_cells))
            train, validation = (
                Labelled(features[split], positions, label_of_cell[cells[split][positions]])
                for split, positions in seen.items()
            )
            axes = np.column_stack(np.unravel_index(label_cells, grid.shape)) if supervision == "axis labels" else None
            yield name, Task(seed, grid.shape, len(label_cells), axes, train, validation, test, encoder.device)
