"""The results as tidy records, for CSV, JSON and DataFrames."""

from collections.abc import Iterable

from compbench.benchmark.metrics import METRICS
from compbench.leaderboard.boards import Board, SuiteBoard
from compbench.leaderboard.entries import BaseEntry

Record = dict[str, str | float | None]

_DETAILS = ["encoder", "readout", "layer", "seeds", "repeats", "parameters", "control", "rank_best", "rank_worst"]
_METRICS = [f"{metric}{suffix}" for metric in METRICS for suffix in ("", "_low", "_high")]
ENTRY_COLUMNS = ["dataset", "fingerprint", "rank", "complete", "method", "supervision", *_METRICS, "file", *_DETAILS]
SUITE_COLUMNS = ["suite", "rank", "method", "supervision", "score", "score_low", "score_high", *_DETAILS]
OPTIONAL_INTEGERS = ["rank", "rank_best", "rank_worst", "layer", "parameters"]


def entry_records(boards: Iterable[Board]) -> list[Record]:
    """Return a record for each entry and dataset, with `ENTRY_COLUMNS` as its keys."""
    records = []
    for board in boards:
        for entry in board.ranked + board.incomplete:
            result = entry.result
            values = [value for name in METRICS for value in (getattr(result, name), *result.intervals[name])]
            task: Record = {"dataset": result.dataset, "fingerprint": result.fingerprint, "complete": result.complete}
            records.append(task | base_record(entry) | dict(zip(_METRICS, values, strict=True)) | {"file": entry.file})
    return records


def suite_records(suites: Iterable[SuiteBoard]) -> list[Record]:
    """Return a record for each method and suite, with `SUITE_COLUMNS` as its keys."""
    return [{"suite": board.name} | base_record(entry) for board in suites for entry in board.ranked]


def base_record(entry: BaseEntry) -> Record:
    best, worst = entry.rank_range or (None, None)
    return {
        "rank": entry.rank,
        "rank_best": best,
        "rank_worst": worst,
        "method": entry.method,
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
