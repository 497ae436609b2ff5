"""The commands that run models."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import compbench
from compbench.baselines.names import gigabytes
from compbench.benchmark.errors import CompbenchError
from compbench.cli import reports
from compbench.cli.options import AsJson, Data

DatasetName = Annotated[str, Argument(help="A dataset's name or folder.")]
EncoderName = Annotated[
    str, Option(help="A Hugging Face ViT by name or folder, pixels, random-vit, or your own as module:attribute.")
]
Layer = Annotated[int | None, Option(help="Take the tokens after this block; 0 is the embeddings.")]
Precision = Annotated[
    Literal["float32", "bfloat16"] | None, Option(help="By default, bfloat16 where the hardware has it.")
]
Device = Annotated[str | None, Option(help="Such as cpu or cuda:1. By default, a GPU if there is one.")]
Trust = Annotated[bool, Option("--trust-remote-code", help="Let the encoder's repository run code of its own.")]


def run(
    dataset: DatasetName,
    encoder: EncoderName,
    readout: Annotated[
        str,
        Option(
            help="so-opf, so-opf-learned, so-opf-learned-cold, so-opf-identity, so-opf-enhanced, dense, "
            "dense-enhanced, bilinear, mlp, attention, linear, slot-contrast, retrieval, or module:attribute."
        ),
    ] = "so-opf",
    seeds: Annotated[int, Option(help="How many fits of each fold.")] = 3,
    fold: Annotated[list[str] | None, Option(help="Only this fold; may be repeated. By default, all.")] = None,
    data: Data = Path("data"),
    out: Annotated[Path | None, Option(help="By default, submissions/<dataset>/<method>.json.")] = None,
    method: Annotated[str | None, Option(help="The entry's name. By default, the encoder and the readout.")] = None,
    layer: Layer = None,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: Trust = False,
    shots: Annotated[int | None, Option(help="For retrieval: pairs of each seen cell. By default, 16.")] = None,
    captioner: Annotated[str | None, Option(help="For retrieval: a Hugging Face image-text model.")] = None,
    captions: Annotated[
        Literal["plain", "structured", "random-references", "similar-references"] | None,
        Option(help="How the captioner is asked. By default, with similar references."),
    ] = None,
    text_encoder: Annotated[str | None, Option(help="The Hugging Face model that embeds the captions.")] = None,
) -> None:
    """Train a readout on a frozen encoder, then save and score it."""
    options: dict[str, Any] = {
        "shots": shots,
        "captioner": captioner,
        "captions": captions,
        "text_encoder": text_encoder,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if given and readout != "retrieval":
        raise CompbenchError(f"--{next(iter(given)).replace('_', '-')} is for --readout retrieval.")
    chosen = compbench.Retrieval(**given) if given else readout
    loaded = compbench.load_encoder(
        encoder, layer=layer, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    submission = compbench.run(dataset, loaded, chosen, seeds=seeds, folds=fold, data=data, method=method)
    # Some folds must not replace a run of all, or of others.
    name = _file_name(" ".join([submission.method, *(fold or [])]))
    path = submission.save(out or Path("submissions", submission.dataset.name, f"{name}.json"))
    if submission.dataset.has_answers:
        print(reports.describe_result(compbench.score(submission)), end="\n\n")
    print(f"Submission: {path}")


def diagnose(
    dataset: DatasetName,
    encoder: EncoderName,
    scenes: Annotated[int, Option(help="How many training scenes to read.")] = 120,
    data: Data = Path("data"),
    out: Annotated[Path | None, Option(help="By default, diagnoses/<dataset>-<encoder>.html.")] = None,
    as_json: AsJson = False,
    layer: Layer = None,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: Trust = False,
) -> None:
    """Look for artefact tokens, and write a report with pictures."""
    loaded = compbench.load_encoder(
        encoder, layer=layer, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    diagnosis = compbench.diagnose(dataset, loaded, scenes=scenes, data=data)
    findings = diagnosis.findings
    usual = Path("diagnoses", f"{findings.dataset}-{_file_name(findings.encoder)}.html")
    page = compbench.write_diagnosis(diagnosis, out or usual)
    print(reports.as_json(findings) if as_json else reports.describe_findings(findings))
    print(f"Report: {page}", file=sys.stderr)


def slots(
    dataset: DatasetName,
    encoder: EncoderName,
    seeds: Annotated[int, Option(help="How many fits with each loss.")] = 3,
    data: Data = Path("data"),
    as_json: AsJson = False,
    layer: Layer = None,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: Trust = False,
) -> None:
    """Measure how well SlotContrast finds the regions."""
    loaded = compbench.load_encoder(
        encoder, layer=layer, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    evaluation = compbench.evaluate_slots(dataset, loaded, seeds=seeds, data=data)
    print(reports.as_json(evaluation) if as_json else reports.describe_slots(evaluation))


def pretrain(
    dataset: DatasetName,
    out: Annotated[Path | None, Option(help="By default, encoders/ijepa-<dataset>.")] = None,
    steps: Annotated[int, Option(help="Of 16 images each. With 0, the untrained model is saved.")] = 1500,
    width: Annotated[int, Option(help="The ViT's channels: a multiple of 32.")] = 128,
    depth: Annotated[int, Option(help="Its blocks.")] = 4,
    seed: int = 0,
    data: Data = Path("data"),
    device: Device = None,
) -> None:
    """Pretrain a small ViT with I-JEPA, or go on from its checkpoint."""
    folder = out or Path("encoders", f"ijepa-{Path(dataset).resolve().name}")
    made = compbench.pretrain(
        dataset, folder, steps=steps, width=width, depth=depth, seed=seed, data=data, device=device
    )
    print(f"{reports.describe_pretraining(made)}\n\nUse it with: --encoder {folder}")


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the cached features.")] = False,
    encoder: Annotated[str | None, Option(help="With --clear: only those of this encoder name or model id.")] = None,
) -> None:
    """Show the cached features, or delete them."""
    if clear:
        print(f"Freed {gigabytes(compbench.clear_features(encoder))}.")
    elif encoder is not None:
        raise CompbenchError("--encoder is for --clear.")
    else:
        from compbench.cli.cache_report import describe_cache

        print(describe_cache(compbench.cached_features()))


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:200]
