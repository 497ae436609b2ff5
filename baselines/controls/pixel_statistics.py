"""Baselines that need no torch: linear classifiers on pixel statistics, and a random guess."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pair, Pairs
from compbench.benchmark.submissions.submission import Submission

MAP_SIDE = 6
RIDGE = 1.0
MIN_DEVIATION = 1e-3


class _Statistics(NamedTuple):
    where: NDArray[np.float64]
    what: NDArray[np.float64]


def simple_baselines(dataset: Dataset) -> list[Submission]:
    """Train three quick baselines that need no encoder and no torch.

    `pixels-factored` is a ridge classifier for each axis, on where and how the pixels changed. `pixels-flat` is one
    ridge classifier over the cells, on the same features. Both train only on each fold's own training pairs, and see no
    masks. `random-guess` predicts a random cell.

    Args:
        dataset: An opened dataset.

    Returns:
        The three submissions, each with one fit for each fold.

    Example:
        >>> dataset = compbench.open_dataset("data/mujoco")
        >>> [submission.method for submission in compbench.simple_baselines(dataset)]
        ['pixels-factored', 'pixels-flat', 'random-guess']
    """
    train, test = dataset.pairs("train"), dataset.pairs("test")
    train_features, test_features = _statistics(train), _statistics(test)
    pixels = {"encoder": "pixel statistics"}
    factored = Submission(
        dataset, "pixels-factored", pixels | {"readout": "ridge per axis", "supervision": "axis labels"}
    )
    flat = Submission(dataset, "pixels-flat", pixels | {"readout": "ridge over cells", "supervision": "axis labels"})
    guess = Submission(dataset, "random-guess", {"supervision": "none"})
    for fold_index, held_out in enumerate(dataset.fold_cells):
        is_seen = dataset.training_mask(held_out, train)
        supports = _classify(train_features.where[is_seen], train.supports[is_seen], test_features.where)
        operations = _classify(train_features.what[is_seen], train.operations[is_seen], test_features.what)
        factored.add(held_out, test.ids, supports, operations)

        cells = _classify(np.hstack(train_features)[is_seen], train.cells[is_seen], np.hstack(test_features))
        flat.add(held_out, test.ids, *np.unravel_index(cells, dataset.grid.shape))

        cells = np.random.default_rng(fold_index).integers(len(dataset.grid.cells), size=len(test))
        guess.add(held_out, test.ids, *np.unravel_index(cells, dataset.grid.shape))
    return [factored, flat, guess]


def _statistics(pairs: Pairs) -> _Statistics:
    where, what = zip(*map(_describe, pairs), strict=True)
    return _Statistics(np.array(where), np.array(what))


def _describe(pair: Pair) -> tuple[NDArray[np.float64], list[float]]:
    """Return a coarse map of where the pixels changed, and statistics of how they changed."""
    changed = (pair.source != pair.edited).any(axis=2)
    where = cv2.resize(changed.astype(np.float64), (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)
    before, after = pair.source[changed] / 255, pair.edited[changed] / 255
    brightness = after.max(axis=1) - before.max(axis=1)
    chroma = np.ptp(after, axis=1) - np.ptp(before, axis=1)
    what = [np.abs(brightness).mean(), brightness.std(), chroma.mean(), np.abs(after - before).mean()]
    return np.asarray(where, np.float64).ravel(), what


def _classify(train: NDArray[np.float64], labels: NDArray[np.intp], test: NDArray[np.float64]) -> NDArray[np.intp]:
    """Fit a ridge regression to one-hot labels, and return the predicted class of each test row."""
    classes, indices = np.unique(labels, return_inverse=True)
    targets = np.eye(len(classes))[indices]
    mean, scale = train.mean(axis=0), train.std(axis=0) + MIN_DEVIATION
    train, test = (train - mean) / scale, (test - mean) / scale
    weights = np.linalg.solve(train.T @ train + RIDGE * np.eye(train.shape[1]), train.T @ targets)
    predictions: NDArray[np.intp] = classes[(test @ weights + targets.mean(axis=0)).argmax(axis=1)]
    return predictions
