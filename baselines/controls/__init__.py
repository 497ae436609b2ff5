"""Controls that use no encoder. A benchmark measures encoders only as far as they beat these."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compbench import __version__
from compbench.baselines.controls.blobs import Blobs, Labels
from compbench.baselines.probing.fits import check_fits
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pairs
from compbench.benchmark.submissions.submission import Submission
from compbench.parallel.workers import Workers, local_workers
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.extras import optional_imports
from compbench.utils.progress import progress_bar

PAIRS_PER_TASK = 128


class Control(NamedTuple):
    module: str
    """It has `describe(changes, blob)` and `fit_and_predict(train, supports, operations, test, seed)`."""
    description: str


CONTROLS = {
    "pixel-difference": Control(
        "boosting", "Registers and subtracts the images, and boosts trees on hand-made shape and colour features."
    ),
    "scratch-cnn": Control(
        "cnn", "A small CNN with a head for each axis, trained from scratch on crops of what changed."
    ),
}


def load_control(name: str) -> Any:
    """Import a control's module, which may need torch."""
    if name not in CONTROLS:
        raise CompbenchError(unknown_name("control", name, CONTROLS))
    with optional_imports():
        return import_module(f"{__name__}.{CONTROLS[name].module}")


def train_control(
    dataset: Dataset, name: str, *, seeds: int, folds: Iterable[str] | None = None, workers: int | None = None
) -> Submission:
    """Train a control on each fold's own training pairs, with no mask, and predict the test pairs."""
    control, folds = load_control(name), check_fits(dataset, seeds, folds)
    about = {
        "encoder": "none",
        "readout": name,
        "control": True,
        "description": CONTROLS[name].description,
        "supervision": "axis labels",
        "training_data": "the fold's train split",
        "compbench": __version__,
    }
    submission, train, test = Submission(dataset, name, about), dataset.pairs("train"), dataset.pairs("test")
    with local_workers(workers) as pool:
        train_blobs, test_blobs = (_describe(pairs, control, pool) for pairs in (train, test))
        labels, fits = (train.supports, train.operations), {}
        for fold in folds:
            seen = dataset.trains_on(fold, train)
            for seed in range(seeds):
                fits[fold, seed] = pool.submit(
                    _fit, control.fit_and_predict, train_blobs, labels, seen, test_blobs, seed
                )
        with progress_bar(f"training {name}", len(fits), "fits") as bar:
            for (fold, seed), fit in fits.items():
                submission.add(fold, test.ids, *pool.result(fit), seed=seed)
                bar.update()
    return submission


def _describe(pairs: Pairs, control: Any, pool: Workers) -> Blobs:
    starts = range(0, len(pairs), PAIRS_PER_TASK)
    tasks = [pool.submit(Blobs.of, pairs[start : start + PAIRS_PER_TASK], control.describe) for start in starts]
    parts = []
    with progress_bar("finding changes", len(pairs), "pairs") as bar:
        for task in tasks:
            parts.append(pool.result(task))
            bar.update(len(parts[-1].is_present))
    return Blobs.joined(parts)


def _fit(
    fit_and_predict: Callable[..., tuple[Labels, Labels]],
    train: Blobs,
    labels: tuple[Labels, Labels],
    seen: NDArray[np.bool_],
    test: Blobs,
    seed: int,
) -> tuple[Labels, Labels]:
    """The fold's pairs are selected only here, so that waiting fits share one copy of the features."""
    return fit_and_predict(train.select(seen), labels[0][seen], labels[1][seen], test, seed)
