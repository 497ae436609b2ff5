"""The metrics of trained readouts, against worked cases and a brute-force scorer."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.benchmark.datasets.folds import balanced_folds
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.labels import Labels
from compbench.benchmark.scoring.metrics import METRICS, score_fit
from compbench.benchmark.submissions.predictions import encode_slots
from compbench.benchmark.submissions.submission import Fit
from helpers import noisy, predicted

ORDER = ("injective", "many_to_one", "seen", "score", "collapse_rate", "slot_reuse", "grid_recovery")


def nearly_blind(cells, held_out_cells, _):
    turn = np.array([np.count_nonzero(cells[:position] == cell) for position, cell in enumerate(cells)])
    return np.where(turn % 5 == 0, cells, held_out_cells)


WORKED_CASES = {
    "perfect": (lambda cells, *_: 8 - cells, (1, 1, 1, 1, 0, 0, 1)),
    "constant": (lambda cells, *_: 0 * cells, (0, 1, 0, 0, 1, 1, 0)),
    "hue and invert share a slot": (
        lambda cells, *_: cells - (cells % 3 == 1),
        (1 / 3, 1, 7 / 12, 2 / 15, 2 / 3, 1, 7 / 12),
    ),
    "wrong operation when held out": (
        lambda cells, held_out_cells, _: np.where(cells == held_out_cells, cells // 3 * 3 + (cells + 1) % 3, cells),
        (0, 0, 1, 0, 1, 0, 1),
    ),
    "nearly blind": (nearly_blind, (1, 1, 1 / 5, 1 / 3, 0, 1, 0)),
}


@pytest.mark.parametrize("case", WORKED_CASES)
def test_worked_case(dataset, case):
    predictor, expected = WORKED_CASES[case]
    result = compbench.score(predicted(dataset, predictor))
    assert [getattr(result, metric) for metric in ORDER] == pytest.approx(expected)
    assert result.laundering_gap == pytest.approx(expected[1] - expected[0])


def only_mode(things):
    ranked = Counter(things).most_common()
    return ranked[0][0] if len(ranked) == 1 or (ranked and ranked[0][1] > ranked[1][1]) else None


def brute_force_maps(pairs, n_values):
    """Try every injective map of (value, slot) pairs."""
    counts = Counter(pairs)
    slots = [*{slot for _, slot in pairs}]
    slots += [f"spare {number}" for number in range(n_values - len(slots))]
    totals = {
        choice: sum(counts[pair] for pair in enumerate(choice)) for choice in itertools.permutations(slots, n_values)
    }
    top = max(totals.values())
    agreed = [{choice[value] for choice, total in totals.items() if total == top} for value in range(n_values)]
    injective = [
        next(iter(one)) if len(one) == 1 and counts[value, next(iter(one))] else None
        for value, one in enumerate(agreed)
    ]
    return injective, [only_mode(slot for own, slot in pairs if own == value) for value in range(n_values)]


def brute_force(rows, held_out_cells, shape):
    """Rows are ((support, operation), (support slot, operation slot))."""
    held_out_rows = [row for row in rows if row[0] in held_out_cells]
    seen_rows = [row for row in rows if row[0] not in held_out_cells]
    maps = [brute_force_maps([(cell[axis], slots[axis]) for cell, slots in seen_rows], shape[axis]) for axis in (0, 1)]

    def image(cell, kind):
        return maps[0][kind][cell[0]], maps[1][kind][cell[1]]

    def accuracy(some, kind):
        return sum(slots == image(cell, kind) for cell, slots in some) / len(some)

    injective, many_to_one, on_seen = accuracy(held_out_rows, 0), accuracy(held_out_rows, 1), accuracy(seen_rows, 0)
    used = [[slot for slot in axis[1] if slot is not None] for axis in maps]
    cells = {cell for cell, _ in seen_rows}
    return {
        "injective": injective,
        "many_to_one": many_to_one,
        "laundering_gap": many_to_one - injective,
        "seen": on_seen,
        "score": 2 * injective * on_seen / (injective + on_seen or 1),
        "collapse_rate": injective < 0.5,
        "slot_reuse": any(len(set(slots)) < len(slots) for slots in used),
        "grid_recovery": np.mean(
            [only_mode(s for own, s in seen_rows if own == cell) == image(cell, 0) for cell in cells]
        ),
    }


@pytest.mark.parametrize(("shape", "slot_counts"), [((2, 2), (1, 2, 3)), ((3, 3), (2, 3, 4, 16)), ((2, 5), (3, 5, 7))])
@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([0, 0.4, 0.8]))
def test_against_a_brute_force_scorer_under_any_weighting_of_scenes(shape, slot_counts, seed, n_scenes, accuracy):
    """So few scenes make ties common."""
    rng = np.random.default_rng(seed)
    grid = Grid(*(tuple("abcde"[:length]) for length in shape))
    scenes, cells = np.divmod(np.arange(n_scenes * len(grid.cells)), len(grid.cells))
    truth = np.unravel_index(cells, shape)
    slots = [
        np.where(rng.random(len(cells)) < accuracy, values % count, rng.integers(count, size=len(cells))).tolist()
        for values, count in zip(truth, rng.choice(slot_counts, 2), strict=True)
    ]
    folds = balanced_folds(grid, int(rng.integers((shape[0] - 1) * (shape[1] - 1))) + 1)
    fit = Fit(*list(folds.items())[rng.integers(len(folds))], 0, *(encode_slots(axis, str) for axis in slots))
    weights = np.column_stack([np.ones(n_scenes), rng.multinomial(n_scenes, [1 / n_scenes] * n_scenes)])
    metrics, _ = score_fit(fit, Labels(grid, [""] * len(cells), scenes, cells, []), weights.astype(np.float32))
    rows = list(zip(zip(*(values.tolist() for values in truth), strict=True), zip(*slots, strict=True), strict=True))
    for resample in range(2):
        drawn = [row for row, scene in zip(rows, scenes, strict=True) for _ in range(int(weights[scene, resample]))]
        expected = brute_force(drawn, [grid.axes_of(cell) for cell in fit.held_out_cells], shape)
        assert dict(zip(METRICS, metrics[:, resample], strict=True)) == pytest.approx(
            {k: float(v) for k, v in expected.items()}
        )


@given(st.integers(0, 2**32), st.sampled_from([0, 0.3, 0.9]))
def test_slot_names_and_id_order_change_nothing(dataset, seed, accuracy):
    rng, test = np.random.default_rng(seed), dataset.pairs("test")
    plain, disguised = compbench.Submission(dataset, "m"), compbench.Submission(dataset, "m")
    for held_out in rng.choice(dataset.grid.cells, 2, replace=False):
        axes = np.divmod(noisy(accuracy)(test.cells, 0, rng), 3)
        order = rng.permutation(len(test))
        plain.add(held_out, test.ids, *axes)
        disguised.add(
            held_out, np.array(test.ids)[order], *(rng.permutation(["x", "-7", "Zed"])[axis][order] for axis in axes)
        )
    assert compbench.score(disguised) == compbench.score(plain)


def test_metrics_are_means_over_seeds_and_then_over_folds(dataset):
    test, submission = dataset.pairs("test"), compbench.Submission(dataset, "m")
    submission.add("wall-hue", test.ids, test.supports, test.operations)
    for seed in range(3):
        submission.add("floor-hue", test.ids, test.supports * (seed == 0), test.operations, seed=seed)
    result = compbench.score(submission)
    assert result.cells["floor-hue"].score == pytest.approx(1 / 3)
    assert result.score == pytest.approx(2 / 3)
    assert (result.complete, len(result.missing_folds)) == (False, 7)


def test_intervals_resample_scenes_not_pairs(built):
    dataset = built("mujoco", scenes=50, size=32)
    scenes = dataset.test_labels.scenes
    result = compbench.score(
        predicted(dataset, lambda cells, *_: np.where(scenes < 12, cells, (cells + 1 + scenes % 7) % 9))
    )
    low, high = result.intervals["seen"]
    # 12 of 15 scenes are right: the binomial's 95% range. Independent pairs would give a third of that.
    assert result.seen == pytest.approx(0.8)
    assert 0.33 < high - low < 0.5


def test_intervals_take_in_the_seeds(dataset):
    test, submission = dataset.pairs("test"), compbench.Submission(dataset, "m")
    for cell, seed in itertools.product(dataset.grid.cells, range(4)):
        submission.add(cell, test.ids, test.supports * (seed % 2), test.operations, seed=seed)
    low, high = compbench.score(submission).intervals["score"]
    assert (low, high) == (0, 1)
    # The 15 test scenes are in 8 groups, which cannot show that a method is never wrong.
    assert compbench.score(predicted(dataset, noisy(1), seeds=range(4))).intervals["score"] == pytest.approx(
        (0.025 ** (1 / 8), 1)
    )
