"""Boards, which rank the entries on one dataset or on one suite."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.scoring.estimates import TOLERANCE, difference, mean_over_datasets, significance
from compbench.benchmark.scoring.groups import scene_origin
from compbench.benchmark.submissions.submission import Kind
from compbench.leaderboard.ranking.entries import BaseEntry, Entry, SuiteEntry, round_private
from compbench.utils.errors import CompbenchError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Board:
    """The ranking of the entries of one kind on one dataset.

    Attributes:
        name: The dataset's name. It is followed by the start of the fingerprint if another dataset has the same name,
            and by the kind unless that is "trained".
        dataset: The dataset.
        ranked: The complete entries, best score first.
        incomplete: The entries that lack folds or test pairs, and so have no rank.
        kind: "trained", "zero-shot" or "few-shot".
    """

    name: str
    dataset: Dataset
    ranked: list[Entry]
    incomplete: list[Entry]
    kind: Kind

    @property
    def anchor(self) -> str:
        """Return the board's HTML id within a page."""
        return self.dataset.fingerprint[:12] + ("" if self.kind == "trained" else f"-{self.kind}")

    @property
    def is_private(self) -> bool:
        """Return whether the dataset has a private test."""
        return self.dataset.manifest.is_private


@dataclass(frozen=True)
class SuiteBoard:
    """The ranking of the methods of one kind that are ranked on every dataset of a suite.

    Attributes:
        name: The suite's name. It is followed by the dataset seed if there are several, and by the kind unless that
            is "trained".
        suite: The suite.
        boards: The board of each of the suite's datasets, in the suite's order.
        ranked: An entry for each method, best score first.
    """

    name: str
    suite: Suite
    boards: list[Board]
    ranked: list[SuiteEntry]

    @property
    def kind(self) -> Kind:
        """Return the kind of the entries."""
        return self.boards[0].kind

    @property
    def encoders(self) -> list[SuiteEntry]:
        """Return the pretrained encoders with the suite's readout and its default layer, ranked among themselves."""
        return assign_ranks(
            entry
            for entry in self.ranked
            if self.kind == "trained"
            and entry.encoder
            and entry.readout == self.suite.readout
            and not (entry.is_control or entry.has_chosen_layer)
        )

    @property
    def tied_with_leader(self) -> list[SuiteEntry]:
        """Return the other encoders whose score is not significantly lower than the best one's."""
        leader, *others = self.encoders
        return [entry for entry in others if leader.method not in entry.beaten_by]

    @property
    def is_private(self) -> bool:
        """Return whether any of the datasets has a private test."""
        return any(board.is_private for board in self.boards)

    @property
    def controls(self) -> list[SuiteEntry]:
        """Return the entries that are controls."""
        return [entry for entry in self.ranked if entry.is_control]

    @property
    def missing(self) -> dict[str, list[str]]:
        """Return, for each method that the suite cannot rank, the datasets on which it has no complete entry."""
        ranked = {board.dataset.name: {entry.method for entry in board.ranked} for board in self.boards}
        methods = {entry.method for board in self.boards for entry in board.ranked + board.incomplete}
        missing = {method: [name for name in ranked if method not in ranked[name]] for method in sorted(methods)}
        return {method: names for method, names in missing.items() if names}


def rank_entries[E: BaseEntry](entries: Sequence[E]) -> list[E]:
    """Test every two entries for a significant difference, exactly as `compare` does, and rank them."""
    beaten_by: dict[str, set[str]] = {entry.method: set() for entry in entries}
    for first, second in itertools.combinations(entries, 2):
        if sign := significance(difference(first.bootstrap, second.bootstrap).interval):
            higher, lower = (first, second) if sign > 0 else (second, first)
            beaten_by[lower.method].add(higher.method)
    return assign_ranks(replace(entry, beaten_by=frozenset(beaten_by[entry.method])) for entry in entries)


def assign_ranks[E: BaseEntry](entries: Iterable[E]) -> list[E]:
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


def name_with_kind(name: str, kind: Kind) -> str:
    """Return a board's name followed by its kind, unless the kind is "trained"."""
    return name if kind == "trained" else f"{name}, {kind}"


def make_board(name: str, dataset: Dataset, entries: Sequence[Entry]) -> Board:
    """Return the board of entries that are all of one kind and on one dataset."""
    kind = entries[0].kind
    complete: dict[str, Entry] = {}
    for entry in entries:
        if entry.result.complete and (first := complete.setdefault(entry.method, entry)) is not entry:
            both = f"{first.file} and {entry.file}" if first.file and entry.file else "two submissions"
            raise CompbenchError(
                f"{both} are both the method {entry.method!r} on {dataset.name}. "
                "Rename one of the methods, or merge their seeds into one submission."
            )
    incomplete = sorted((entry for entry in entries if not entry.result.complete), key=lambda entry: -entry.score)
    return Board(name_with_kind(name, kind), dataset, rank_entries(list(complete.values())), incomplete, kind)


def make_suite_boards(suite: Suite, boards: Sequence[Board], kind: Kind) -> list[SuiteBoard]:
    """Return a suite's board for one kind of entry, or no board if one of its datasets has no such entry.

    If the datasets were generated with several seeds, there is a board for each seed.
    """
    candidates = [
        board for name in suite.datasets for board in boards if (board.dataset.name, board.kind) == (name, kind)
    ]
    if {board.dataset.name for board in candidates} != set(suite.datasets):
        return []
    if len(candidates) == len(suite.datasets):
        return [_suite_board(suite.name, suite, candidates)]
    by_seed: dict[int, list[Board]] = {}
    for board in candidates:
        by_seed.setdefault(board.dataset.manifest.recipe.get("seed", 0), []).append(board)
    suite_boards = []
    for seed, group in sorted(by_seed.items()):
        if tuple(board.dataset.name for board in group) == suite.datasets:
            suite_boards.append(_suite_board(f"{suite.name} (seed {seed})", suite, group))
    if not suite_boards:
        names = ", ".join(board.name for board in candidates)
        logger.warning(
            "The suite %s gets no score, because there are several versions of its datasets: %s.", suite.name, names
        )
    return suite_boards


def _suite_board(name: str, suite: Suite, boards: list[Board]) -> SuiteBoard:
    by_method = [{entry.method: entry for entry in board.ranked} for board in boards]
    origins = [scene_origin(board.dataset) for board in boards]
    methods = [method for method in by_method[0] if all(method in ranked for ranked in by_method)]
    entries = [_suite_entry([ranked[method] for ranked in by_method], origins) for method in methods]
    return SuiteBoard(name_with_kind(name, boards[0].kind), suite, boards, rank_entries(entries))


def _suite_entry(entries: list[Entry], origins: Sequence[str]) -> SuiteEntry:
    """Average one method's entries over a suite's datasets. `origins` has the scene origin of each dataset."""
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
