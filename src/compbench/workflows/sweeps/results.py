"""The results of a sweep, and the table and the plot that it writes beside its submissions."""

from __future__ import annotations  # Otherwise inspect.signature fails on names imported only for type checking.

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.submissions.submission import Submission
from compbench.leaderboard.exports.formats import to_csv
from compbench.leaderboard.exports.records import ENTRY_COLUMNS
from compbench.leaderboard.ranking.folders import SWEEP_TABLE
from compbench.leaderboard.ranking.rank import Leaderboard, rank
from compbench.utils.errors import CompbenchError
from compbench.utils.files import atomic_path, check_output, write_atomically
from compbench.workflows.result_store import SavedRun
from compbench.workflows.sweeps.jobs import Failure

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

PLOT_FILE = "layers.png"
PLOT_MARK = "compbench sweep"  # It is stored in the plot's metadata, by which a later sweep recognises the file.
HEAD_BYTES = 4096


@dataclass(frozen=True, repr=False)
class Sweep:
    """The results of `sweep` or `run_controls`. Printing it shows a table of the scores.

    Attributes:
        runs: A named tuple for each combination that succeeded, with its `submission`, the `path` of its file (None if
            nothing is saved), and `was_skipped`, which is true if the run was already finished.
        failures: A named tuple for each encoder or combination that failed, with `what` failed and the error `message`.
        suites: The suites that were requested.
    """

    runs: list[SavedRun]
    failures: list[Failure]
    suites: list[Suite]

    @property
    def submissions(self) -> list[Submission]:
        """Return the submission of each run."""
        return [run.submission for run in self.runs]

    @property
    def has_scores(self) -> bool:
        """Return whether any run can be scored. A private test cannot be scored without its answer key."""
        return any(submission.dataset.has_test_labels for submission in self.submissions)

    @cached_property
    def ranking(self) -> Leaderboard:
        """Return the `Leaderboard` of the runs, with their scores, intervals and ranks on each dataset and suite."""
        if not self.has_scores:
            raise CompbenchError("these datasets have private tests, so only their host can score the submissions.")
        return rank([each for each in self.submissions if each.dataset.has_test_labels], suites=self.suites)

    def to_dataframe(self, *, suites: bool = False) -> pandas.DataFrame:
        """Return the scores as a pandas DataFrame, with `encoder`, `readout` and `layer` among its columns.

        Args:
            suites: Whether to return the suites' scores instead of the datasets'.

        Returns:
            A table with a row for each entry and dataset, or for each method and suite.
        """
        return self.ranking.to_dataframe(suites=suites)

    def plot_layers(self) -> Figure:
        """Plot score against layer, with a line for each encoder and readout.

        Returns:
            A matplotlib figure.
        """
        return self.ranking.plot_layers()

    def __repr__(self) -> str:
        scores = self.ranking.summary() if self.has_scores else "The tests are private, so there are no scores."
        return "\n".join([scores, *(f"Failed: {what}: {message}" for what, message in self.failures)])

    def _repr_html_(self) -> str | None:
        # With None, a notebook shows the text, which lists the failures.
        return self.ranking._repr_html_() if self.has_scores and not self.failures else None


def check_summary_files(folder: Path, with_plot: bool, overwrite: bool) -> None:
    """Raise an error if `write_summary_files` would replace a file that no earlier sweep wrote."""
    check_output(folder / SWEEP_TABLE, overwrite, lambda path: _head(path).startswith(_table_header()))
    if with_plot:
        check_output(folder / PLOT_FILE, overwrite, lambda path: PLOT_MARK.encode() in _head(path))


def write_summary_files(results: Sweep, folder: Path, with_plot: bool) -> None:
    """Write `sweep.csv`, and `layers.png` if it is requested and there is a curve to draw."""
    from compbench.leaderboard.website.charts import layer_curves  # matplotlib is slow to import.

    write_atomically(folder / SWEEP_TABLE, to_csv(results.ranking))
    if with_plot and any(layer_curves(board.ranked) for board in results.ranking.boards):
        with atomic_path(folder / PLOT_FILE) as temporary:
            results.plot_layers().savefig(temporary, format="png", dpi=150, metadata={"Software": PLOT_MARK})


def _table_header() -> bytes:
    return f"{','.join(ENTRY_COLUMNS)}\n".encode()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
