"""The `run` command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import compbench
from compbench.cli import reports
from compbench.cli.encoder_options import ENCODER_HELP, WEIGHTS_HELP, Precision, Trust
from compbench.cli.options import Data
from compbench.cli.variadic import VariadicCommand
from compbench.utils.errors import CompbenchError, quoted

if TYPE_CHECKING:
    from compbench import Executor, Readout, Sweep

READOUT_HELP = (
    "standard, so-opf, so-opf-learned, so-opf-learned-cold, so-opf-identity, so-opf-enhanced, dense, dense-enhanced, "
    "bilinear, mlp, attention, linear, slot-contrast, retrieval, source-only, edited-only, "
    "standard-no-background, standard-no-matching, or module:attribute. "
    "By default the suite's, standard for a furniture dataset, and otherwise so-opf."
)
DEVICE_HELP = "Such as cpu or cuda:1. Several GPUs share the work. By default, one GPU if there is one."


def run(
    datasets: Annotated[list[str], Argument(metavar="DATASET", help="Suites, and datasets by name or folder.")],
    encoder: Annotated[list[str], Option(metavar="NAME...", help=ENCODER_HELP)],
    readout: Annotated[list[str] | None, Option(metavar="NAME...", help=READOUT_HELP)] = None,
    layer: Annotated[
        list[str] | None, Option(metavar="N...|all", help="0 is the embeddings. By default, the readout's own choice.")
    ] = None,
    weights: Annotated[list[str] | None, Option(metavar="FILE...", help=WEIGHTS_HELP)] = None,
    seeds: Annotated[int | None, Option(help="How many fits of each fold. By default, the suite's, or 3.")] = None,
    fold: Annotated[list[str] | None, Option(metavar="NAME...", help="Only these folds. By default, all.")] = None,
    data: Data = Path("data"),
    out: Annotated[
        str | None, Option(metavar="PATH", help="A file for one combination, else a folder. By default, submissions/.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Do finished runs again, and replace their files.")] = False,
    method: Annotated[str | None, Option(help="The entry's name. By default, the encoder and the readout.")] = None,
    precision: Precision = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="Images in each forward pass. By default, 4 on a CPU and 64 on a GPU.")
    ] = None,
    device: Annotated[list[str] | None, Option(metavar="NAME...", help=DEVICE_HELP)] = None,
    workers: Annotated[int | None, Option(min=1, help="Share the work among this many local processes.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")] = None,
    trust_remote_code: Trust = False,
    shots: Annotated[int | None, Option(help="For retrieval: pairs of each seen cell. By default, 16.")] = None,
    captioner: Annotated[str | None, Option(help="For retrieval: a Hugging Face image-text model.")] = None,
    captions: Annotated[
        Literal["plain", "structured", "random-references", "similar-references"] | None,
        Option(help="How the captioner is asked. By default, with similar references."),
    ] = None,
    text_encoder: Annotated[str | None, Option(help="The Hugging Face model that embeds the captions.")] = None,
) -> None:
    """Train readouts on frozen encoders, then save and score them.

    Every combination of the datasets, encoders, readouts and layers is run, and finished ones are skipped.
    """
    if weights and len(set(encoder)) > 1:
        raise CompbenchError("--weights goes with one --encoder, which names the checkpoints' architecture.")
    layers = _layers(layer)
    one_device, executor = _placement(list(dict.fromkeys(device or [])), workers, scheduler)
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
    print(_describe(results, Path(out or "submissions")))
    if results.failures:
        failed = "".join(f"\n  {what}: {message}" for what, message in results.failures)
        raise CompbenchError(f"part of the sweep failed, and the rest is saved:{failed}")


run.command_class = VariadicCommand  # type: ignore[attr-defined]


def _layers(values: list[str] | None) -> list[int] | Literal["all"] | None:
    words = [value.strip().lower() for value in values or []]
    for word in words:
        if not re.fullmatch(r"all|-?[0-9]{1,4}", word):
            raise CompbenchError(f"--layer takes numbers separated by spaces, or `all`, not {quoted(word)}.")
    return "all" if "all" in words else [int(word) for word in words] or None


def _placement(devices: list[str], workers: int | None, scheduler: str | None) -> "tuple[str | None, Executor | None]":
    """The device as each job sees it, and the executor if the work leaves this process."""
    if len(devices) > 1:
        if not all(re.fullmatch(r"cuda:[0-9]+", device) for device in devices):
            raise CompbenchError(f"several devices must be GPUs, such as cuda:0 cuda:1, not {' '.join(devices)}.")
        return "cuda", compbench.Executor(workers, scheduler, [int(name.removeprefix("cuda:")) for name in devices])
    is_shared = scheduler or (workers or 1) > 1
    return next(iter(devices), None), compbench.Executor(workers, scheduler) if is_shared else None


def _readouts(names: list[str] | None, **retrieval_options: Any) -> "list[Readout | str] | None":
    given = {name: value for name, value in retrieval_options.items() if value is not None}
    if given and "retrieval" not in (names or []):
        raise CompbenchError(f"--{next(iter(given)).replace('_', '-')} is for --readout retrieval.")
    return [compbench.Retrieval(**given) if given and name == "retrieval" else name for name in names or []] or None


def _describe(results: "Sweep", out: Path) -> str:
    """All the figures of a single run, or else one table of scores."""
    if len(results.runs) > 1 or results.suites or results.failures:
        return f"Results: {out}" + (f"\n\n{results.ranking.summary()}" if results.has_scores else "")
    submission, path, _ = results.runs[0]
    assert path is not None
    where = f"Submission: {reports.shown(path)}"
    return f"{reports.describe_result(compbench.score(submission))}\n\n{where}" if results.has_scores else where
