"""The `control` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import compbench
from compbench.cli import options


def control(
    datasets: options.DatasetNames,
    name: Annotated[
        list[str] | None,
        Option(metavar="NAME...", help="The controls to train: pixel-difference or scratch-cnn. By default, both."),
    ] = None,
    seeds: options.Seeds = None,
    data: options.Data = Path("data"),
    out: Annotated[Path, Option(help="The folder to save the submissions in.")] = Path("submissions"),
    overwrite: options.OverwriteRuns = False,
    workers: Annotated[
        int | None, Option(min=1, help="The number of worker processes. By default, one for each core.")
    ] = None,
) -> None:
    """Train and score controls that use no pretrained encoder.

    They show how much of a score can be reached from the pixels alone. Finished runs are skipped.
    """
    results = compbench.run_controls(
        datasets, name, seeds=seeds, data=data, out=out, overwrite=overwrite, workers=workers
    )
    print(f"Results: {out}\n\n{results!r}")
