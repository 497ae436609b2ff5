"""`rank`: from submissions to a leaderboard."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.suites import SUITES, Suite, load_suite
from compbench.benchmark.submissions.submission import KINDS, Submission
from compbench.leaderboard.exports import records, tables
from compbench.leaderboard.ranking.boards import Board, SuiteBoard, make_board, make_suite_boards
from compbench.leaderboard.ranking.entries import Entry, make_entry
from compbench.leaderboard.ranking.folders import find_submissions, score_files
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike
from compbench.utils.markup import html_table, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Ranked entries.

    Attributes:
        boards: A board for each dataset fingerprint and kind of entry, those of trained readouts first.
        suites: A board for each suite and kind of entry, if all the suite's datasets have such entries.
    """

    boards: list[Board]
    suites: list[SuiteBoard]

    def summary(self) -> str:
        """Return one table for the terminal, with a row for each method and a column for each suite and dataset."""
        table = tables.summary_table(self.suites, self.boards)
        return "\n\n".join([text_table(table.text_rows(), table.align), *table.notes])

    def to_dataframe(self, *, suites: bool = False) -> "DataFrame":
        """Return the results as a tidy table, with the columns of `leaderboard.csv`.

        Args:
            suites: Give a row for each method and suite, instead of each entry and dataset.
        """
        import pandas

        rows = records.suite_records(self.suites) if suites else records.entry_records(self.boards)
        frame = pandas.DataFrame(
            rows, columns=records.suite_columns(self.suites) if suites else records.entry_columns(self.boards)
        )
        return frame.astype(dict.fromkeys(records.OPTIONAL_INTEGERS, "Int64"))

    def plot_layers(self) -> "Figure":
        """Plot score against layer, with a panel for each suite and dataset and a line for each encoder and readout."""
        from compbench.leaderboard.website.charts import layer_panels

        return layer_panels({board.name: board.ranked for board in tables.distinct_boards(self.suites, self.boards)})

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = tables.summary_table(self.suites, self.boards)
        return html_table(" ".join([f"{table.title}.", *table.notes]), table.text_rows(), table.align)


def rank(
    submissions: PathLike | Submission | Iterable[PathLike | Submission],
    data: PathLike = "data",
    *,
    key: PathLike | None = None,
    suites: Iterable[Suite | PathLike] = (),
) -> Leaderboard:
    """Score and rank submissions.

    Args:
        submissions: A folder of submission files, or a list of `Submission` objects, files and folders.
        data: The folder that holds the datasets of the files.
        key: The answer key of a private test, or a folder of keys.
        suites: Suites of your own to score, as `Suite` objects or TOML files. The built-in suites are always scored.
    """
    all_suites = {suite.name: suite for suite in (*SUITES.values(), *map(load_suite, suites))}
    given = [submissions] if isinstance(submissions, str | os.PathLike | Submission) else list(submissions)
    if not given:
        raise CompbenchError("there are no submissions to rank.")
    in_memory = [each for each in given if isinstance(each, Submission)]
    files = [file for each in given if not isinstance(each, Submission) for file in find_submissions(Path(each))]

    by_task: defaultdict[tuple[int, str, str], list[Entry]] = defaultdict(list)
    for entry in (*map(make_entry, in_memory), *score_files(files, data, key)):
        by_task[KINDS.index(entry.kind), entry.result.dataset, entry.result.fingerprint].append(entry)
    datasets, catalog = {each.dataset.fingerprint: each.dataset for each in in_memory}, Catalog(data, key)
    versions = Counter(name for name, _ in {task[1:] for task in by_task})
    boards = [
        make_board(
            name if versions[name] == 1 else f"{name} ({fingerprint[:12]})",
            datasets.get(fingerprint) or catalog.find(name, fingerprint, ()),
            entries,
        )
        for (_, name, fingerprint), entries in sorted(by_task.items())
    ]
    by_suite = (make_suite_boards(suite, boards, kind) for kind in KINDS for suite in all_suites.values())
    return Leaderboard(boards, list(chain.from_iterable(by_suite)))
