"""Distractor edits and viewpoint shifts."""

import math
from collections import Counter
from random import Random

import numpy as np
import options
import pytest
import scipy.ndimage
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.benchmark.datasets.images import decode_regions
from compbench.generators.editing.image_shift import draw_image_shift
from compbench.generators.sources.interface import Frame
from helpers import recipe_like


def records(dataset):
    """Each training pair with its metadata and edited regions, by its scene and cell."""
    pairs = dataset.pairs("train")
    rows = ((pair, pairs.metadata(n), pairs.edited_regions(n)) for n, pair in enumerate(pairs))
    return {(row[1]["scene"], row[0].support, row[0].operation): row for row in rows}


@pytest.mark.parametrize("name", options.RECIPES)
def test_the_promises_hold(name, with_options):
    dataset = with_options(name)
    audit = compbench.verify(dataset.folder, workers=1)
    assert [check for check in audit.checks if check.faults] == []
    has_options = name not in ("photograph", "objects-turned")
    assert ("independent" in [check.name for check in audit.checks]) == has_options
    assert dataset.manifest.format == (1 if name == "photograph" else 3)
    card = (dataset.folder / "README.md").read_text("utf-8")
    assert ("**Distractor edits.**" in card) == dataset.manifest.has_distractors
    assert ("**Viewpoint shifts.**" in card) == dataset.manifest.has_viewpoint_shifts


def test_the_options_compose_and_do_not_depend_on_the_recipes_name(with_options):
    plain, binding, both = (records(with_options(f"photograph{end}")) for end in ("", "-binding", "-both"))
    assert plain.keys() == binding.keys() == both.keys()
    for key, (pair, metadata, _) in both.items():
        assert np.array_equal(pair.source, plain[key][0].source)
        assert metadata["parameters"] == plain[key][1]["parameters"]
        assert metadata["distractor"] == binding[key][1]["distractor"]


@pytest.mark.parametrize("name", ["photograph-binding", "rooms-binding"])
def test_the_support_and_one_distractor_change_and_nothing_else(name, with_options):
    pairs = with_options(name).pairs("train")
    for position, pair in enumerate(pairs):
        distractor = decode_regions(pairs.read_bytes(position, "distractor.png")[0]) > 0
        region, changed = pair.regions == pair.support + 1, (pair.source != pair.edited).any(axis=2)
        assert not pair.regions[distractor].any()
        assert min(changed[distractor].mean(), changed[region].mean()) > 0.8
        assert not changed[~scipy.ndimage.binary_dilation(distractor | region, iterations=2)].any()


def test_distractors_and_their_operations_are_uniform_for_every_label(with_options):
    counts = Counter(
        (support, operation, metadata["distractor"]["region"], metadata["distractor"]["operation"])
        for (_, support, operation), (_, metadata, _) in records(with_options("photograph-binding")).items()
    )
    assert len(counts) == 6 * 6
    assert scipy.stats.chisquare(list(counts.values())).pvalue > 0.01


def test_a_rendered_shift_moves_the_camera_and_the_regions_with_it(with_options):
    for pair, metadata, edited_regions in records(with_options("rooms-viewpoint")).values():
        before, after = metadata["layout"], metadata["shift"]
        assert 4.99 <= abs(after["camera"]["azimuth_deg"] - before["camera"]["azimuth_deg"]) <= 20.01
        assert after["light"] != before["light"]
        assert (edited_regions != pair.regions).any()
        if pair.support == 0:  # The object keeps its colour, and is where the edited regions say.
            colour = np.array(before["colours"]["object"])
            seen = np.median(pair.edited[edited_regions == 2], axis=0)
            assert seen / seen.sum() == pytest.approx(colour / colour.sum(), abs=0.03)


def test_a_turn_keeps_its_object_in_place(with_options):
    turns = [row for row in records(with_options("objects-turned")).values() if row[1]["operation"] == "turn"]
    assert len(turns) == 2
    for pair, metadata, edited_regions in turns:
        before, after = (regions == pair.support + 1 for regions in (pair.regions, edited_regions))
        assert 30 <= abs(metadata["parameters"]["degrees"]) <= 60
        assert math.dist(*map(scipy.ndimage.center_of_mass, (before, after))) < 1.5
        assert (before != after).sum() > 0.05 * before.sum()


@given(st.integers(0, 2**32), st.integers(4, 48), st.integers(4, 48))
def test_a_crop_has_no_border_and_keeps_its_region(seed, left, top):
    regions = np.zeros((64, 64), np.uint8)
    regions[top : top + 12, left : left + 12] = 1
    shift = draw_image_shift(Random(seed), [regions], 0.01)
    angle = math.radians(shift.rotation_deg)
    for x, y in ((1, 1), (1, -1)):
        assert abs(shift.centre_x - 0.5) + abs(x * math.cos(angle) - y * math.sin(angle)) / shift.zoom / 2 < 0.5002
        assert abs(shift.centre_y - 0.5) + abs(x * math.sin(angle) + y * math.cos(angle)) / shift.zoom / 2 < 0.5002
    image, shifted = shift.apply(Frame(np.repeat(50 + 100 * regions[..., None], 3, axis=2), regions))
    assert shifted.sum() >= 0.3 * regions.sum()
    assert np.mean((image[..., 1] > 100 * 2 ** (shift.exposure_stops / 2.2)) != shifted) < 0.005


def test_distractor_edits_need_a_region_that_is_no_support(tmp_path):
    with pytest.raises(compbench.CompbenchError, match="needs a region that is not a support"):
        compbench.load_recipe(recipe_like("mujoco", tmp_path, options.DISTRACTORS))
