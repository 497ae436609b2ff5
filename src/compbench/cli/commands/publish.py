"""The `publish` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compbench
from compbench.cli import options


def publish(
    dataset: options.DatasetName,
    repo: Annotated[str, Argument(help="The dataset repository on the Hub, as OWNER/NAME.")],
    data: options.Data = Path("data"),
    creator: Annotated[
        list[str] | None,
        Option(
            help="A creator to credit in croissant.json; repeat it for several. By default, the repository's owner."
        ),
    ] = None,
    private: Annotated[bool, Option("--private", help="Upload to a private repository.")] = False,
) -> None:
    """Verify a dataset and upload it to the Hugging Face Hub."""
    print(f"Published as {compbench.publish(dataset, repo, data=data, creators=creator or (), private=private)}")
