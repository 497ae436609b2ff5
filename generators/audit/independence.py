"""This check confirms that distractor edits and viewpoint shifts are independent of the label."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.storage import HIDDEN_LABEL
from compbench.generators.audit.findings import Findings
from compbench.generators.audit.pairs import PairRecord
from compbench.generators.audit.shortcuts import FALSE_ALARM_RATE, MAX_PAIRS

_TERCILES = ("low", "middling", "high")

_FieldValues = dict[str, list[tuple[str, int]]]
"""For each recorded field, its value and the pair's cell in every pair that has the field."""


def check_independence(grid: Grid, records: Sequence[PairRecord], findings: Findings) -> str:
    """Test every value of every recorded field against each support, operation and cell, and return a summary.

    Every scene has every cell once. So under independence, the labels of the pairs with a given value are spread no
    more unevenly than independent draws would be, and the binomial tails bound the chance of a false alarm.
    """
    field_values = _field_values(grid, records)
    tests = [test for name, rows in field_values.items() for test in _binomial_tests(grid, name, rows)]
    for p_value, description in sorted(tests):
        if p_value < FALSE_ALARM_RATE / len(tests):
            findings.add("independent", description)
    return f"{len(field_values)} recorded fields of the distractor edits and shifts say nothing about the label"


def _field_values(grid: Grid, records: Sequence[PairRecord]) -> _FieldValues:
    scenes: defaultdict[str, list[PairRecord]] = defaultdict(list)
    for pair in records:
        if pair.cell != HIDDEN_LABEL:
            scenes[pair.scene].append(pair)
    field_values: _FieldValues = defaultdict(list)
    for pairs in itertools.islice(scenes.values(), MAX_PAIRS // len(grid.cells)):
        scene_values: defaultdict[str, list[tuple[Any, int]]] = defaultdict(list)
        for pair in pairs:
            for name, value in _leaves("", msgspec.json.decode(pair.nuisance)):
                scene_values[name].append((value, pair.cell))
        for name, rows in scene_values.items():
            values, cells = zip(*rows, strict=True)
            field_values[name] += zip(_categories(values), cells, strict=True)
    return field_values


def _leaves(path: str, value: object) -> Iterator[tuple[str, Hashable]]:
    """Yield the dotted path and the value of every scalar in a JSON value."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}.{key}".lstrip("."), inner)
    elif value is not None:
        yield path, value


def _categories(values: Sequence[Any]) -> list[str]:
    """Turn one scene's values of a field into categories.

    Numbers become terciles within the scene, because a shifted camera depends mostly on the scene's own camera.
    """
    if not all(isinstance(value, int | float) for value in values):
        return list(map(str, values))
    ranks = np.searchsorted(np.sort(values), values)
    return [_TERCILES[rank * len(_TERCILES) // len(values)] for rank in ranks]


def _binomial_tests(grid: Grid, field: str, rows: Sequence[tuple[str, int]]) -> Iterator[tuple[float, str]]:
    """Yield the p-value and a description for each combination of a field's value and a label."""
    values, codes = np.unique([value for value, _ in rows], return_inverse=True)
    table = np.zeros((len(values), len(grid.cells)), np.intp)
    np.add.at(table, (codes, np.array([cell for _, cell in rows])), 1)
    by_axes = table.reshape(len(values), *grid.shape)
    for labels, counts in ((grid.supports, by_axes.sum(2)), (grid.operations, by_axes.sum(1)), (grid.cells, table)):
        totals = counts.sum(axis=1)
        for (row, column), p_value in np.ndenumerate(_two_sided(counts, totals[:, None], 1 / len(labels))):
            description = (
                f"{labels[column]} is the label of {counts[row, column]:,} of the {totals[row]:,} pairs "
                f"whose {field} is {values[row]}, and chance is 1 in {len(labels)}"
            )
            yield float(p_value), description


def _two_sided(counts: NDArray[np.intp], totals: NDArray[np.intp], chance: float) -> NDArray[np.float64]:
    return np.asarray(2 * np.minimum(bdtr(counts, totals, chance), bdtrc(counts - 1, totals, chance)))
