"""The `ask` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.commands.score import describe_result
from compbench.cli.formatting import short_path

MODEL_HELP = (
    "A Hugging Face vision-language model by name or folder, the name of a model at --endpoint, or your own function "
    "as module:attribute."
)
ENDPOINT_HELP = (
    "The base URL of an OpenAI-compatible API, such as http://localhost:8000/v1. Put its API key in COMPBENCH_API_KEY."
)


def ask(
    datasets: options.DatasetNames,
    model: Annotated[str, Option(metavar="NAME", help=MODEL_HELP)],
    endpoint: Annotated[str | None, Option(metavar="URL", help=ENDPOINT_HELP)] = None,
    shots: Annotated[int, Option(help="The number of each fold's training pairs to show as examples.")] = 0,
    seeds: Annotated[
        int, Option(help="The number of times to ask, each with a new order of the options and new examples.")
    ] = 1,
    limit: Annotated[
        int | None, Option(help="Ask about only this many test pairs, spread over the cells. The entry is not ranked.")
    ] = None,
    blind: Annotated[
        bool, Option("--blind", help="Ask the question without showing the images, as a control.")
    ] = False,
    data: options.Data = Path("data"),
    out: Annotated[
        Path, Option(help="The folder to save the submissions in, or a .json or .json.gz file for one dataset.")
    ] = Path("submissions"),
    method: Annotated[
        str | None, Option(help="The name on the leaderboard. By default, the model's name and the number of shots.")
    ] = None,
    overwrite: options.OverwriteRuns = False,
    refresh: Annotated[bool, Option("--refresh", help="Ask the model again instead of using cached replies.")] = False,
    concurrency: Annotated[
        int | None, Option(help="With --endpoint: the number of simultaneous requests. By default, 4.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(help="With --endpoint: the most tokens in a reply. By default, the server's limit.")
    ] = None,
    device: options.Device = None,
    precision: Annotated[
        Literal["float32", "bfloat16"] | None,
        Option(help="A local model's precision. By default, bfloat16 if the hardware supports it."),
    ] = None,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Ask a vision-language model what changed in each pair.

    Its answers are saved as a submission and scored. Finished runs are skipped.
    """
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
            parts.append(describe_result(compbench.score(submission)))
        parts.append(f"Submission: {short_path(path)}")
    print("\n\n".join(parts))
