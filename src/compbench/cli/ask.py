"""The `ask` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import compbench
from compbench.cli import reports
from compbench.cli.options import Data

MODEL_HELP = "A Hugging Face image-text model by name or folder, a model at the endpoint, or module:attribute."
ENDPOINT_HELP = "An OpenAI-compatible API, such as http://localhost:8000/v1. Its key goes in COMPBENCH_API_KEY."


def ask(
    datasets: Annotated[list[str], Argument(metavar="DATASET", help="Suites, and datasets by name or folder.")],
    model: Annotated[str, Option(metavar="NAME", help=MODEL_HELP)],
    endpoint: Annotated[str | None, Option(metavar="URL", help=ENDPOINT_HELP)] = None,
    shots: Annotated[int, Option(help="Show this many of each fold's training pairs first, as examples.")] = 0,
    seeds: Annotated[int, Option(help="Ask this many times, with other orders of options and other examples.")] = 1,
    limit: Annotated[int | None, Option(help="Only this many test pairs, spread evenly over the cells.")] = None,
    blind: Annotated[bool, Option("--blind", help="A control: ask the question, and show no images.")] = False,
    data: Data = Path("data"),
    out: Annotated[Path, Option(help="A folder, or a .json or .json.gz file for one dataset.")] = Path("submissions"),
    method: Annotated[str | None, Option(help="The entry's name. By default, the model and the shots.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Do finished runs again, and replace their files.")] = False,
    refresh: Annotated[bool, Option("--refresh", help="Ask again even where the cache has a reply.")] = False,
    concurrency: Annotated[int | None, Option(help="For an endpoint: requests at once. By default, 4.")] = None,
    max_tokens: Annotated[int | None, Option(help="For an endpoint: the longest reply.")] = None,
    device: Annotated[str | None, Option(help="Such as cpu or cuda:1. By default, a GPU if there is one.")] = None,
    precision: Annotated[
        Literal["float32", "bfloat16"] | None, Option(help="By default, bfloat16 where the hardware has it.")
    ] = None,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Let the model's repository run code of its own.")
    ] = False,
) -> None:
    """Ask a vision-language model what changed, then save and score its answers."""
    results = compbench.ask(
        datasets,
        compbench.ModelSpec(model, endpoint, concurrency, max_tokens, device, precision, trust_remote_code),
        shots=shots,
        seeds=seeds,
        limit=limit,
        blind=blind,
        method=method,
        data=data,
        out=out,
        overwrite=overwrite,
        refresh=refresh,
    )
    parts = []
    for submission, path, _ in results:
        assert path is not None
        if submission.dataset.has_test_labels:
            parts.append(reports.describe_result(compbench.score(submission)))
        parts.append(f"Submission: {reports.shown(path)}")
    print("\n\n".join(parts))
