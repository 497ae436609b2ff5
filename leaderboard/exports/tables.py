"""The leaderboard's tables. The terminal, the exports and the pages all lay out these same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from compbench.benchmark.submissions.submission import Kind
from compbench.leaderboard.ranking.boards import Board, SuiteBoard, with_kind
from compbench.leaderboard.ranking.entries import MIN_REPEATS, BaseEntry, Entry, SuiteEntry

BOARD_METRICS = ("injective", "many_to_one", "laundering_gap", "seen")
NAMED_METRICS = {
    "zero-shot": ("support_accuracy", "operation_accuracy", "answered", "binding_error"),
    "few-shot": ("held_out", "seen", "answered", "binding_error"),
}
KIND_REMARKS = {
    "zero-shot": "Answers are scored by name, and the score is the accuracy.",
    "few-shot": "Answers are scored by name, and the score is the harmonic mean of held-out and seen.",
}
FEW_REPEATS_MARK = "†"
FEW_REPEATS_NOTE = f"{FEW_REPEATS_MARK} Fewer than {MIN_REPEATS} distinct repeats, so training noise is poorly known."
RANK_NOTE = "Rank is the position by score. Range is the best and the worst rank that paired 95% tests allow."
EMPTY = "-"


class Column(NamedTuple):
    heading: str
    kind: Literal["rank", "range", "name", "text", "score", "number"] = "number"
    is_optional: bool = False
    """A layout that is short of room may leave it out."""


class Cell(NamedTuple):
    text: str
    value: float | str | None = None
    """What the column is sorted by."""
    interval: tuple[float, float] | None = None
    link: BaseEntry | None = None


class Row(NamedTuple):
    entry: BaseEntry
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    rows: list[Row]
    remark: str = ""

    @property
    def align(self) -> str:
        return "".join("<" if column.kind in ("name", "text") else ">" for column in self.columns)

    @property
    def notes(self) -> list[str]:
        is_marked = any(row.entry.has_few_repeats for row in self.rows)
        return [note for note in (self.remark, FEW_REPEATS_NOTE if is_marked else "") if note]

    def rows_that_beat(self, entry: BaseEntry) -> list[int]:
        """Return the positions of the rows whose score is significantly higher than the entry's."""
        return [number for number, row in enumerate(self.rows) if row.entry.method in entry.beaten_by]

    def text_rows(self) -> list[list[str]]:
        """Return the header and the rows as plain text, in which a score has its margin after a ±."""
        rows = [[column.heading for column in self.columns]]
        for entry, cells in self.rows:
            both = zip(cells, self.columns, strict=True)
            rows.append([_with_margin(cell, entry) if column.kind == "score" else cell.text for cell, column in both])
        return rows


