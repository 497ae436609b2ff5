"""The `run` command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.commands.score import describe_result
from compbench.cli.formatting import short_path
from compbench.utils.errors import CompbenchError, quoted

if TYPE_CHECKING:
    from compbench import Executor, Readout, Sweep

READOUT_HELP = (
    "The readouts to train on the frozen features: "
    "standard, so-opf, so-opf-learned, so-opf-learned-cold, so-opf-identity, so-opf-enhanced, dense, dense-enhanced, "
    "bilinear, mlp, attention, linear, slot-contrast, retrieval, source-only, edited-only, "
    "standard-no-background, standard-no-matching, or your own as module:attribute. "
    "By default, the suite's readout; outside a suite, standard for a furniture dataset and so-opf for any other."
)
LAYER_HELP = (
    "The layers to read: 0 is the embeddings, N the output of block N, and -1 the last. "
    "By default, the readout chooses."
)
OUT_HELP = (
    "The folder to save the results in. For a single combination on a dataset, it is a file unless it ends with a "
    "slash. By default, submissions/."
)
DEVICE_HELP = (
    "The torch device, such as cpu or cuda:1, or several GPUs to share the work. By default, one GPU if there is one."
)


def run(
    datasets: options.DatasetNames,
    encoder: Annotated[list[str], Option(metavar="NAME...", help=options.ENCODER_HELP)],
    readout: Annotated[list[str] | None, Option(metavar="NAME...", help=READOUT_HELP)] = None,
    layer: Annotated[list[str] | None, Option(metavar="N...|all", help=LAYER_HELP)] = None,
    weights: Annotated[list[str] | None, Option(metavar="FILE...", help=options.WEIGHTS_HELP)] = None,
    seeds: options.Seeds = None,
    fold: Annotated[
        list[str] | None, Option(metavar="NAME...", help="Train only these folds. The entry is then not ranked.")
    ] = None,
    data: options.Data = Path("data"),
    out: Annotated[str | None, Option(metavar="PATH", help=OUT_HELP)] = None,
    overwrite: options.OverwriteRuns = False,
    method: Annotated[str | None, Option(help="The name on the leaderboard. By default, ENCODER + READOUT.")] = None,
    precision: options.Precision = None,
    batch_size: Annotated[
        int | None,
        Option(min=1, help="The number of images in each forward pass. By default, 4 on a CPU and 64 on a GPU."),
    ] = None,
    device: Annotated[list[str] | None, Option(metavar="NAME...", help=DEVICE_HELP)] = None,
    workers: Annotated[int | None, Option(min=1, help="Share the work among this many local processes.")] = None,
    scheduler: options.Scheduler = None,
    trust_remote_code: options.TrustRemoteCode = False,
    shots: Annotated[
        int | None, Option(help="With --readout retrieval: the number of examples of each seen cell. By default, 16.")
    ] = None,
    captioner: Annotated[
        str | None, Option(help="With --readout retrieval: a Hugging Face image-text model that captions each pair.")
    ] = None,
    captions: Annotated[
        Literal["plain", "structured", "random-references", "similar-references"] | None,
        Option(help="With --captioner: the style of its prompt. By default, similar-references."),
    ] = None,
    text_encoder: Annotated[
        str | None, Option(help="With --captioner: the Hugging Face model that embeds the captions.")
    ] = None,
) -> None:
    """Evaluate frozen encoders by training readouts on them.

    Every combination of the datasets, encoders, readouts and layers is trained, saved as a submission and scored.
    Finished combinations are skipped. Options such as --encoder take several values, separated by spaces.
    """
    if weights and len(set(encoder)) > 1:
        raise CompbenchError("--weights needs exactly one --encoder, which names the checkpoints' architecture.")
    layers = _parse_layers(layer)
    one_device, executor = _device_and_executor(list(dict.fromkeys(device or [])), workers, scheduler)
    readouts = _readouts(readout, shots=shots, captioner=captioner, captions=captions, text_encoder=text_encoder)
    checkpoints: list[str | None] = [*weights] if weights else [None]
    specs = [
        compbench.EncoderSpec(
            name,
            weights=file,
            precision=precision,
            device=one_device,
            trust_remote_code=trust_remote_code,
            batch_size=batch_size,
        )
        for name in encoder
        for file in checkpoints
    ]
    results = compbench.sweep(
        datasets,
        specs,
        readouts,
        layers=layers,
        seeds=seeds,
        folds=fold,
        data=data,
        out=out or "submissions/",
        overwrite=overwrite,
        method=method,
        executor=executor,
    )
    print(_describe_results(results, Path(out or "submissions")))
    if results.failures:
        failed = "".join(f"\n  {what}: {message}" for what, message in results.failures)
        raise CompbenchError(f"some combinations failed, and the others were saved. The failures are:{failed}")


def _parse_layers(values: list[str] | None) -> list[int] | Literal["all"] | None:
    words = [value.strip().lower() for value in values or []]
    for word in words:
        if not re.fullmatch(r"all|-?[0-9]{1,4}", word):
            raise CompbenchError(f"--layer takes numbers separated by spaces, or `all`, not {quoted(word)}.")
    return "all" if "all" in words else [int(word) for word in words] or None


def _device_and_executor(
    devices: list[str], workers: int | None, scheduler: str | None
) -> tuple[str | None, Executor | None]:
    """Return the device that each job uses, and the executor, which is None if the jobs run in this process."""
    if len(devices) > 1:
        if not all(re.fullmatch(r"cuda:[0-9]+", device) for device in devices):
            raise CompbenchError(f"several devices must be GPUs, such as cuda:0 cuda:1, not {' '.join(devices)}.")
        return "cuda", compbench.Executor(workers, scheduler, [int(name.removeprefix("cuda:")) for name in devices])
    uses_workers = scheduler or (workers or 1) > 1
    return next(iter(devices), None), compbench.Executor(workers, scheduler) if uses_workers else None


def _readouts(names: list[str] | None, **retrieval_options: Any) -> list[Readout | str] | None:
    """Return the readouts, with the options of `retrieval` applied to it."""
    given = {name: value for name, value in retrieval_options.items() if value is not None}
    if given and "retrieval" not in (names or []):
        raise CompbenchError(f"--{next(iter(given)).replace('_', '-')} is for --readout retrieval.")
    return [compbench.Retrieval(**given) if given and name == "retrieval" else name for name in names or []] or None


def _describe_results(results: Sweep, out: Path) -> str:
    """Return all the metrics of a single run, or one table of scores for several."""
    if len(results.runs) > 1 or results.suites or results.failures:
        return f"Results: {out}" + (f"\n\n{results.ranking.summary()}" if results.has_scores else "")
    submission, path, _ = results.runs[0]
    assert path is not None
    where = f"Submission: {short_path(path)}"
    return f"{describe_result(compbench.score(submission))}\n\n{where}" if results.has_scores else where
