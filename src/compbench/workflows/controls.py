"""`run_controls`: the entries with no encoder, on suites and datasets."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from compbench.baselines.controls import CONTROLS, load_control, train_control
from compbench.baselines.probing.fits import check_fits
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.utils.files import PathLike
from compbench.workflows.result_store import ResultStore, Run
from compbench.workflows.sweeps.arguments import several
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
    """Train controls that use no encoder, to see how much of a score needs none. Finished runs in `out` are skipped.

    Args:
        datasets: Suites and datasets. A built-in dataset that is missing and needs no download is generated.
        controls: "pixel-difference", "scratch-cnn", which needs torch, or by default both.
        seeds: The number of fits of each fold. The default is the suite's, or 3.
        data: The folder that holds the datasets.
        out: The folder for the submissions. By default, nothing is saved.
        overwrite: Do finished runs again, and replace their files.
        workers: The number of processes. The default is one for each core.

    Example:
        >>> print(compbench.run_controls("core", "pixel-difference"))
    """
    names = several(CONTROLS if controls is None else controls, "control")
    for name in names:
        load_control(name)
    targets = open_targets(expand_targets(several(datasets, "dataset")), data)
    by_seeds: dict[int, dict[Path, Dataset]] = {}
    for target in targets:
        count = target.seeds if seeds is None else seeds
        check_fits(target.dataset, count, None)
        by_seeds.setdefault(count, {})[target.dataset.folder] = target.dataset
    store = ResultStore(None if out is None else Path(out), [each.dataset for each in targets], overwrite=overwrite)
    runs = [
        saved
        for name in names
        for count, group in by_seeds.items()
        for saved in store.complete(
            Run(name, {"seeds": count}),
            list(group.values()),
            partial(train_control, name=name, seeds=count, workers=workers),
        )
    ]
    return Sweep(runs, [], list(dict.fromkeys(target.suite for target in targets if target.suite)))
