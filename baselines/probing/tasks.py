"""Building the `Task` that a readout is given for each fold and seed."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.extraction import extract_features
from compbench.baselines.features.split_features import Features
from compbench.baselines.probing.fits import resolve_folds
from compbench.baselines.readouts.task import Examples, LabelledExamples, Supervision, Task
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
    """Yield each fold's name with each of its tasks. A task does not depend on which other tasks are requested.

    Without `features`, those of the encoder's chosen layer are extracted.
    """
    wanted = resolve_folds(dataset, seeds, folds)
    grid, features = dataset.grid, features or extract_features(dataset, encoder)
    labelled = {split: dataset.pairs(split) for split in SPLITS if split != "test"}
    cells = {split: pairs.cells for split, pairs in labelled.items()}
    test = Examples(features["test"], np.arange(dataset.manifest.pairs["test"]))
    for fold_index, held_out in enumerate(dataset.fold_cells):
        if held_out not in wanted:
            continue
        seen_positions = {
            split: np.flatnonzero(dataset.training_mask(held_out, pairs)) for split, pairs in labelled.items()
        }
        seen_cells = np.unique(np.concatenate([cells[split][positions] for split, positions in seen_positions.items()]))
        for seed in range(seeds):
            # Labels are shuffled, because the grid's order would reveal their supports and operations.
            label_cells = np.random.default_rng([fold_index, seed]).permutation(seen_cells)
            label_of_cell = np.zeros(len(grid.cells), np.int16)
            label_of_cell[label_cells] = np.arange(len(label_cells))
            train, validation = (
                LabelledExamples(features[split], positions, label_of_cell[cells[split][positions]])
                for split, positions in seen_positions.items()
            )
            axes = np.column_stack(np.unravel_index(label_cells, grid.shape)) if supervision == "axis labels" else None
            yield held_out, Task(seed, grid.shape, len(label_cells), axes, train, validation, test, encoder.device)
