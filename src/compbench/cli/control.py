"""The `control` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compbench
from compbench.cli.options import Data
from compbench.cli.variadic import VariadicCommand


def control(
    datasets: Annotated[list[str], Argument(metavar="DATASET...", help="Suites, and datasets by name or folder.")],
    name: Annotated[
        list[str] | None,
        Option(metavar="NAME...", help="pixel-difference or scratch-cnn. By default, both."),
    ] = None,
    seeds: Annotated[int | None, Option(help="How many fits of each fold. By default, the suite's, or 3.")] = None,
    data: Data = Path("data"),
    out: Annotated[Path, Option(help="The folder for the submissions.")] = Path("submissions"),
    overwrite: Annotated[bool, Option("--overwrite", help="Do finished runs again, and replace their files.")] = False,
    workers: Annotated[int | None, Option(min=1, help="How many processes. By default, one for each core.")] = None,
) -> None:
    """Train controls that use no encoder, then save and score them."""
    results = compbench.run_controls(
        datasets, name, seeds=seeds, data=data, out=out, overwrite=overwrite, workers=workers
    )
    print(f"Results: {out}\n\n{results!r}")


control.command_class = VariadicCommand  # type: ignore[attr-defined]
