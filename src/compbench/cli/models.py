"""The commands that run models."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compbench
from compbench.cli import reports
from compbench.cli.encoder_options import ENCODER_HELP, WEIGHTS_HELP, Precision, Trust
from compbench.cli.options import AsJson, Data
from compbench.cli.run import run as run
from compbench.utils.errors import CompbenchError
from compbench.utils.names import gigabytes, slug
from compbench.utils.stamps import check_page

DatasetName = Annotated[str, Argument(help="A dataset's name or folder.")]
EncoderName = Annotated[str, Option(help=ENCODER_HELP)]
Weights = Annotated[str | None, Option(help=WEIGHTS_HELP)]
Layer = Annotated[int | None, Option(help="Take the tokens after this block; 0 is the embeddings.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda:1. By default, a GPU if there is one.")]


def diagnose(
    dataset: DatasetName,
    encoder: EncoderName,
    scenes: Annotated[int, Option(help="How many training scenes to read.")] = 120,
    data: Data = Path("data"),
    out: Annotated[Path | None, Option(help="By default, diagnoses/<dataset>-<encoder>.html.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that is not an unedited report.")] = False,
    as_json: AsJson = False,
    layer: Layer = None,
    weights: Weights = None,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: Trust = False,
) -> None:
    """Look for artefact tokens, and write a report with pictures."""
    from compbench.benchmark.datasets.catalog import as_dataset  # It imports numpy, which --help does without.

    loaded = compbench.load_encoder(
        encoder, layer=layer, weights=weights, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    opened = as_dataset(dataset, data)
    loaded.prepare(opened.manifest.size)
    path = out or Path("diagnoses", f"{opened.name}-{slug(loaded.label)}.html")
    check_page(path, overwrite)
    diagnosis = compbench.diagnose(opened, loaded, scenes=scenes)
    findings = diagnosis.findings
    page = compbench.write_diagnosis(diagnosis, path, overwrite=overwrite)
    print(reports.as_json(findings) if as_json else reports.describe_findings(findings))
    print(f"Report: {page}", file=sys.stderr)


def slots(
    dataset: DatasetName,
    encoder: EncoderName,
    seeds: Annotated[int, Option(help="How many fits with each loss.")] = 3,
    data: Data = Path("data"),
    as_json: AsJson = False,
    layer: Layer = None,
    weights: Weights = None,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: Trust = False,
) -> None:
    """Measure how well SlotContrast finds the regions."""
    loaded = compbench.load_encoder(
        encoder, layer=layer, weights=weights, precision=precision, device=device, trust_remote_code=trust_remote_code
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
