"""The `rank` function, which turns submissions into a leaderboard."""

from __future__ import annotations  # Otherwise inspect.signature fails on names imported only for type checking.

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
from compbench.utils.formatting import html_table, text_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """The rankings that `rank` returns. Printing it shows a table of the scores.

    Every board has a `name`, a `kind` ("trained", "zero-shot" or "few-shot") and its `ranked` entries, best first. An
    entry has its `method`, `score`, 95% confidence `interval`, `rank` and `rank_range`, and the `encoder`, `readout`
    and `layer` that the submitter states.

    Attributes:
        boards: A board for each dataset fingerprint and kind of entry, those of trained readouts first. Each also has
            its `dataset` and its unranked `incomplete` entries. An entry's `result` has all its metrics.
        suites: A board for each suite and kind of entry, if all the suite's datasets have such entries. Each also has
            `encoders`, which ranks only the pretrained encoders with the suite's readout, and `controls`.
    """

    boards: list[Board]
    suites: list[SuiteBoard]

    def summary(self) -> str:
        """Return a plain-text table with a row for each method and a column for each suite and dataset."""
        table = tables.summary_table(self.suites, self.boards)
        return "\n\n".join([text_table(table.text_rows(), table.align), *table.notes])

    def to_dataframe(self, *, suites: bool = False) -> DataFrame:
        """Return the results as a pandas DataFrame, with the columns of `leaderboard.csv`.

        Args:
            suites: Whether to return the suites' scores instead, with the columns of `leaderboard-suites.csv`.

        Returns:
            A table with a row for each entry and dataset, or for each method and suite.
        """
        import pandas

        rows = records.suite_records(self.suites) if suites else records.entry_records(self.boards)
        frame = pandas.DataFrame(
            rows, columns=records.suite_columns(self.suites) if suites else records.entry_columns(self.boards)
        )
        return frame.astype(dict.fromkeys(records.OPTIONAL_INTEGERS, "Int64"))

    def plot_layers(self) -> Figure:
        """Plot score against layer, with a panel for each suite and dataset and a line for each encoder and readout.

        Returns:
            A matplotlib figure.

        Raises:
            CompbenchError: If no encoder has complete results at several layers.
        """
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
    """Score submissions from their stored predictions, and rank them on each dataset and suite.

    Args:
        submissions: A `Submission`, a submission file or a folder of such files, or a list of any of these.
        data: The folder in which to find the datasets of submissions that are given as paths.
        key: The answer key of a private test, or a folder of keys.
        suites: Suites of your own to score, as `Suite` objects or TOML files. The built-in suites are always scored.

    Returns:
        The leaderboard, which `write_site` can turn into a website.

    Raises:
        CompbenchError: If a file is not a valid submission, or two complete submissions have the same method name on
            one dataset.

    Example:
        >>> leaderboard = compbench.rank("submissions")
        >>> best = leaderboard.boards[0].ranked[0]
        >>> best.rank, best.method
        (1, 'pixels-factored')
        >>> sorted(leaderboard.to_dataframe()["method"])
        ['pixels-factored', 'pixels-flat', 'random-guess']
    """
    all_suites = {suite.name: suite for suite in (*SUITES.values(), *map(load_suite, suites))}
    given = [submissions] if isinstance(submissions, str | os.PathLike | Submission) else list(submissions)
    if not given:
        raise CompbenchError("there are no submissions to rank.")
    in_memory = [each for each in given if isinstance(each, Submission)]
    files = [file for each in given if not isinstance(each, Submission) for file in find_submissions(Path(each))]

    by_board: defaultdict[tuple[int, str, str], list[Entry]] = defaultdict(list)
    for entry in (*map(make_entry, in_memory), *score_files(files, data, key)):
        by_board[KINDS.index(entry.kind), entry.result.dataset, entry.result.fingerprint].append(entry)
    datasets, catalog = {each.dataset.fingerprint: each.dataset for each in in_memory}, Catalog(data, key)
    n_versions = Counter(name for name, _ in {board_key[1:] for board_key in by_board})
    boards = [
        make_board(
            name if n_versions[name] == 1 else f"{name} ({fingerprint[:12]})",
            datasets.get(fingerprint) or catalog.find(name, fingerprint, ()),
            entries,
        )
        for (_, name, fingerprint), entries in sorted(by_board.items())
    ]
    by_suite = (make_suite_boards(suite, boards, kind) for kind in KINDS for suite in all_suites.values())
    return Leaderboard(boards, list(chain.from_iterable(by_suite)))
