"""Boards, computed from the stored predictions."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compbench.benchmark.catalog import Catalog
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import MISS_RATE, Estimate, difference, weighted_sum
from compbench.benchmark.files import PathLike
from compbench.leaderboard.entries import Entry, score_folder

_ROUNDING = 1e-12  # Scores that differ only by the order of a sum are equal.


@dataclass(frozen=True)
class Board:
    """The entries for one fingerprint, best score first."""

    dataset: Dataset
    ranked: list[Entry]
    incomplete: list[Entry]


@dataclass(frozen=True)
class OverallEntry:
    """A method that is ranked on every board."""

    rank: int
    method: str
    score: float
    """The mean of its scores."""
    interval: tuple[float, float]
    entries: list[Entry]
    """In the order of the boards."""

    @property
    def supervision(self) -> str:
        kinds = {entry.supervision for entry in self.entries}
        return kinds.pop() if len(kinds) == 1 else "other"


@dataclass(frozen=True)
class Leaderboard:
    boards: list[Board]
    overall: list[OverallEntry]
    """Empty unless there are several boards."""


def rank(folder: PathLike, data: PathLike = "data", *, key: PathLike | None = None) -> Leaderboard:
    """Score and rank every submission in a folder and below it. `key` is as for `load_submission`."""
    entries = sorted(score_folder(folder, data, key), key=lambda entry: (_task(entry), -entry.result.score, entry.file))
    catalog = Catalog(data, key)
    boards = [_board(catalog.find(*task, ()), list(group)) for task, group in itertools.groupby(entries, _task)]
    return Leaderboard(boards, _overall(boards) if len(boards) > 1 else [])


def tied_ranks(scores: Sequence[Estimate]) -> list[int]:
    """One more than the number of scores that are surely higher.

    The error rate is shared among all the pairs (Bonferroni), so that a whole board of equals is seldom split.
    """
    miss_rate = MISS_RATE / max(1, math.comb(len(scores), 2))
    margins = [score.margin(miss_rate) for score in scores]

    def surely_higher(first: int, second: int) -> bool:
        lead = scores[first].value - scores[second].value - _ROUNDING
        if lead <= 0 or lead > margins[first] + margins[second]:  # Settled without the paired test.
            return lead > 0
        return lead > difference(scores[first], scores[second]).margin(miss_rate)

    everyone = range(len(scores))
    ranks = [1 + sum(surely_higher(other, own) for other in everyone) for own in everyone]
    # A lower score never outranks a higher one merely by being less certain.
    values = [score.value for score in scores]
    return [max(place for place, other in zip(ranks, values, strict=True) if other >= value) for value in values]


def _task(entry: Entry) -> tuple[str, str]:
    return entry.result.dataset, entry.result.fingerprint


def _board(dataset: Dataset, entries: list[Entry]) -> Board:
    complete = [entry for entry in entries if entry.result.complete]
    files: dict[str, str] = {}
    for entry in complete:
        if (first := files.setdefault(entry.result.method, entry.file)) != entry.file:
            raise CompbenchError(
                f"{first} and {entry.file} are both the method {entry.result.method!r} on {dataset.name}. "
                "Rename one, or put all its seeds in one file."
            )
    ranks = tied_ranks([entry.estimate for entry in complete])
    ranked = [replace(entry, rank=place) for entry, place in zip(complete, ranks, strict=True)]
    return Board(dataset, ranked, [entry for entry in entries if not entry.result.complete])


def _overall(boards: list[Board]) -> list[OverallEntry]:
    tables = [{entry.result.method: entry for entry in board.ranked} for board in boards]
    means = {
        method: weighted_sum([(1 / len(tables), table[method].estimate) for table in tables])
        for method in tables[0]
        if all(method in table for table in tables)
    }
    methods = sorted(means, key=lambda method: -means[method].value)
    return [
        OverallEntry(place, method, means[method].value, means[method].interval(0), [table[method] for table in tables])
        for method, place in zip(methods, tied_ranks([means[method] for method in methods]), strict=True)
    ]
