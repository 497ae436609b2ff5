import dataclasses

import numpy as np
import pytest
import torch

import compbench
from compbench.baselines.features.token_store import TokenStore
from compbench.baselines.readouts.registry import READOUTS
from helpers import train_briefly


def coarse_pixels(images):
    return torch.nn.functional.pixel_unshuffle(2 * images[:, :, ::4, ::4] - 1, 2).flatten(2).transpose(1, 2)


def wide_pixels(images):
    return images[:, :, ::4, ::4].reshape(len(images), 4, 192)


class Spy:
    """A user's readout, which keeps what it is given."""

    name = "spy"

    def __init__(self, supervision):
        self.supervision = supervision

    def predict(self, tasks):
        self.tasks = tasks
        return [compbench.Prediction([0] * len(task.test), [0] * len(task.test)) for task in tasks]


def tasks_for(dataset, supervision, seeds=1):
    compbench.run(dataset, coarse_pixels, spy := Spy(supervision), seeds=seeds)
    return spy.tasks


def with_tokens(tasks, split, change):
    """The same tasks, on a copy of one split's features that `change` has altered."""
    features = getattr(tasks[0], split).features
    tokens = features.read_unscaled(np.arange(len(features.split.keys)))
    change(tokens.numpy(), features)
    store = TokenStore(features.token_shape, None)
    store.append(store.records(features.split.keys, tokens))
    copy = dataclasses.replace(features, store=store)
    return [
        dataclasses.replace(task, **{split: dataclasses.replace(getattr(task, split), features=copy)}) for task in tasks
    ]


def same(first, second):
    return np.mean((first.support == second.support) & (first.operation == second.operation))


@pytest.fixture
def _brief(monkeypatch):
    train_briefly(monkeypatch, 25)
    monkeypatch.setattr("compbench.baselines.companions.slot_contrast.training.STEPS", 5)


@pytest.fixture(scope="module")
def planted(dataset):
    """Score a readout on tokens in which each support has its own patches, and each operation its own direction."""
    rng = np.random.default_rng(0)
    looks, directions = rng.normal(size=(3, 192)), 1.5 * np.kron(np.eye(3), np.ones(64))
    owner = np.arange(4) % 3

    def plant(pairs):
        def change(tokens, features):
            tokens[:] = looks[owner] + 0.3 * rng.normal(size=tokens.shape)
            edits = (owner == pairs.supports[:, None])[..., None] * directions[pairs.operations][:, None]
            tokens[features.edited_rows] = tokens[features.source_rows] + edits + 0.1 * rng.normal(size=edits.shape)

        return change

    class Planted:
        def __init__(self, inner):
            self.inner, self.name, self.supervision = inner, inner.name, inner.supervision

        def predict(self, tasks):
            for split in ("train", "test"):
                tasks = with_tokens(tasks, split, plant(dataset.pairs(split)))
            return self.inner.predict(tasks)

    return lambda name: compbench.score(compbench.run(dataset, wide_pixels, Planted(READOUTS[name]), seeds=1))


@pytest.mark.parametrize(
    "name", ["so-opf", "so-opf-learned", "so-opf-enhanced", "dense", "dense-enhanced", "linear", "retrieval"]
)
def test_factored_readouts_name_the_held_out_cell_where_the_tokens_compose(name, planted):
    result = planted(name)
    assert result.score > 0.95
    assert abs(result.laundering_gap) < 0.05
    assert result.about["supervision"] == ("flat labels" if name == "so-opf-learned" else "axis labels")


# The attention probe sees no source token, so here only a patch's position tells it the support.
@pytest.mark.parametrize(("name", "floor"), [("mlp", 0.95), ("attention", 0.7)])
def test_flat_readouts_learn_the_seen_cells_only(name, floor, planted):
    result = planted(name)
    assert result.seen > floor
    assert result.injective < 0.05


def test_the_bilinear_readout_learns_the_seen_cells(planted):
    assert planted("bilinear").seen > 0.95


@pytest.mark.usefixtures("_brief")
def test_the_identity_control_is_right_only_when_the_last_cell_is_held_out(dataset):
    tasks = tasks_for(dataset, "axis labels")[::8]
    identity, factorial = (READOUTS[name].predict(tasks) for name in ("so-opf-identity", "so-opf"))
    assert same(identity[0], factorial[0]) < 0.9
    assert same(identity[1], factorial[1]) == 1


