"""Controls that use no encoder. The benchmark measures an encoder only to the extent that it beats these."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compbench.baselines.controls.blobs import Blobs, Classes
from compbench.baselines.probing.fits import resolve_folds, training_about
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pairs
from compbench.benchmark.submissions.submission import Submission
from compbench.parallel.workers import Workers, local_workers
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.extras import optional_imports
from compbench.utils.progress import progress_bar

PAIRS_PER_JOB = 128


class Control(NamedTuple):
    """A control that is trained on blobs of change.

    Attributes:
        module: The module of this package that implements it, with the functions `describe(changes, blob)` and
            `fit_and_predict(train, supports, operations, test, seed)`.
        description: The description that its submissions record.
    """

    module: str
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
        raise CompbenchError(unknown_name_message("control", name, CONTROLS))
    with optional_imports():
        return import_module(f"{__name__}.{CONTROLS[name].module}")


def train_control(dataset: Dataset, name: str, *, seeds: int, workers: int | None = None) -> Submission:
    """Train a control on each fold's own training pairs, with no mask, and predict the test pairs."""
    control, folds = load_control(name), resolve_folds(dataset, seeds, None)
    about = {"encoder": "none", "readout": name, "control": True, "description": CONTROLS[name].description}
    about |= training_about("axis labels")
    submission, train, test = Submission(dataset, name, about), dataset.pairs("train"), dataset.pairs("test")
    with local_workers(workers) as pool:
        train_blobs, test_blobs = (_find_blobs(pairs, control, pool) for pairs in (train, test))
        labels, fits = (train.supports, train.operations), {}
        for held_out in folds:
            is_seen = dataset.training_mask(held_out, train)
            for seed in range(seeds):
                fits[held_out, seed] = pool.submit(
                    _fit, control.fit_and_predict, train_blobs, labels, is_seen, test_blobs, seed
                )
        with progress_bar(f"training {name}", len(fits), "fits") as bar:
            for (held_out, seed), fit in fits.items():
                submission.add(held_out, test.ids, *pool.result(fit), seed=seed)
                bar.update()
    return submission


def _find_blobs(pairs: Pairs, control: Any, pool: Workers) -> Blobs:
    starts = range(0, len(pairs), PAIRS_PER_JOB)
    jobs = [pool.submit(Blobs.of, pairs[start : start + PAIRS_PER_JOB], control.describe) for start in starts]
    parts = []
    with progress_bar("finding changes", len(pairs), "pairs") as bar:
        for job in jobs:
            parts.append(pool.result(job))
            bar.update(len(parts[-1].is_present))
    return Blobs.concatenate(parts)


def _fit(
    fit_and_predict: Callable[..., tuple[Classes, Classes]],
    train: Blobs,
    labels: tuple[Classes, Classes],
    is_seen: NDArray[np.bool_],
    test: Blobs,
    seed: int,
) -> tuple[Classes, Classes]:
    """Train one fit. The fold's pairs are selected only here, so that queued fits share one copy of the features."""
    return fit_and_predict(train.select(is_seen), labels[0][is_seen], labels[1][is_seen], test, seed)
