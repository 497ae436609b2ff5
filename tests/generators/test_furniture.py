"""The furniture source. test_promises.py and `verify` check its datasets; these check how rooms are drawn."""

import itertools
from collections import Counter
from random import Random

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from scipy.stats import binomtest, kruskal, ks_2samp

import compbench
from compbench.generators.operations import Move, Resize
from compbench.generators.sources.interface import Edit
from compbench.generators.sources.mujoco.furniture.categories import DISTRACTORS, SUPPORTS
from compbench.generators.sources.mujoco.furniture.geometry import FurnitureGeometry, Placed
from compbench.generators.sources.mujoco.furniture.placement import HEIGHT, RADIUS
from compbench.generators.sources.mujoco.furniture.room import draw_room, draw_shift
from helpers import build, recipe_like

CORE = compbench.load_suite("core").datasets


@pytest.fixture(scope="module")
def rooms():
    return [draw_room(Random(number)) for number in range(300)]


def by_cell(dataset):
    pairs = dataset.pairs("test")
    metadata = map(pairs.metadata, range(len(pairs)))
    return {
        (each["scene"], pair.support, pair.operation): (pair, each) for pair, each in zip(pairs, metadata, strict=True)
    }


def test_the_suites_stay_within_their_budgets_of_images():
    core, (lite,) = (
        [*map(compbench.load_recipe, compbench.load_suite(name).datasets)] for name in ("core", "core-lite")
    )
    (scenes,) = {recipe.scenes for recipe in core}
    assert scenes * (1 + sum(len(recipe.grid.cells) for recipe in core)) <= 15_000
    assert lite.scenes * (1 + len(lite.grid.cells)) <= 3_000


def test_the_recipes_share_sources_and_edits_and_differ_in_one_thing_each(built):
    plain, binding, viewpoint, lite = (by_cell(built(name, size=96)) for name in (*CORE, "furniture-lite"))
    assert plain.keys() == binding.keys() == viewpoint.keys()
    for key, (pair, metadata) in plain.items():
        changed = (pair.source != pair.edited).any(axis=2)
        assert 0 < changed.mean() < 0.3
        assert not {"distractor", "shift"} & metadata.keys()
        for other, own in (binding[key], viewpoint[key]):
            assert np.array_equal(other.source, pair.source)
            assert own["parameters"] == metadata["parameters"]
        assert binding[key][1]["distractor"]["region"] in DISTRACTORS
        assert (binding[key][0].edited != pair.edited).any()
        assert (viewpoint[key][0].edited != pair.source).any(axis=2).mean() > 0.9
        assert np.array_equal(lite[key][0].edited, binding[key][0].edited)


def test_what_an_edit_produces_is_as_common_in_source_rooms(rooms):
    pieces = [piece for room in rooms for piece in room.pieces.values()]
    for states in (
        [piece.sizes for piece in pieces],
        [piece.yaws_deg for piece in pieces],
        [piece.hues_deg for piece in pieces],
        *([[place[axis] for place in piece.places] for piece in pieces] for axis in (0, 1)),
    ):
        before, after = np.transpose(states)
        assert ks_2samp(before, after).pvalue > 1e-3
        assert binomtest(int((before < after).sum()), len(pieces)).pvalue > 1e-3


def test_only_its_shape_tells_an_objects_category(rooms):
    def traits(piece):
        return *piece.places[0], piece.sizes[0], piece.yaws_deg[0], *piece.colour, *piece.trim, len(piece.finish)

    by_category = np.array([[traits(room.pieces[name]) for room in rooms] for name in SUPPORTS])
    assert kruskal(*by_category).pvalue.min() > 1e-3
    assert len({piece.shape_seed for room in rooms for piece in room.pieces.values()}) == 6 * len(rooms)
    assert Counter(name for room in rooms for name in room.pieces).keys() == SUPPORTS.keys() | DISTRACTORS.keys()


@hypothesis.settings(max_examples=25)
@hypothesis.given(st.integers(0, 2**32))
def test_objects_stand_on_the_floor_apart_and_in_view_after_any_edits(seed):
    room = draw_room(rng := Random(seed))
    geometry = FurnitureGeometry(room, 224)
    for piece in room.pieces.values():
        hull = Placed.of(piece, None).shape.hull
        assert np.hypot(*hull[:, :2].T).max() <= RADIUS + 1e-9
        assert hull[:, 2].max() <= HEIGHT + 1e-9
        assert hull[:, 2].min() == pytest.approx(0, abs=0.05)
    edits = [
        Edit(name, piece.operations[each], "geometry")
        for name, piece in room.pieces.items()
        for each in ("move", "resize")
    ]
    assert all(geometry.allows(two) for two in itertools.combinations(edits, 2))
    assert all(geometry.allows([edit], draw_shift(rng, room)) for edit in edits)


def test_the_geometry_refuses_objects_that_intersect_or_leave_the_view(rooms):
    geometry = FurnitureGeometry(rooms[0], 224)
    assert not geometry.allows([Edit("sofa", Resize(5), "geometry")])
    assert not geometry.allows([Edit("sofa", Move(8, 0), "geometry")])


def test_a_distractor_and_a_shift_compose(tmp_path):
    made = build(recipe_like("furniture-binding", tmp_path, "viewpoint_shift = true"), tmp_path, scenes=3, size=96)
    assert all({"distractor", "shift"} <= metadata.keys() for _, metadata in by_cell(made).values())
    assert compbench.verify(made.folder, workers=1).passed


def test_strength_is_refused_as_it_would_reveal_the_edit(tmp_path):
    with pytest.raises(compbench.CompbenchError, match="strength"):
        compbench.load_recipe(recipe_like("furniture", tmp_path, "strength = 0.5"))