@pytest.mark.usefixtures("_brief")
@pytest.mark.parametrize("name", READOUTS)
def test_the_held_out_cell_has_no_way_into_a_fit(name, dataset):
    """Trained beside other folds that do read that cell, whose tokens are then replaced by large noise."""
    readout, held_out_cell = READOUTS[name], 4
    tasks = poisoned = tasks_for(dataset, readout.supervision)[3:6]
    for split in ("train", "validation"):

        def poison(tokens, features, split=split):
            rows = features.edited_rows[dataset.pairs(split).cells == held_out_cell]
            tokens[rows] = np.random.default_rng(0).normal(50, 100, tokens[rows].shape)

        poisoned = with_tokens(poisoned, split, poison)
    before, after = readout.predict(tasks), readout.predict(poisoned)
    assert same(before[1], after[1]) == 1
    reads_edits = name != "source-only"
    assert (min(same(before[0], after[0]), same(before[2], after[2])) < 1) == reads_edits


@pytest.mark.usefixtures("_brief")
@pytest.mark.parametrize("name", ["so-opf", "so-opf-learned", "attention"])
def test_fits_trained_together_match_fits_trained_alone(name, dataset):
    tasks = tasks_for(dataset, READOUTS[name].supervision, seeds=2)[:4]
    together = READOUTS[name].predict(tasks)
    for task, prediction in zip(tasks, together, strict=True):
        assert same(READOUTS[name].predict([task])[0], prediction) > 0.98
    assert min(same(together[0], other) for other in together) < 0.98


def test_flat_labels_come_without_axes_and_in_a_shuffled_order(dataset):
    tasks, cells = tasks_for(dataset, "flat labels", seeds=2), dataset.pairs("train").cells
    orders = set()
    for number, task in enumerate(tasks):
        assert task.label_axes is None
        assert not hasattr(task.test, "labels")
        label_cells = sorted(set(zip(task.train.labels, cells[task.train.positions], strict=True)))
        assert [label for label, _ in label_cells] == list(range(8))
        order = tuple(cell for _, cell in label_cells)
        assert set(order) == set(range(9)) - {number // 2}
        assert list(order) != sorted(order)
        assert number // 2 not in dataset.pairs("validation").cells[task.validation.positions]
        orders.add(order)
    assert len(orders) == len(tasks)


def test_a_readout_of_the_users_gets_tokens_that_line_up_with_its_labels(dataset):
    task, pairs = tasks_for(dataset, "axis labels")[0], dataset.fold("floor-hue").train
    source, edited = task.train.tokens(slice(5))
    assert np.array_equal(task.label_axes[task.train.labels], np.column_stack([pairs.supports, pairs.operations]))
    for tokens, image in ((source[3], pairs[3].source), (edited[3], pairs[3].edited)):
        assert torch.allclose(
            tokens.cpu(), coarse_pixels(torch.tensor(image).permute(2, 0, 1)[None] / 255)[0], atol=1e-3
        )


@pytest.mark.usefixtures("_brief")
def test_a_grid_that_is_not_square(source_inputs, tmp_path):
    recipe = 'supports = ["wall", "object"]\noperations = ["hue", "invert", "pattern"]\nscenes = 10\nsize = 64\n'
    (tmp_path / "wide.toml").write_text(f'{recipe}[source]\nkind = "shapes3d"')
    wide = compbench.generate(tmp_path / "wide.toml", tmp_path, input=source_inputs["shapes3d"], workers=1)
    for name in READOUTS:
        for fit in compbench.run(wide, coarse_pixels, name, seeds=1).fits:
            assert set(fit.support.names) <= {0, 1}
            assert set(fit.operation.names) <= {0, 1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"readout": "so-opt"}, "Did you mean 'so-opf'"),
        ({"readout": Spy("masks")}, "needs `name`"),
        ({"seeds": 0}, "number of seeds"),
    ],
)
def test_a_bad_request_is_explained(options, message, dataset):
    with pytest.raises(compbench.CompbenchError, match=message):
        compbench.run(dataset, coarse_pixels, **options)
