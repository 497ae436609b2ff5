"""The `demo` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.commands.generate import describe_dataset
from compbench.cli.commands.score import describe_result
from compbench.cli.formatting import short_path


def demo(
    out: Annotated[Path, Option(help="The folder for the datasets, submissions and site.")] = Path("compbench-demo"),
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Try the whole benchmark on a small scale.

    Generates a small version of the core suite, then scores and ranks four baselines. It needs no torch and no
    download.
    """
    from compbench.leaderboard.exports.formats import to_text

    outputs = compbench.demo(out, overwrite=overwrite)
    print("\n".join(map(describe_dataset, outputs.datasets)), end="\n\n")
    print(describe_result(outputs.leaderboard.boards[0].ranked[0].result), end="\n\n")
    print(to_text(outputs.leaderboard), end="\n\n")
    print(f"Contact sheet: {short_path(outputs.datasets[0].folder / 'preview.png')}")
    print(f"Submissions:   {outputs.submissions[0].parents[1]}\nPage:          {outputs.page}")
