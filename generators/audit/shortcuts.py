"""This check measures how well a pair's cell can be guessed from its source image, its id or its position."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.storage import HIDDEN_LABEL
from compbench.generators.audit.findings import Findings
from compbench.generators.audit.pairs import PairRecord

FALSE_ALARM_RATE = 1e-6
MAX_PAIRS = 100_000
MAX_PERIOD = 32
MAX_ID_CHARACTERS = 64

_Feature = tuple[str, Sequence[Hashable]]
"""A feature that should not predict the cell: its description, and its value for each pair."""


def check_shortcuts(dataset: Dataset, records: Sequence[PairRecord], findings: Findings) -> str:
    """Report each feature that predicts the cell better than chance, and return a summary of the best accuracies."""
    test = [pair for pair in records if pair.split == "test"][:MAX_PAIRS]
    if len(test) < 2:
        findings.add("shortcuts", "there are too few readable test pairs to audit")
        return "not audited"
    if not dataset.has_test_labels:
        return "not audited: the test is private, and its answer key is not here"
    n_cells = len(dataset.grid.cells)
    chance = 1 / n_cells
    best = {"source": _best_accuracy_from_source([pair for pair in records if pair.cell != HIDDEN_LABEL])}
    if dataset.manifest.is_private:
        true_cells = dict(zip(dataset.test_labels.ids, dataset.test_labels.cells.tolist(), strict=True))
        test = [msgspec.structs.replace(pair, cell=true_cells.get(pair.id, 0)) for pair in test]
    if best["source"] > chance + 1e-9:
        findings.add("shortcuts", f"the source image alone predicts the cell {best['source']:.1%} of the time")
    cells = np.array([pair.cell for pair in test])
    for kind, features in (
        ("id", list(_id_features(test, n_cells))),
        ("position", list(_position_features(test, n_cells))),
    ):
        n_correct, description = max((_count_correct(values, cells, n_cells), name) for name, values in features)
        n_test = len(cells) // 2
        best[kind] = n_correct / n_test
        if n_correct and bdtrc(n_correct - 1, n_test, chance) < FALSE_ALARM_RATE / len(features):
            findings.add("shortcuts", f"{description} predicts the cell {best[kind]:.1%} of the time")
    guesses = ", ".join(f"{kind} {accuracy:.3f}" for kind, accuracy in best.items())
    return f"accuracy of the best guess of the cell from the {guesses}; chance is {chance:.3f}"


def _best_accuracy_from_source(records: Sequence[PairRecord]) -> float:
    """Return the accuracy of predicting each source image's most frequent cell, which no model can beat."""
    most: Counter[bytes] = Counter()
    for (source, _), count in Counter((pair.source_digest, pair.cell) for pair in records).items():
        most[source] = max(most[source], count)
    return most.total() / max(1, len(records))


def _count_correct(values: Sequence[Hashable], cells: NDArray[np.intp], n_cells: int) -> int:
    """Learn each value's most frequent cell on a random half of the pairs, and count the hits on the other half."""
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    test, train = np.split(np.random.default_rng(0).permutation(len(cells)), [len(cells) // 2])
    table = np.zeros((len(numbers), n_cells), np.int32)
    np.add.at(table, (codes[train], cells[train]), 1)
    return int(np.count_nonzero(table.argmax(axis=1)[codes[test]] == cells[test]))


def _id_features(test: Sequence[PairRecord], n_cells: int) -> Iterator[_Feature]:
    ids = [pair.id for pair in test]
    for position in range(min(MAX_ID_CHARACTERS, max(map(len, ids)))):
        yield f"character {position + 1} of the id", [pair_id[position : position + 1] for pair_id in ids]
        yield (
            f"character {position + 1} from the end of the id",
            [pair_id[::-1][position : position + 1] for pair_id in ids],
        )
    yield from _order_features("the id's rank", np.argsort(np.argsort(ids)).tolist(), n_cells)
    yield "the id's rank within its scene", _ranks_within_scene(test, np.argsort(ids).tolist())


def _position_features(test: Sequence[PairRecord], n_cells: int) -> Iterator[_Feature]:
    yield "the shard", [pair.shard for pair in test]
    yield from _order_features("the position in the shard", [pair.row for pair in test], n_cells)
    yield "the position among the scene's pairs", _ranks_within_scene(test, range(len(test)))
    yield "the cell of the previous pair", [-1, *(pair.cell for pair in test[:-1])]


def _order_features(name: str, positions: list[int], n_cells: int) -> Iterator[_Feature]:
    length = max(positions) + 1
    yield name, [position * n_cells // length for position in positions]
    for period in {*range(2, MAX_PERIOD), n_cells}:
        yield f"{name}, modulo {period},", [position % period for position in positions]


def _ranks_within_scene(test: Sequence[PairRecord], order: Sequence[int]) -> list[int]:
    ranks = [0] * len(test)
    so_far: Counter[str] = Counter()
    for position in order:
        ranks[position] = so_far[test[position].scene]
        so_far[test[position].scene] += 1
    return ranks
