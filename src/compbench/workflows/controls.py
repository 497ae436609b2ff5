"""The `run_controls` function, which trains the controls that use no pretrained encoder."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from compbench.baselines.controls import CONTROLS, load_control, train_control
from compbench.baselines.probing.fits import resolve_folds
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.utils.files import PathLike
from compbench.workflows.arguments import as_list
from compbench.workflows.result_store import ResultStore, RunConfig
from compbench.workflows.sweeps.results import Sweep
from compbench.workflows.targets import expand_targets, open_targets


def run_controls(
    datasets: Dataset | Suite | PathLike | Iterable[Dataset | Suite | PathLike],
    controls: str | Iterable[str] | None = None,
    *,
    seeds: int | None = None,
    data: PathLike = "data",
    out: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> Sweep:
    """Train controls that use no pretrained encoder, to see how much of a score the pixels alone can reach.

    Args:
        datasets: One or more datasets or suites. A missing built-in dataset is generated, unless it needs a download.
        controls: "pixel-difference", "scratch-cnn" (which needs torch), or both, which is the default.
        seeds: The number of training seeds for each fold. The default is the suite's number, or 3.
        data: The folder that holds the datasets.
        out: The folder to save the submissions in. Runs that are already finished there are skipped. By default,
            nothing is saved.
        overwrite: Whether to repeat finished runs and replace their files.
        workers: The number of worker processes. The default is one for each core.

    Returns:
        The submissions and their scores.
    """
    names = as_list(CONTROLS if controls is None else controls, "control")
    for name in names:
        load_control(name)
    targets = open_targets(expand_targets(as_list(datasets, "dataset")), data)
    by_seeds: dict[int, dict[Path, Dataset]] = {}
    for target in targets:
        n_seeds = target.default_seeds if seeds is None else seeds
        resolve_folds(target.dataset, n_seeds, None)
        by_seeds.setdefault(n_seeds, {})[target.dataset.folder] = target.dataset
    store = ResultStore(None if out is None else Path(out), [each.dataset for each in targets], overwrite=overwrite)
    runs = [
        saved
        for name in names
        for n_seeds, group in by_seeds.items()
        for saved in store.find_or_run(
            RunConfig(name, {"seeds": n_seeds}),
            list(group.values()),
            partial(train_control, name=name, seeds=n_seeds, workers=workers),
        )
    ]
    return Sweep(runs, [], list(dict.fromkeys(target.suite for target in targets if target.suite)))
