"""The `sweep` function, which plans the combinations, distributes them to jobs and gathers the results."""

import logging
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Literal

from compbench.baselines.encoders import EncoderLike
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.probing.fits import resolve_folds
from compbench.baselines.readouts.registry import load_readout
from compbench.baselines.readouts.task import Readout
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.submissions.submission import Submission
from compbench.parallel.executor import Executor
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import PathLike
from compbench.workflows.arguments import as_list, has_json_suffix
from compbench.workflows.result_store import ResultStore, SavedRun, numbered_names
from compbench.workflows.sweeps.jobs import EncoderSpec, Experiment, Failure, Job, Layers, Outcome
from compbench.workflows.sweeps.results import Sweep, check_summary_files, write_summary_files
from compbench.workflows.targets import Target, expand_targets, open_targets

logger = logging.getLogger(__name__)


def sweep(
    datasets: Dataset | Suite | PathLike | Iterable[Dataset | Suite | PathLike],
    encoders: EncoderLike | EncoderSpec | Iterable[EncoderLike | EncoderSpec],
    readouts: Readout | str | Iterable[Readout | str] | None = None,
    *,
    layers: int | Iterable[int] | Literal["all"] | None = None,
    seeds: int | None = None,
    folds: Iterable[str] | None = None,
    data: PathLike = "data",
    out: PathLike | None = None,
    overwrite: bool = False,
    method: str | None = None,
    executor: Executor | None = None,
) -> Sweep:
    """Run every combination of some datasets, encoders, readouts and layers.

    Each of the four may be one value or several. Each image goes through an encoder once, however many readouts and
    layers there are. If an encoder or a readout fails, the others continue, so check the result's `failures`.

    Args:
        datasets: Datasets and suites. A missing built-in dataset is generated, unless it needs a download.
        encoders: Anything that `load_encoder` takes or returns, or an `EncoderSpec` to set weights and other options.
        readouts: Names of readouts, or `Readout` objects of your own. The default is as for `run`.
        layers: Layer numbers, or "all". The default is each readout's own choice.
        seeds: The number of training seeds for each fold. The default is the suite's number, or 3.
        folds: The names of the folds to train. The default is all of them.
        data: The folder that holds the datasets.
        out: The folder to save the submissions, `sweep.csv` and `layers.png` in. Runs that are already finished there
            are skipped. For a single combination on a dataset, it is a file unless it ends with a slash. By default,
            nothing is saved.
        overwrite: Whether to repeat finished runs and replace their files.
        method: The name on the leaderboard, if there is only one encoder, readout and layer.
        executor: The processes, GPUs or Dask cluster that share the work. By default, it is done in this process.

    Returns:
        The submissions, their scores, and any failures.

    Raises:
        CompbenchError: If an argument is invalid, or no combination succeeds.

    Example:
        >>> readouts = ["retrieval", compbench.Retrieval(shots=1)]
        >>> results = compbench.sweep("mujoco", "pixels", readouts, seeds=1, out="results")
        >>> results.failures
        []
        >>> results.to_dataframe()[["dataset", "encoder", "rank"]]
          dataset encoder  rank
        0  mujoco  pixels     1
        1  mujoco  pixels     2
    """
    requests = expand_targets(as_list(datasets, "dataset"))
    specs = [each if isinstance(each, EncoderSpec) else EncoderSpec(each) for each in as_list(encoders, "encoder")]
    chosen_readouts = None if readouts is None else as_list(readouts, "readout")
    chosen_layers, chosen_folds = _parse_layers(layers), tuple(as_list(folds, "fold")) if folds else None
    for readout in chosen_readouts or ():
        load_readout(readout)
    has_layer_curve = chosen_layers == "all" or len(chosen_layers or ()) > 1
    is_one_method = len(specs) == len(chosen_readouts or [None]) == 1 and not has_layer_curve
    if method is not None and not is_one_method:
        raise CompbenchError(
            "--method names one entry. Leave it out when there are several encoders, readouts or layers."
        )

    if executor is not None and any(isinstance(spec.encoder, Encoder) for spec in specs):
        raise CompbenchError("a loaded encoder cannot be sent to a worker. Give its name or an `EncoderSpec`.")

    targets = open_targets(requests, data)
    experiments = _experiments(targets, chosen_readouts, seeds, chosen_folds)
    distinct = list({target.dataset.folder: target.dataset for target in targets}.values())
    suites = list(dict.fromkeys(target.suite for target in targets if target.suite))
    if method is not None:
        Submission(distinct[0], method)  # Refuses a bad name before the work.
    is_one_run = is_one_method and len(experiments) == len(distinct) == 1
    is_file = out is not None and _is_output_file(out, is_one_run, bool(suites))
    folder = None if out is None or is_one_run else Path(out)
    store = ResultStore(None if out is None else Path(out), distinct, is_file=is_file, overwrite=overwrite)
    if folder is not None:
        check_summary_files(folder, has_layer_curve, overwrite)

    jobs = [Job(spec, experiments, chosen_layers, chosen_folds, method, store, is_one_run) for spec in specs]
    outcomes: list[Outcome] = []

    def report(outcome: Outcome) -> None:
        if outcome not in outcomes:
            outcomes.append(outcome)
            _log(outcome)

    if executor is None:
        for job in jobs:
            job.run(report)
    else:
        shared = [dataset.folder for dataset in distinct]
        if out:
            shared.append(Path(out).parent if is_file else Path(out))
        _run_on_workers(jobs, distinct, executor, [path.absolute() for path in shared], report)

    results = Sweep(_distinct_runs(outcomes), [each for each in outcomes if isinstance(each, Failure)], suites)
    if not results.runs:
        raise CompbenchError("\n".join(dict.fromkeys(failure.message for failure in results.failures)))
    if folder is not None and results.has_scores:
        write_summary_files(results, folder, has_layer_curve)
    return results


