"""The leaderboard's tables, independent of any format.

The terminal, the exports and the website all show these same rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from compbench.benchmark.submissions.submission import Kind
from compbench.leaderboard.ranking.boards import Board, SuiteBoard, name_with_kind
from compbench.leaderboard.ranking.entries import MIN_REPEATS, BaseEntry, Entry, SuiteEntry

BOARD_METRICS = ("injective", "many_to_one", "laundering_gap", "seen")
NAMED_METRICS = {
    "zero-shot": ("support_accuracy", "operation_accuracy", "answered", "binding_error"),
    "few-shot": ("held_out", "seen", "answered", "binding_error"),
}
KIND_NOTES = {
    "zero-shot": "Answers are scored by name, and the score is the accuracy.",
    "few-shot": "Answers are scored by name, and the score is the harmonic mean of held-out and seen.",
}
FEW_REPEATS_MARK = "†"
FEW_REPEATS_NOTE = f"{FEW_REPEATS_MARK} Fewer than {MIN_REPEATS} distinct repeats, so training noise is poorly known."
RANK_NOTE = "Rank is the position by score. Range is the best and the worst rank that paired 95% tests allow."
RANDOM_SPLIT_NOTE = "This is a control dataset: each fold holds out random pairs, not whole cells."
INCOMPLETE_NOTE = "* Some folds or pairs are missing."
EMPTY = "-"
MAX_REQUIRED_DATASET_COLUMNS = 3  # A larger suite's datasets get optional columns.


class Column(NamedTuple):
    """A column of a table.

    Attributes:
        heading: The text at its top.
        kind: What it holds, which determines its alignment and style.
        is_optional: Whether a format that is short of room may leave it out.
    """

    heading: str
    kind: Literal["rank", "range", "name", "text", "score", "number"] = "number"
    is_optional: bool = False


class TableCell(NamedTuple):
    """One value in a table.

    Attributes:
        text: The value as it is shown.
        value: The key by which the column is sorted.
        interval: The value's confidence interval, if it has one.
        link: The entry whose page the text links to.
    """

    text: str
    value: float | str | None = None
    interval: tuple[float, float] | None = None
    link: BaseEntry | None = None


class Row(NamedTuple):
    """An entry, and its value in each column of a table."""

    entry: BaseEntry
    cells: list[TableCell]


@dataclass(frozen=True)
class Table:
    """A table with a row for each entry, and an optional note to print below it."""

    title: str
    columns: list[Column]
    rows: list[Row]
    note: str = ""

    @property
    def align(self) -> str:
        """Return the alignment of the columns, as a string with "<" for left and ">" for right."""
        return "".join("<" if column.kind in ("name", "text") else ">" for column in self.columns)

    @property
    def notes(self) -> list[str]:
        """Return the notes to print below the table, including the meaning of any marks in it."""
        is_marked = any(row.entry.has_few_repeats for row in self.rows)
        return list(filter(None, [self.note, FEW_REPEATS_NOTE if is_marked else ""]))

    def rows_that_beat(self, entry: BaseEntry) -> list[int]:
        """Return the positions of the rows whose score is significantly higher than the entry's."""
        return [number for number, row in enumerate(self.rows) if row.entry.method in entry.beaten_by]

    def text_rows(self) -> list[list[str]]:
        """Return the header and the rows as plain text, with each score written as "value ± margin"."""
        rows = [[column.heading for column in self.columns]]
        for entry, cells in self.rows:
            rows.append(
                [
                    _text_with_margin(cell, entry) if column.kind == "score" else cell.text
                    for cell, column in zip(cells, self.columns, strict=True)
                ]
            )
        return rows


_SCORE = Column("Score", "score")
_SEEDS = Column("Seeds")
_SUPERVISION = Column("Supervision", "text", is_optional=True)
_PARAMETERS = Column("Parameters", is_optional=True)