def all_tables(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> Iterator[Table]:
    for suite in suites:
        if suite.encoders:
            yield encoder_table(suite)
        if _has_other_methods(suite):
            yield suite_table(suite)
    for board in boards:
        yield from dataset_tables(board)


def encoder_table(suite: SuiteBoard) -> Table:
    """Rank a suite's encoders, and list its controls below them with no rank."""
    encoders = suite.encoders
    names = [entry.encoder for entry in encoders]
    rows = []
    for entry in (*encoders, *(replace(each, rank=None, rank_range=None) for each in suite.controls)):
        name = entry.encoder if entry.rank and entry.encoder and names.count(entry.encoder) == 1 else entry.method
        size = Cell(f"{entry.parameters / 1e6:,.1f}M", entry.parameters) if entry.parameters else Cell(EMPTY)
        rows.append(Row(entry, [*_head(entry, name), _score(entry), *_parts(entry), size, _seeds(entry)]))
    columns = [*_head_columns("Encoder"), _SCORE, *_part_columns(suite), Column("Parameters", is_optional=True), _SEEDS]
    remark = "Rows with no rank are controls." if suite.controls else ""
    return Table(f"{suite.name}: encoders with the {suite.suite.readout} readout", columns, rows, remark)


def suite_table(suite: SuiteBoard) -> Table:
    """Rank all the methods on a suite, whatever their readout and layer."""
    rows = [
        Row(entry, [*_head(entry, entry.method), *_supervision(entry), _score(entry), *_parts(entry), _seeds(entry)])
        for entry in suite.ranked
    ]
    columns = [*_head_columns("Method"), *_supervision_column(suite.kind), _SCORE, *_part_columns(suite), _SEEDS]
    return Table(f"{suite.name}: all methods", columns, rows, KIND_REMARKS.get(suite.kind, ""))


def dataset_tables(board: Board) -> list[Table]:
    """Return the ranking on a dataset and the list of its incomplete entries, leaving out either if it is empty."""
    title = with_kind(f"{board.dataset.name} ({board.dataset.fingerprint[:12]})", board.kind)
    control = "A control dataset: its folds train on their own cells too." * board.dataset.manifest.is_random_split
    remark = KIND_REMARKS.get(board.kind, control)
    parts = {title: board.ranked, f"{title}: incomplete, so not ranked": board.incomplete}
    return [_dataset_table(title, part, remark) for title, part in parts.items() if part]


def distinct_boards(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> list[SuiteBoard | Board]:
    """List the suites and the datasets, except a dataset that is a whole suite and would only repeat it."""
    repeated = {suite.boards[0].name for suite in suites if len(suite.boards) == 1 and not suite.missing}
    return [*(suite for suite in suites if suite.ranked), *(board for board in boards if board.name not in repeated)]


def summary_table(suites: Sequence[SuiteBoard], boards: Sequence[Board]) -> Table:
    """Give each method one row, with its score on every suite and dataset."""
    shown = distinct_boards(suites, boards)
    found: dict[str, dict[int, BaseEntry]] = {}
    for number, board in enumerate(shown):
        for entry in (*board.ranked, *(board.incomplete if isinstance(board, Board) else ())):
            found.setdefault(entry.method, {}).setdefault(number, entry)
    rows = []
    for method, entries in found.items():
        scores = [_summary_cell(entries.get(number)) for number in range(len(shown))]
        weakest = min(entries.values(), key=lambda entry: entry.repeats)
        rows.append(Row(weakest, [Cell(method, method), *scores, _seeds(weakest)]))
    is_partial = any(board.incomplete for board in boards)
    columns = [Column("Method", "name"), *(Column(board.name) for board in shown), _SEEDS]
    return Table("Scores with 95% intervals", columns, rows, "* Some folds or pairs are missing." * is_partial)


_SCORE, _SEEDS, _SUPERVISION = Column("Score", "score"), Column("Seeds"), Column("Supervision", "text", True)


def _has_other_methods(suite: SuiteBoard) -> bool:
    """Return whether the suite has methods that its table of encoders does not show."""
    return len(suite.ranked) > (len(suite.encoders) + len(suite.controls) if suite.encoders else 0)


def _head_columns(name: str) -> list[Column]:
    return [Column("Rank", "rank"), Column("Range", "range"), Column(name, "name")]


def _part_columns(suite: SuiteBoard) -> list[Column]:
    count = len(suite.boards)
    return [Column(board.dataset.name, is_optional=count > 3) for board in suite.boards if count > 1]


def _head(entry: BaseEntry, name: str) -> list[Cell]:
    label = Cell(name, name, link=entry)
    if entry.rank_range is None:
        return [Cell(EMPTY), Cell(EMPTY), label]
    best, worst = entry.rank_range
    return [Cell(str(entry.rank), entry.rank), Cell(str(best) if best == worst else f"{best}–{worst}", best), label]


def _dataset_table(title: str, entries: Sequence[Entry], remark: str) -> Table:
    first = entries[0]
    usual = NAMED_METRICS.get(first.kind, BOARD_METRICS)
    names = [name for name in usual if all(name in entry.result.intervals for entry in entries)]
    metrics = [Column(first.result.definitions[name].heading, is_optional=name == "laundering_gap") for name in names]
    rows = []
    for entry in entries:
        values = [_number(getattr(entry.result, name), entry.result.intervals[name], entry) for name in names]
        rows.append(
            Row(entry, [*_head(entry, entry.method), *_supervision(entry), _score(entry), *values, _seeds(entry)])
        )
    columns = [*_head_columns("Method"), *_supervision_column(first.kind), _SCORE, *metrics, _SEEDS]
    return Table(title, columns, rows, remark)


def _parts(entry: SuiteEntry) -> list[Cell]:
    return [_score(part)._replace(link=part) for part in entry.entries if len(entry.entries) > 1]


def _number(value: float, interval: tuple[float, float], entry: BaseEntry) -> Cell:
    return Cell(f"{value:z.{entry.decimals}f}", value, interval)


def _score(entry: BaseEntry) -> Cell:
    return _number(entry.score, entry.interval, entry)


def _supervision_column(kind: Kind) -> list[Column]:
    return [_SUPERVISION] if kind == "trained" else []


def _supervision(entry: BaseEntry) -> list[Cell]:
    return [Cell(entry.supervision, entry.supervision) for _ in _supervision_column(entry.kind)]


def _seeds(entry: BaseEntry) -> Cell:
    return Cell(f"{entry.seeds}{FEW_REPEATS_MARK * entry.has_few_repeats}", entry.seeds)


def _summary_cell(entry: BaseEntry | None) -> Cell:
    if entry is None:
        return Cell(EMPTY)
    return Cell(_with_margin(_score(entry), entry) + "*" * (entry.rank is None), entry.score)


def _with_margin(cell: Cell, entry: BaseEntry) -> str:
    """Near 0 and 1 an interval is lopsided, and the margin is its longer side."""
    return f"{cell.text} ± {max(abs(end - entry.score) for end in entry.interval):.{entry.decimals}f}"
