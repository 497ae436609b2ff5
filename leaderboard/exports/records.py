"""The results as flat records, from which the CSV files, the JSON file and the DataFrames are made."""

from collections.abc import Iterable, Sequence

from compbench.benchmark.scoring import by_name
from compbench.benchmark.scoring.metrics import METRICS
from compbench.leaderboard.ranking.boards import Board, SuiteBoard
from compbench.leaderboard.ranking.entries import BaseEntry

Record = dict[str, str | float | None]

_DETAIL_COLUMNS = [
    "encoder",
    "readout",
    "layer",
    "seeds",
    "repeats",
    "parameters",
    "control",
    "rank_best",
    "rank_worst",
]
_SUFFIXES = "", "_low", "_high"
_METRIC_COLUMNS = [metric + suffix for metric in METRICS for suffix in _SUFFIXES]
ENTRY_COLUMNS = [
    "dataset",
    "fingerprint",
    "rank",
    "complete",
    "method",
    "supervision",
    *_METRIC_COLUMNS,
    "file",
    *_DETAIL_COLUMNS,
]
SUITE_COLUMNS = ["suite", "rank", "method", "supervision", "score", "score_low", "score_high", *_DETAIL_COLUMNS]
OPTIONAL_INTEGERS = ["rank", "rank_best", "rank_worst", "layer", "parameters"]


def entry_columns(boards: Sequence[Board]) -> list[str]:
    """Return the columns of `leaderboard.csv`.

    If any entry is scored by name, `kind` and the metrics of such entries follow `ENTRY_COLUMNS`.
    """
    if all(board.kind == "trained" for board in boards):
        return ENTRY_COLUMNS
    extra = [metric + suffix for metric in by_name.DEFINITIONS if metric not in METRICS for suffix in _SUFFIXES]
    return [*ENTRY_COLUMNS, "kind", *extra]


def suite_columns(suites: Sequence[SuiteBoard]) -> list[str]:
    """Return the columns of `leaderboard-suites.csv`, which include `kind` if any entry is scored by name."""
    return SUITE_COLUMNS if all(suite.kind == "trained" for suite in suites) else [*SUITE_COLUMNS, "kind"]


def entry_records(boards: Iterable[Board]) -> list[Record]:
    """Return a record for each entry and dataset, with the metrics that apply to it."""
    records = []
    for board in boards:
        for entry in board.ranked + board.incomplete:
            result = entry.result
            metrics: Record = {
                name + suffix: value
                for name, interval in result.intervals.items()
                for suffix, value in zip(_SUFFIXES, (getattr(result, name), *interval), strict=True)
            }
            dataset: Record = {
                "dataset": result.dataset,
                "fingerprint": result.fingerprint,
                "complete": result.complete,
            }
            records.append(dataset | base_record(entry) | metrics | {"file": entry.file})
    return records


def suite_records(suites: Iterable[SuiteBoard]) -> list[Record]:
    """Return a record for each method and suite."""
    return [{"suite": board.name} | base_record(entry) for board in suites for entry in board.ranked]


def base_record(entry: BaseEntry) -> Record:
    """Return the fields that entries on datasets and entries on suites have in common."""
    best, worst = entry.rank_range or (None, None)
    return {
        "rank": entry.rank,
        "rank_best": best,
        "rank_worst": worst,
        "method": entry.method,
        "kind": entry.kind,
        "encoder": entry.encoder,
        "readout": entry.readout,
        "layer": entry.layer,
        "parameters": entry.parameters,
        "control": entry.is_control,
        "supervision": entry.supervision,
        "seeds": entry.seeds,
        "repeats": entry.repeats,
        "score": entry.score,
        "score_low": entry.interval[0],
        "score_high": entry.interval[1],
    }
