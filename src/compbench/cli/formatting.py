"""Small pieces of text that several commands print."""

from pathlib import Path
from typing import TYPE_CHECKING

from compbench.utils.formatting import format_interval

if TYPE_CHECKING:
    from compbench.benchmark.scoring.estimates import Estimate


def format_json(value: object) -> str:
    """Return a value as indented JSON, for `--json`."""
    from compbench.utils.files import pretty_json

    return pretty_json(value).decode().rstrip()


def format_estimate(estimate: Estimate) -> str:
    """Return a value followed by its confidence interval in brackets."""
    return f"{estimate.value:z.3f} ({format_interval(estimate.interval)})"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 scene" or "1,200 scenes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_path(path: Path) -> Path:
    """Return a path relative to the working folder if it is inside it, and otherwise unchanged."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
