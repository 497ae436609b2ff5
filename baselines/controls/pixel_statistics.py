"""Baselines that need no torch: linear classifiers on statistics of the pixels, and a guess."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pair, Pairs
from compbench.benchmark.submissions.submission import Submission

MAP_SIDE = 6
RIDGE = 1.0


class _Statistics(NamedTuple):
    where: NDArray[np.float64]
    what: NDArray[np.float64]


def simple_baselines(dataset: Dataset) -> list[Submission]:
    """Each is trained on a fold's own training pairs, and sees no mask and no test label."""
    train, test = dataset.pairs("train"), dataset.pairs("test")
    known, asked = _statistics(train), _statistics(test)
    pixels = {"encoder": "pixel statistics"}
    factored = Submission(
        dataset, "pixels-factored", pixels | {"readout": "ridge per axis", "supervision": "axis labels"}
    )
    flat = Submission(dataset, "pixels-flat", pixels | {"readout": "ridge over cells", "supervision": "axis labels"})
    guess = Submission(dataset, "random-guess", {"supervision": "none"})
    for number, name in enumerate(dataset.fold_cells):
        seen = dataset.trains_on(name, train)
        supports = _classify(known.where[seen], train.supports[seen], asked.where)
        operations = _classify(known.what[seen], train.operations[seen], asked.what)
        factored.add(name, test.ids, supports, operations)

        cells = _classify(np.hstack(known)[seen], train.cells[seen], np.hstack(asked))
        flat.add(name, test.ids, *np.unravel_index(cells, dataset.grid.shape))

        cells = np.random.default_rng(number).integers(len(dataset.grid.cells), size=len(test))
        guess.add(name, test.ids, *np.unravel_index(cells, dataset.grid.shape))
    return [factored, flat, guess]


def _statistics(pairs: Pairs) -> _Statistics:
    where, what = zip(*map(_describe, pairs), strict=True)
    return _Statistics(np.array(where), np.array(what))


def _describe(pair: Pair) -> tuple[NDArray[np.float64], list[float]]:
    """Where the pixels changed, on a coarse map, and how they changed."""
    changed = (pair.source != pair.edited).any(axis=2)
    where = cv2.resize(changed.astype(np.float64), (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)
    before, after = pair.source[changed] / 255, pair.edited[changed] / 255
    brightness = after.max(axis=1) - before.max(axis=1)
    chroma = np.ptp(after, axis=1) - np.ptp(before, axis=1)
    what = [np.abs(brightness).mean(), brightness.std(), chroma.mean(), np.abs(after - before).mean()]
    return np.asarray(where, np.float64).ravel(), what


def _classify(known: NDArray[np.float64], labels: NDArray[np.intp], asked: NDArray[np.float64]) -> NDArray[np.intp]:
    """Ridge regression onto one-hot labels."""
    classes, indices = np.unique(labels, return_inverse=True)
    targets = np.eye(len(classes))[indices]
    mean, scale = known.mean(axis=0), known.std(axis=0) + 1e-3
    known, asked = (known - mean) / scale, (asked - mean) / scale
    weights = np.linalg.solve(known.T @ known + RIDGE * np.eye(known.shape[1]), known.T @ targets)
    chosen: NDArray[np.intp] = classes[(asked @ weights + targets.mean(axis=0)).argmax(axis=1)]
    return chosen
