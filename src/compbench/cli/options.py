"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from compbench.utils.errors import CompbenchError

# Datasets

DatasetName = Annotated[str, Argument(help="The name or the folder of a dataset.")]
DatasetNames = Annotated[
    list[str],
    Argument(
        metavar="DATASET",
        help="Suites such as core, and datasets by name or folder. A missing built-in dataset is generated, unless it "
        "needs a download.",
    ),
]
Data = Annotated[
    Path,
    Option(help="Where to find datasets: a folder of datasets, one dataset's folder, or hf://datasets/OWNER/NAME."),
]
Key = Annotated[Path | None, Option(help="The answer key of a private test, or a folder of answer keys.")]

# Models

ENCODER_HELP = (
    "A Hugging Face, timm or open_clip model by name or folder; a folder of precomputed features; the control "
    "pixels or random-vit; or your own encoder as module:attribute."
)
WEIGHTS_HELP = "A checkpoint (.safetensors, .pt, .pth, .ckpt or .bin) to load into the architecture of --encoder."

EncoderName = Annotated[str, Option(metavar="NAME", help=ENCODER_HELP)]
Weights = Annotated[str | None, Option(metavar="FILE", help=WEIGHTS_HELP)]
Layer = Annotated[
    int | None,
    Option(help="The layer to read: 0 is the embeddings, and N the output of block N. By default, the last."),
]
Precision = Annotated[
    Literal["float32", "bfloat16"] | None,
    Option(help="The encoder's precision. By default, bfloat16 for a ViT if the hardware supports it, else float32."),
]
Device = Annotated[
    str | None, Option(help="The torch device, such as cpu or cuda:1. By default, a GPU if there is one.")
]
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Allow the model's repository to run its own Python code.")
]

# Running

Seeds = Annotated[
    int | None, Option(help="The number of training seeds for each fold. By default, the suite's number, or 3.")
]
Workers = Annotated[int | None, Option(help="The number of worker processes. By default, one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]

# Output

AsJson = Annotated[bool, Option("--json", help="Print the results as one JSON object.")]
OverwriteRuns = Annotated[
    bool, Option("--overwrite", help="Repeat finished runs and replace their files, instead of skipping them.")
]
OverwriteFiles = Annotated[
    bool, Option("--overwrite", help="Replace output files even if compbench did not write them, or they were edited.")
]

# Kinds of submission

ZeroShot = Annotated[
    bool, Option("--zero-shot", help="Score by name a table of id, support and operation that has no folds.")
]
FewShot = Annotated[
    bool, Option("--few-shot", help="Score by name predictions that have folds, instead of mapping slots to values.")
]


def submission_kind(zero_shot: bool, few_shot: bool) -> Literal["zero-shot", "few-shot"] | None:
    """Return the kind that `--zero-shot` or `--few-shot` asks for, or None to leave it to the file."""
    if zero_shot and few_shot:
        raise CompbenchError("give --zero-shot or --few-shot, not both.")
    return "zero-shot" if zero_shot else "few-shot" if few_shot else None
