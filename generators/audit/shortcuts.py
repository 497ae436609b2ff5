"""How well a pair's cell can be guessed from things that should say nothing about it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.samples import HIDDEN
from compbench.generators.audit.findings import Findings
from compbench.generators.audit.pairs import PairFacts

FALSE_ALARM_RATE = 1e-6
MAX_PAIRS = 100_000
MAX_PERIOD = 32

_Clue = tuple[str, Sequence[Hashable]]
"""A description, and a value for each pair."""


def audit_shortcuts(dataset: Dataset, facts: Sequence[PairFacts], findings: Findings) -> str:
    """Report any clue that beats chance, and summarise the best guess from each kind."""
    test = [pair for pair in facts if pair.split == "test"][:MAX_PAIRS]
    if len(test) < 2:
        findings.add("shortcuts", "there are too few readable test pairs to audit")
        return "not audited"
    if not dataset.has_test_labels:
        return "not audited: the test is private, and its answer key is not here"
    cell_count = len(dataset.grid.cells)
    chance = 1 / cell_count
    best = {"source": _best_from_source([pair for pair in facts if pair.cell != HIDDEN])}
    if dataset.manifest.is_private:
        known = dict(zip(dataset.test_labels.ids, dataset.test_labels.cells.tolist(), strict=True))
        test = [msgspec.structs.replace(pair, cell=known.get(pair.id, 0)) for pair in test]
    if best["source"] > chance + 1e-9:
        findings.add("shortcuts", f"the source image alone gives the cell {best['source']:.1%} of the time")
    cells = np.array([pair.cell for pair in test])
    for kind, clues in (("id", list(_id_clues(test, cell_count))), ("position", list(_place_clues(test, cell_count)))):
        right, description = max((_guessed_right(values, cells, cell_count), name) for name, values in clues)
        asked = len(cells) // 2
        best[kind] = right / asked
        if right and bdtrc(right - 1, asked, chance) < FALSE_ALARM_RATE / len(clues):
            findings.add("shortcuts", f"{description} gives the cell {best[kind]:.1%} of the time")
    guesses = ", ".join(f"{kind} {accuracy:.3f}" for kind, accuracy in best.items())
    return f"the best guess of the cell from the {guesses}; chance is {chance:.3f}"


def _best_from_source(facts: Sequence[PairFacts]) -> float:
    """No model can do better than naming each image's most frequent cell."""
    most: Counter[bytes] = Counter()
    for (source, _), count in Counter((pair.source_digest, pair.cell) for pair in facts).items():
        most[source] = max(most[source], count)
    return most.total() / max(1, len(facts))


def _guessed_right(values: Sequence[Hashable], cells: NDArray[np.intp], cell_count: int) -> int:
    """Learn each value's most frequent cell on a random half of the pairs, and try it on the other half."""
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    asked, learned = np.split(np.random.default_rng(0).permutation(len(cells)), [len(cells) // 2])
    table = np.zeros((len(numbers), cell_count), np.int32)
    np.add.at(table, (codes[learned], cells[learned]), 1)
    return int(np.count_nonzero(table.argmax(axis=1)[codes[asked]] == cells[asked]))


def _id_clues(test: Sequence[PairFacts], cell_count: int) -> Iterator[_Clue]:
    ids = [pair.id for pair in test]
    for place in range(min(64, max(map(len, ids)))):
        yield f"character {place + 1} of the id", [pair_id[place : place + 1] for pair_id in ids]
        yield f"character {place + 1} from the end of the id", [pair_id[::-1][place : place + 1] for pair_id in ids]
    yield from _order_clues("the id's rank", np.argsort(np.argsort(ids)).tolist(), cell_count)
    yield "the id's rank within its scene", _turns_within_scene(test, np.argsort(ids).tolist())


def _place_clues(test: Sequence[PairFacts], cell_count: int) -> Iterator[_Clue]:
    yield "the shard", [pair.shard for pair in test]
    yield from _order_clues("the position in the shard", [pair.row for pair in test], cell_count)
    yield "the position among the scene's pairs", _turns_within_scene(test, range(len(test)))
    yield "the cell of the pair before", [-1, *(pair.cell for pair in test[:-1])]


def _order_clues(name: str, places: list[int], cell_count: int) -> Iterator[_Clue]:
    length = max(places) + 1
    yield name, [place * cell_count // length for place in places]
    for period in {*range(2, MAX_PERIOD), cell_count}:
        yield f"{name}, modulo {period},", [place % period for place in places]


def _turns_within_scene(test: Sequence[PairFacts], order: Sequence[int]) -> list[int]:
    turns = [0] * len(test)
    so_far: Counter[str] = Counter()
    for position in order:
        turns[position] = so_far[test[position].scene]
        so_far[test[position].scene] += 1
    return turns
