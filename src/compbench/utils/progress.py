"""Progress bars, which are written to standard error."""

import sys
from typing import Any

from tqdm import tqdm

_TERMINAL_UPDATE_SECONDS = 0.2
_LOG_UPDATE_SECONDS = 10


def progress_bar(label: str, total: int | None, unit: str) -> "tqdm[Any]":
    """Return a progress bar that updates smoothly in a terminal, and only now and then in a log file."""
    seconds = _TERMINAL_UPDATE_SECONDS if sys.stderr.isatty() else _LOG_UPDATE_SECONDS
    return tqdm(desc=label, total=total, unit=f" {unit}", mininterval=seconds)
