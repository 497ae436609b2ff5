"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int | None, unit: str) -> "tqdm[Any]":
    # A log file gets a line now and then, where a terminal gets a moving bar.
    return tqdm(desc=label, total=total, unit=f" {unit}", mininterval=0.2 if sys.stderr.isatty() else 10)
