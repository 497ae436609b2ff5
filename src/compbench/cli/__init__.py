"""The command line. Each command is a thin call of a public function."""

import io
import logging
import os
import sys
from typing import Annotated

import typer
from typer import Option

import compbench
from compbench.cli import ask, control, datasets, models, results
from compbench.utils.errors import CompbenchError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"compbench {compbench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Can a vision encoder read out a combination of where and what that it was never trained on?"""


for command in (
    *(datasets.generate, datasets.recipes, datasets.verify, datasets.publish),
    *(models.run, ask.ask, control.control, models.diagnose, models.slots, models.pretrain, models.cache),
    *(results.score, results.compare, results.leaderboard, results.demo),
):
    app.command(cls=getattr(command, "command_class", None))(command)


def main() -> None:
    # Has torch ask for huge pages. Without them, a batch of wide tokens spends as long in page faults as in sums.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Tables have signs such as ±, which a narrow encoding lacks.
    logger = logging.getLogger("compbench")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="compbench")
    except CompbenchError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: there is not enough memory.")
