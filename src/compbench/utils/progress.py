"""Progress bars, which are written to standard error."""

import io
import sys
from typing import Any

from tqdm import tqdm

_TERMINAL_UPDATE_SECONDS = 0.2
_LOG_UPDATE_SECONDS = 10


def progress_bar(label: str, total: int | None, unit: str) -> tqdm[Any]:
    """Return a progress bar that moves in a terminal, and writes a whole line now and then in a log file."""
    if sys.stderr.isatty():
        return tqdm(desc=label, total=total, unit=f" {unit}", mininterval=_TERMINAL_UPDATE_SECONDS)
    # `position=0` keeps nested bars from moving the cursor, and `ncols=0` leaves out the drawn bar.
    return tqdm(
        desc=label, total=total, unit=f" {unit}", mininterval=_LOG_UPDATE_SECONDS, file=_LogLines(), position=0, ncols=0
    )


class _LogLines(io.TextIOBase):
    """A stream that writes each update of a bar as one whole line, so that several processes can share a log."""

    def write(self, text: str) -> int:
        if line := text.strip():
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()
        return len(text)
