"""`run`: from an encoder to a submission."""

from collections.abc import Iterator

import numpy as np
import torch

from compbench import __version__
from compbench.baselines.encoders import load_encoder
from compbench.baselines.encoders.encoder import Encoder, Tokeniser
from compbench.baselines.features import Features, extract_features
from compbench.baselines.readouts import load_readout
from compbench.baselines.readouts.task import Examples, Labelled, Readout, Supervision, Task
from compbench.benchmark.catalog import Catalog
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.manifest import SPLITS, Split
from compbench.benchmark.submission import MAX_FITS, Submission


def run(
    dataset: Dataset | PathLike,
    encoder: Encoder | Tokeniser | PathLike,
    readout: Readout | str = "so-opf",
    *,
    seeds: int = 3,
    data: PathLike = "data",
    method: str | None = None,
) -> Submission:
    """Train the readout on the encoder's frozen tokens, for every fold and seed.

    `dataset` is a name in the folder `data`, or a folder. `encoder` is anything that `load_encoder` takes or gives.
    """
    if not isinstance(dataset, Dataset):
        dataset = Catalog(data).open(dataset)
    most = MAX_FITS // len(dataset.held_out)
    if not 1 <= seeds <= most:
        raise CompbenchError(f"the number of seeds must be from 1 to {most:,}, not {seeds}.")
    readout = load_readout(readout)
    if not isinstance(encoder, Encoder):
        encoder = load_encoder(encoder)
    about = {
        "encoder": encoder.name,
        "readout": readout.name,
        "supervision": readout.supervision,
        "training_data": "the fold's train split",
        "precision": encoder.precision,
        "compbench": __version__,
    }
    submission = Submission(dataset, method or f"{encoder.name} + {readout.name}", about)
    features = extract_features(dataset, encoder)
    folds, tasks = zip(*_tasks(dataset, features, seeds, readout.supervision, encoder.device), strict=True)
    predictions = list(readout.predict(tasks))
    if len(predictions) != len(tasks):
        raise CompbenchError(f"the readout {readout.name} gave {len(predictions)} predictions for {len(tasks)} tasks.")
    ids = dataset.pairs("test").ids
    for held_out, task, (support, operation) in zip(folds, tasks, predictions, strict=True):
        submission.add(held_out, ids, support, operation, seed=task.seed)
    return submission


def _tasks(
    dataset: Dataset, features: dict[Split, Features], seeds: int, supervision: Supervision, device: torch.device
) -> Iterator[tuple[str, Task]]:
    grid = dataset.grid
    labelled = {split: dataset.pairs(split) for split in SPLITS if split != "test"}
    cells = {split: pairs.cells for split, pairs in labelled.items()}
    test = Examples(features["test"], np.arange(dataset.manifest.pairs["test"]))
    for number, name in enumerate(dataset.held_out):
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
            yield name, Task(seed, grid.shape, len(label_cells), axes, train, validation, test, device)