def _parse_layers(layers: int | Iterable[int] | Literal["all"] | None) -> Layers:
    if layers is None or (isinstance(layers, str) and layers == "all"):
        return layers
    try:
        return [operator.index(layer) for layer in as_list(layers, "layer")]
    except TypeError:
        raise CompbenchError(f'layers must be whole numbers or "all", not {quoted(layers)}.') from None


def _experiments(
    targets: Sequence[Target], readouts: Sequence[Readout | str] | None, seeds: int | None, folds: Sequence[str] | None
) -> list[Experiment]:
    """Group the datasets by readout and number of seeds."""
    experiments: list[Experiment] = []
    for target in targets:
        n_seeds = target.default_seeds if seeds is None else seeds
        resolve_folds(target.dataset, n_seeds, folds)
        for readout in readouts or [target.default_readout]:
            load_readout(readout)
            experiment = next((each for each in experiments if each[:2] == (readout, n_seeds)), None)
            if experiment is None:
                experiments.append(experiment := Experiment(readout, n_seeds, []))
            if all(_dataset_key(each) != _dataset_key(target.dataset) for each in experiment.datasets):
                experiment.datasets.append(target.dataset)
    return experiments


def _dataset_key(dataset: Dataset) -> str:
    """Return a key that is the same for all copies of a dataset."""
    return f"{dataset.name} {dataset.fingerprint}"


def _is_output_file(out: PathLike, is_one_run: bool, has_suite: bool) -> bool:
    """Return whether `out` names the file of a single run and not a folder, and raise an error if it is unsuitable."""
    is_json = has_json_suffix(out) and not Path(out).is_dir()
    if is_json and not is_one_run:
        raise CompbenchError(f"there are several combinations to run, so --out must be a folder, not {out}.")
    is_file = is_one_run and (is_json or not (has_suite or str(out).endswith(("/", os.sep))))
    if is_file and Path(out).is_dir():
        raise CompbenchError(f"{out} is a folder. Give the name of a file, or {out}{os.sep} to save inside it.")
    return is_file


def _run_on_workers(
    jobs: Sequence[Job],
    datasets: Sequence[Dataset],
    executor: Executor,
    shared_folders: Sequence[Path],
    report: Callable[[Outcome], None],
) -> None:
    """Submit a task for each encoder and dataset, so that a single encoder keeps several workers busy too."""
    with executor.start(shared_folders, long_tasks=True) as workers:
        tasks = {workers.submit(job.for_worker(dataset).run_in_worker): job for job in jobs for dataset in datasets}
        for task in as_completed(tasks):
            with tasks[task].reporting_errors(str(tasks[task].spec), report):
                for outcome in workers.result(task):
                    report(outcome)


def _log(outcome: Outcome) -> None:
    if isinstance(outcome, Failure):
        logger.warning("Failed: %s: %s", *outcome)
    else:
        verb = "Skipped (already finished)" if outcome.was_skipped else "Finished"
        logger.info("%s: %s on %s.", verb, outcome.submission.method, outcome.submission.dataset.name)


def _distinct_runs(outcomes: Sequence[Outcome]) -> list[SavedRun]:
    """Drop duplicates of a run, and give different runs on the same dataset different method names."""
    by_id: dict[str, dict[str, SavedRun]] = {}
    for run in outcomes:
        if isinstance(run, SavedRun):
            by_id.setdefault(run.submission.about["run"], {}).setdefault(_dataset_key(run.submission.dataset), run)
    taken: set[tuple[str, str]] = set()
    for runs in by_id.values():
        names = numbered_names(next(iter(runs.values())).submission.method)
        name = next(name for name in names if taken.isdisjoint((name, dataset) for dataset in runs))
        for dataset, run in runs.items():
            run.submission.method = name
            taken.add((name, dataset))
    return [run for runs in by_id.values() for run in runs.values()]
