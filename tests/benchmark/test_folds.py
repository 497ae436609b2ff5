"""Folds of several cells, and the random-split control."""

import datasets
import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.benchmark.datasets.folds import balanced_folds
from compbench.benchmark.datasets.grid import Grid
from helpers import ROOT, build, noisy, predicted, recipe_like, train_briefly


@given(st.integers(2, 6), st.integers(2, 6), st.data())
def test_balanced_folds_stay_connected_and_hold_every_cell_out_equally_often(n_supports, n_operations, data):
    n_held_out = data.draw(st.integers(1, (n_supports - 1) * (n_operations - 1)))
    grid = Grid(tuple("abcdef"[:n_supports]), tuple("uvwxyz"[:n_operations]))
    folds = balanced_folds(grid, n_held_out).values()
    for cells in folds:
        seen = networkx.Graph(name.split("-") for cell, name in enumerate(grid.cells) if cell not in cells)
        assert (len(cells), len(seen)) == (n_held_out, n_supports + n_operations)
        assert networkx.is_connected(seen)
    assert np.ptp(np.bincount(np.concatenate(list(folds)), minlength=len(grid.cells))) == 0


@pytest.mark.parametrize(
    ("held_out", "message"),
    [
        ("5", "at most 4 cells, not 5"),
        ("0", "Give a number of cells"),
        ('["floor-hue"]', "list the folds"),
        ('[["floor-hue", "floor-invert", "floor-pattern"]]', "fold 1 leaves the support floor unseen"),
        ('[["wall-hue"], ["floor-hue", "wall-hue", "object-hue"]]', "fold 2 leaves the operation hue unseen"),
        ('[["floor-invert", "floor-pattern", "wall-hue", "object-hue"]]', "no chain of seen cells from floor to wall"),
        ('[["floor-hue", "wall-invert"], ["wall-invert", "floor-hue"]]', "same cells as an earlier one"),
        ('[["floor-hew"]]', "Did you mean 'floor-hue'"),
        ("[[]]", "holds no cell out"),
    ],
)
def test_an_impossible_fold_is_refused(held_out, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        compbench.load_recipe(recipe_like("mujoco", tmp_path, f"held_out = {held_out}"))


@pytest.fixture(scope="module")
def uneven(source_inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uneven")
    recipe = recipe_like("shapes3d", folder, 'held_out = [["floor-hue", "wall-invert"], ["wall-invert"]]')
    return build(recipe, folder, source_inputs["shapes3d"], scenes=20)


@pytest.mark.parametrize("recipe", ["mujoco-sparse", "mujoco-random"])
def test_load_dataset_gives_the_same_folds_as_compbench(recipe, built, tmp_path):
    dataset = built(recipe)
    fold = dataset.folds[2]
    loaded = datasets.load_dataset(str(dataset.folder), fold.held_out, cache_dir=tmp_path)
    for split in ("train", "validation", "test"):
        assert sorted(loaded[split]["__key__"]) == sorted(getattr(fold, split).ids)


def test_a_sparse_fold_lacks_just_its_cells(built):
    dataset = built("mujoco-sparse")
    assert [fold.held_out for fold in dataset.folds] == [f"fold-{number}" for number in range(1, 10)]
    for fold in dataset.folds:
        for pairs in (fold.train, fold.validation):
            assert set(dataset.grid.cells) - {dataset.grid.cells[cell] for cell in pairs.cells} == set(fold.cells)
        assert f"| `{fold.held_out}` | `{'`, `'.join(fold.cells)}` |" in (dataset.folder / "README.md").read_text()


def test_the_control_has_as_many_pairs_as_the_real_fold_but_of_every_cell(built):
    control, real = built("mujoco-random"), built("mujoco")
    lacking = []
    for fold, other in zip(control.folds, real.folds, strict=True):
        assert (fold.held_out, len(fold.train), len(fold.test)) == (other.held_out, len(other.train), len(other.test))
        assert set(fold.train.cells) == set(range(9))
        lacking += set(control.pairs("train").ids) - set(fold.train.ids)
    assert sorted(lacking) == sorted(control.pairs("train").ids)
    _, flat, _ = compbench.simple_baselines(control)
    assert compbench.score(flat).random_split
    assert compbench.score(flat).injective > 0.4 > compbench.score(compbench.simple_baselines(real)[1]).injective


def test_metrics_pool_a_folds_cells_and_the_grid_keeps_them_apart(uneven, tmp_path):
    def wrong_on_floor_hue(cells, held_out_cells, _):
        return np.where((cells == 0) & (0 in held_out_cells), 1, cells)

    path = predicted(uneven, wrong_on_floor_hue).save(tmp_path / "preds.json")
    result = compbench.score(path, uneven.folder)
    assert {name: fold.injective for name, fold in result.cells.items()} == {"fold-1": 0.5, "wall-invert": 1}
    assert {name: cell.injective for name, cell in result.when_held_out.items()} == {"floor-hue": 0, "wall-invert": 1}
    assert (result.complete, result.injective, result.seen, result.grid_recovery) == (True, 0.75, 1, 1)
    assert "Holding out fold-1" in compbench.write_report(path, tmp_path / "page.html", uneven.folder).read_text()
    with pytest.raises(compbench.CompbenchError, match="unknown fold 'floor-hue'"):
        compbench.Submission(uneven, "method").add("floor-hue", [], [], [])


def test_no_held_out_cell_helps_to_choose_a_map(built):
    """Hue and invert swap slots on the held-out cells, where some folds have more of them than in training."""

    def swapped(cells, held_out_cells, _):
        return np.where(np.isin(cells, held_out_cells), cells - cells % 3 + np.array([1, 0, 2])[cells % 3], cells)

    result = compbench.score(predicted(built("mujoco-sparse"), swapped))
    assert (result.seen, result.injective) == (1, pytest.approx(1 / 3))


@pytest.mark.parametrize("readout", ["so-opf", "so-opf-learned"])
def test_readouts_take_folds_of_any_size(readout, uneven, built, monkeypatch):
    train_briefly(monkeypatch, 10)
    for dataset in (uneven, built("mujoco-random")):
        result = compbench.score(
            compbench.run(dataset, lambda images: images[..., ::16, ::16].flatten(2).mT, readout, seeds=1)
        )
        assert list(result.cells) == [fold.held_out for fold in dataset.folds]


def test_comparing_across_datasets_pairs_their_scenes(built):
    def same_scenes_right(dataset):
        right = dataset.test_labels.scenes % 2 == 0
        return predicted(
            dataset, lambda cells, held_out_cells, _: np.where(right | (cells != held_out_cells), cells, cells ^ 1) % 9
        )

    first, second = (same_scenes_right(built(name)) for name in ("mujoco", "mujoco-random"))
    with pytest.raises(compbench.CompbenchError, match="--across-datasets"):
        compbench.compare(first, second)
    assert np.ptp(compbench.score(first).intervals["injective"]) > 0.3
    assert compbench.compare(first, second, across_datasets=True).overall["injective"].interval == (0, 0)
    for other, message in ((built("mujoco-sparse"), "different folds"), (built("shapes3d"), "different test scenes")):
        with pytest.raises(compbench.CompbenchError, match=message):
            compbench.compare(first, predicted(other, noisy(1)), across_datasets=True)


def test_format_2_still_opens():
    folder = ROOT / "tests/format2"
    assert compbench.verify(folder / "sparse-control", workers=1).passed
    assert [(fold.cells, len(fold.train)) for fold in compbench.open_dataset(folder / "sparse-control").folds] == [
        (("floor-hue", "object-invert"), 4)
    ]
    assert compbench.score(folder / "perfect.json", folder).score == 1
