"""Ranking the entries of one dataset, and of one suite."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.scoring.estimates import TOLERANCE, difference, mean_over_datasets, significance
from compbench.benchmark.scoring.groups import scene_origin
from compbench.benchmark.submissions.submission import Kind
from compbench.leaderboard.ranking.entries import BaseEntry, Entry, SuiteEntry, round_private
from compbench.utils.errors import CompbenchError

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=BaseEntry)


@dataclass(frozen=True)
class Board:
    """The entries of one kind for one dataset fingerprint, best score first."""

    name: str
    """The name of the dataset, with the start of its fingerprint if another dataset has that name too.

    The kind follows, unless the entries are trained readouts.
    """
    dataset: Dataset
    ranked: list[Entry]
    incomplete: list[Entry]
    kind: Kind

    @property
    def anchor(self) -> str:
        """Identifies the board within a page."""
        return self.dataset.fingerprint[:12] + ("" if self.kind == "trained" else f"-{self.kind}")

    @property
    def is_private(self) -> bool:
        return self.dataset.manifest.is_private


@dataclass(frozen=True)
class SuiteBoard:
    """The methods of one kind that are ranked on every dataset of a suite, best score first."""

    name: str
    suite: Suite
    boards: list[Board]
    ranked: list[SuiteEntry]

    @property
    def kind(self) -> Kind:
        return self.boards[0].kind

    @property
    def encoders(self) -> list[SuiteEntry]:
        """The pretrained encoders with the suite's readout and its own choice of layer, ranked among themselves."""
        return assign_ranks(
            entry
            for entry in self.ranked
            if self.kind == "trained"
            and entry.encoder
            and entry.readout == self.suite.readout
            and not (entry.is_control or entry.has_chosen_layer)
        )

    @property
    def rivals(self) -> list[SuiteEntry]:
        """The encoders that the first is not significantly ahead of."""
        leader, *others = self.encoders
        return [entry for entry in others if leader.method not in entry.beaten_by]

    @property
    def is_private(self) -> bool:
        return any(board.is_private for board in self.boards)

    @property
    def controls(self) -> list[SuiteEntry]:
        return [entry for entry in self.ranked if entry.is_control]

    @property
    def missing(self) -> dict[str, list[str]]:
        """For each method that is on only some of the boards, the datasets on which it is not ranked."""
        ranked = {board.dataset.name: {entry.method for entry in board.ranked} for board in self.boards}
        methods = {entry.method for board in self.boards for entry in board.ranked + board.incomplete}
        lacking = {method: [name for name in ranked if method not in ranked[name]] for method in sorted(methods)}
        return {method: names for method, names in lacking.items() if names}


def rank_entries(entries: Sequence[E]) -> list[E]:
    """Test each pair of entries exactly as `compare` does, and rank them."""
    beaten_by: dict[str, set[str]] = {entry.method: set() for entry in entries}
    for first, second in itertools.combinations(entries, 2):
        if sign := significance(difference(first.bootstrap, second.bootstrap).interval):
            higher, lower = (first, second) if sign > 0 else (second, first)
            beaten_by[lower.method].add(higher.method)
    return assign_ranks(replace(entry, beaten_by=frozenset(beaten_by[entry.method])) for entry in entries)


def assign_ranks(entries: Iterable[E]) -> list[E]:
    """Sort entries that `rank_entries` has tested, or any subset of them, and rank them among themselves."""
    ordered = sorted(entries, key=lambda entry: (-entry.score, entry.method))
    methods = {entry.method for entry in ordered}
    wins = Counter(method for entry in ordered for method in entry.beaten_by)
    return [
        replace(
            entry,
            rank=1 + sum(other.score > entry.score + TOLERANCE for other in ordered),
            rank_range=(1 + len(entry.beaten_by & methods), len(ordered) - wins[entry.method]),
        )
        for entry in ordered
    ]


def with_kind(name: str, kind: Kind) -> str:
    return name if kind == "trained" else f"{name}, {kind}"


def make_board(name: str, dataset: Dataset, entries: Sequence[Entry]) -> Board:
    """Rank entries that are all of one kind."""
    kind = entries[0].kind
    complete: dict[str, Entry] = {}
    for entry in entries:
        if entry.result.complete and (first := complete.setdefault(entry.method, entry)) is not entry:
            both = f"{first.file} and {entry.file}" if first.file and entry.file else "two submissions"
            raise CompbenchError(
                f"{both} are both the method {entry.method!r} on {dataset.name}. "
                "Rename one, or put all its seeds in one submission."
            )
    incomplete = sorted((entry for entry in entries if not entry.result.complete), key=lambda entry: -entry.score)
    return Board(with_kind(name, kind), dataset, rank_entries(list(complete.values())), incomplete, kind)


def make_suite_boards(suite: Suite, boards: Sequence[Board], kind: Kind) -> list[SuiteBoard]:
    """Make the suite's board if all its datasets have one. If they have several, make one for each dataset seed."""
    members = [board for name in suite.datasets for board in boards if (board.dataset.name, board.kind) == (name, kind)]
    if {board.dataset.name for board in members} != set(suite.datasets):
        return []
    if len(members) == len(suite.datasets):
        return [_suite_board(suite.name, suite, members)]
    by_seed: dict[int, list[Board]] = {}
    for board in members:
        by_seed.setdefault(board.dataset.manifest.recipe.get("seed", 0), []).append(board)
    made = []
    for seed, group in sorted(by_seed.items()):
        if tuple(board.dataset.name for board in group) == suite.datasets:
            made.append(_suite_board(f"{suite.name} (seed {seed})", suite, group))
    if not made:
        names = ", ".join(board.name for board in members)
        logger.warning("%s has no score, as its datasets come in several versions: %s.", suite.name, names)
    return made


def _suite_board(name: str, suite: Suite, boards: list[Board]) -> SuiteBoard:
    tables = [{entry.method: entry for entry in board.ranked} for board in boards]
    origins = [scene_origin(board.dataset) for board in boards]
    methods = [method for method in tables[0] if all(method in table for table in tables)]
    entries = [_suite_entry([table[method] for table in tables], origins) for method in methods]
    return SuiteBoard(with_kind(name, boards[0].kind), suite, boards, rank_entries(entries))


def _suite_entry(entries: list[Entry], origins: Sequence[str]) -> SuiteEntry:
    first = entries[0]
    if len({str(entry.about["weights_sha256"]) for entry in entries if entry.about.get("weights_sha256")}) > 1:
        raise CompbenchError(
            f"{first.method!r} has different weights on {', '.join(entry.result.dataset for entry in entries)}, so a "
            "mean over them would mix checkpoints. Run one checkpoint on all, or give each its own method name."
        )
    bootstrap = mean_over_datasets(
        [(origin, entry.folds, entry.result.test_groups) for origin, entry in zip(origins, entries, strict=True)]
    )
    is_private = any(entry.is_private for entry in entries)
    score, low, high = map(round_private if is_private else float, (bootstrap.value, *bootstrap.interval()))
    return SuiteEntry(
        method=first.method,
        kind=first.kind,
        score=score,
        interval=(low, high),
        seeds=min(entry.seeds for entry in entries),
        repeats=min(entry.repeats for entry in entries),
        is_private=is_private,
        about={key: value for key, value in first.about.items() if all(e.about.get(key) == value for e in entries)},
        bootstrap=bootstrap,
        entries=entries,
    )
