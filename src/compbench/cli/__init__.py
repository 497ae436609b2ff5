"""The command line. Each command is a thin wrapper around a public function, and has its own module in `commands`."""

import io
import logging
import os
import sys
from typing import Annotated

import typer
from typer import Option

import compbench
from compbench.cli.commands.ask import ask
from compbench.cli.commands.cache import cache
from compbench.cli.commands.compare import compare
from compbench.cli.commands.control import control
from compbench.cli.commands.demo import demo
from compbench.cli.commands.diagnose import diagnose
from compbench.cli.commands.generate import generate
from compbench.cli.commands.leaderboard import leaderboard
from compbench.cli.commands.pretrain import pretrain
from compbench.cli.commands.publish import publish
from compbench.cli.commands.recipes import recipes
from compbench.cli.commands.run import run
from compbench.cli.commands.score import score
from compbench.cli.commands.slots import slots
from compbench.cli.commands.verify import verify
from compbench.cli.variadic import VariadicCommand
from compbench.utils.errors import CompbenchError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"compbench {compbench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Can a vision encoder read out a combination of where and what that it was never trained on?

    To evaluate an encoder, use `compbench run core --encoder NAME`. For a quick tour, use `compbench demo`.
    """


for command in (
    demo,
    *(run, ask, control, cache),  # Models
    *(score, compare, leaderboard),  # Results
    *(generate, recipes, verify, publish),  # Datasets
    *(diagnose, slots, pretrain),  # Companion studies
):
    app.command(cls=VariadicCommand if command in (run, control) else None)(command)


def main() -> None:
    """Run the command line, and report expected errors in one line instead of a traceback."""
    # This makes torch use huge pages. Without them, page faults take as long as the arithmetic on wide tokens.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Tables have characters such as ±, which ASCII lacks.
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