def all_tables(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> Iterator[Table]:
    """Yield the tables of each suite, and then those of each dataset."""
    for suite in suites:
        if suite.encoders:
            yield encoder_table(suite)
        if _has_other_methods(suite):
            yield suite_table(suite)
    for board in boards:
        yield from dataset_tables(board)


def encoder_table(suite: SuiteBoard) -> Table:
    """Return the ranking of a suite's encoders, followed by its controls, which get no rank."""
    encoders = suite.encoders
    names = [entry.encoder for entry in encoders]
    rows = []
    for entry in (*encoders, *(replace(each, rank=None, rank_range=None) for each in suite.controls)):
        name = entry.encoder if entry.rank and entry.encoder and names.count(entry.encoder) == 1 else entry.method
        size = TableCell(f"{entry.parameters / 1e6:,.1f}M", entry.parameters) if entry.parameters else TableCell(EMPTY)
        rows.append(
            Row(entry, [*_rank_and_name(entry, name), _score(entry), *_dataset_scores(entry), size, _seeds(entry)])
        )
    columns = [*_rank_and_name_columns("Encoder"), _SCORE, *_dataset_columns(suite), _PARAMETERS, _SEEDS]
    note = "Rows with no rank are controls." if suite.controls else ""
    return Table(f"{suite.name}: encoders with the {suite.suite.readout} readout", columns, rows, note)


def suite_table(suite: SuiteBoard) -> Table:
    """Return the ranking of all methods on a suite, whatever their readout and layer."""
    rows = [_method_row(entry, _dataset_scores(entry)) for entry in suite.ranked]
    columns = _method_columns(suite.kind, _dataset_columns(suite))
    return Table(f"{suite.name}: all methods", columns, rows, KIND_NOTES.get(suite.kind, ""))


def dataset_tables(board: Board) -> list[Table]:
    """Return the ranking on a dataset and the list of its incomplete entries, leaving out either if it is empty."""
    title = name_with_kind(f"{board.dataset.name} ({board.dataset.fingerprint[:12]})", board.kind)
    note = KIND_NOTES.get(board.kind, RANDOM_SPLIT_NOTE if board.dataset.manifest.is_random_split else "")
    by_title = {title: board.ranked, f"{title}: incomplete, so not ranked": board.incomplete}
    return [_dataset_table(title, entries, note) for title, entries in by_title.items() if entries]


def distinct_boards(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> list[SuiteBoard | Board]:
    """Return the boards of the suites and the datasets, except a dataset's that would repeat a one-dataset suite's."""
    repeated = {suite.boards[0].name for suite in suites if len(suite.boards) == 1 and not suite.missing}
    return [*(suite for suite in suites if suite.ranked), *(board for board in boards if board.name not in repeated)]


def summary_table(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> Table:
    """Return one table with a row for each method and a column for each suite and dataset."""
    shown = distinct_boards(suites, boards)
    by_method: dict[str, dict[int, BaseEntry]] = {}
    for number, board in enumerate(shown):
        for entry in (*board.ranked, *(board.incomplete if isinstance(board, Board) else ())):
            by_method.setdefault(entry.method, {}).setdefault(number, entry)
    rows = []
    for method, entries in by_method.items():
        scores = [_summary_cell(entries.get(number)) for number in range(len(shown))]
        least_repeated = min(entries.values(), key=lambda entry: entry.repeats)
        rows.append(Row(least_repeated, [TableCell(method, method), *scores, _seeds(least_repeated)]))
    note = INCOMPLETE_NOTE if any(board.incomplete for board in boards) else ""
    columns = [Column("Method", "name"), *(Column(board.name) for board in shown), _SEEDS]
    return Table("Scores with 95% intervals", columns, rows, note)


def _has_other_methods(suite: SuiteBoard) -> bool:
    """Return whether the suite has methods that its table of encoders does not show."""
    return len(suite.ranked) > (len(suite.encoders) + len(suite.controls) if suite.encoders else 0)


def _rank_and_name_columns(name: str) -> list[Column]:
    return [Column("Rank", "rank"), Column("Range", "range"), Column(name, "name")]


def _dataset_columns(suite: SuiteBoard) -> list[Column]:
    """Return a column for each of the suite's datasets, or none if it has only one."""
    n_datasets = len(suite.boards)
    is_optional = n_datasets > MAX_REQUIRED_DATASET_COLUMNS
    return [Column(board.dataset.name, is_optional=is_optional) for board in suite.boards if n_datasets > 1]


def _rank_and_name(entry: BaseEntry, name: str) -> list[TableCell]:
    name_cell = TableCell(name, name, link=entry)
    if entry.rank_range is None:
        return [TableCell(EMPTY), TableCell(EMPTY), name_cell]
    best, worst = entry.rank_range
    rank_range = str(best) if best == worst else f"{best}–{worst}"
    return [TableCell(str(entry.rank), entry.rank), TableCell(rank_range, best), name_cell]


def _dataset_table(title: str, entries: Sequence[Entry], note: str) -> Table:
    first = entries[0]
    usual = NAMED_METRICS.get(first.kind, BOARD_METRICS)
    names = [name for name in usual if all(name in entry.result.intervals for entry in entries)]
    metrics = [Column(first.result.definitions[name].heading, is_optional=name == "laundering_gap") for name in names]
    rows = []
    for entry in entries:
        values = [_number(getattr(entry.result, name), entry.result.intervals[name], entry) for name in names]
        rows.append(_method_row(entry, values))
    return Table(title, _method_columns(first.kind, metrics), rows, note)


def _method_columns(kind: Kind, details: Sequence[Column]) -> list[Column]:
    """Return the columns of a table of methods, with `details` after the score."""
    supervision = [_SUPERVISION] if kind == "trained" else []
    return [*_rank_and_name_columns("Method"), *supervision, _SCORE, *details, _SEEDS]


def _method_row(entry: BaseEntry, details: Sequence[TableCell]) -> Row:
    """Return an entry's row for the columns of `_method_columns`."""
    supervision = [TableCell(entry.supervision, entry.supervision)] if entry.kind == "trained" else []
    return Row(entry, [*_rank_and_name(entry, entry.method), *supervision, _score(entry), *details, _seeds(entry)])


def _dataset_scores(entry: SuiteEntry) -> list[TableCell]:
    return [_score(part)._replace(link=part) for part in entry.entries if len(entry.entries) > 1]


def _number(value: float, interval: tuple[float, float], entry: BaseEntry) -> TableCell:
    return TableCell(f"{value:z.{entry.decimals}f}", value, interval)


def _score(entry: BaseEntry) -> TableCell:
    return _number(entry.score, entry.interval, entry)


def _seeds(entry: BaseEntry) -> TableCell:
    return TableCell(f"{entry.seeds}{FEW_REPEATS_MARK * entry.has_few_repeats}", entry.seeds)


def _summary_cell(entry: BaseEntry | None) -> TableCell:
    if entry is None:
        return TableCell(EMPTY)
    return TableCell(_text_with_margin(_score(entry), entry) + "*" * (entry.rank is None), entry.score)


def _text_with_margin(cell: TableCell, entry: BaseEntry) -> str:
    """Return "value ± margin". An interval near 0 or 1 is asymmetric, and the margin is then its longer side."""
    return f"{cell.text} ± {max(abs(end - entry.score) for end in entry.interval):.{entry.decimals}f}"
