"""Rooms with several objects, and edits of their geometry."""

import itertools
import math

import mujoco
import numpy as np
import pytest
import scipy.ndimage
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import compbench
from compbench.benchmark.datasets.images import outline_mask
from compbench.generators.editing import edits
from compbench.generators.seeding import seeded_rng
from compbench.generators.sources.mujoco.objects import OBJECTS, draw_arrangement
from compbench.parallel.workers import local_workers
from helpers import build, recipe_like


@pytest.fixture(scope="module")
def pairs(built):
    train = built("mujoco-objects", scenes=10, size=224).pairs("train")
    return [(pair, train.metadata(position)) for position, pair in enumerate(train)]


def pixels_coloured(image, colour):
    """Shading scales a colour, so its direction finds the object whatever the light."""
    unit = image / np.linalg.norm(image.astype(float), axis=2, keepdims=True).clip(min=1)
    return scipy.ndimage.binary_opening(unit @ colour / np.linalg.norm(colour) > 0.999)


def test_each_edit_does_to_its_object_what_its_label_says(pairs):
    for pair, metadata in pairs:
        colour, region = metadata["layout"]["colours"][metadata["support"]], pair.regions == pair.support + 1
        alike = pixels_coloured(pair.source, colour)
        elsewhere = scipy.ndimage.binary_dilation(alike & ~region, iterations=2)
        before, after = alike & region, pixels_coloured(pair.edited, colour) & ~elsewhere
        assert before.sum() > 0.4 * region.sum()
        if metadata["edit"] == "geometry":
            outline = outline_mask(metadata["outline"], 224) > 0
            assert (after & ~outline).sum() < 0.05 * before.sum()
            assert after.sum() >= 0.3 * outline.sum()
        if metadata["operation"] in ("remove", "recolour"):
            assert after.sum() < 0.05 * before.sum()
        elif metadata["operation"] == "resize":
            assert math.sqrt(after.sum() / before.sum()) == pytest.approx(metadata["parameters"]["factor"], rel=0.25)
        else:
            assert math.dist(*map(scipy.ndimage.center_of_mass, (before, after))) > 12


def test_objects_rest_on_the_floor_and_never_touch(pairs):
    """By MuJoCo's own collision geometry, after each edit."""
    for _, metadata in pairs:
        spec, parameters = mujoco.MjSpec(), metadata["parameters"]
        spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[9, 9, 1])
        for name, body in metadata["layout"]["objects"].items():
            change = parameters if name == metadata["support"] else {}
            size, heading = change.get("factor", 1) * np.array(body["size"]), math.radians(change.get("heading_deg", 0))
            x, y = body["x"] + change.get("metres", 0) * math.cos(heading), body["y"]
            y += change.get("metres", 0) * math.sin(heading)
            geom = spec.worldbody.add_geom(
                name=name,
                type=getattr(mujoco.mjtGeom, f"mjGEOM_{body['shape'].split()[-1].upper()}"),
                size=size,
                pos=[x, y, size[{"box": 2, "cylinder": 1}.get(name, 0)]],
            )
            mujoco.mju_euler2Quat(geom.quat, np.radians([body["yaw_deg"], 90 * (name == "capsule"), 0]), "zyx")
        model = spec.compile()
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        for first, second in itertools.combinations(range(5), 2):
            gap = mujoco.mj_geomDistance(model, data, first, second, 1, None)
            assert abs(gap) < 1e-6 if first == 0 else gap > 0.04


def test_a_place_does_not_give_the_object_away():
    rooms = [draw_arrangement(seeded_rng(1, number)) for number in range(300)]
    places = [(body.x, body.y) for room in rooms for body in room.objects.values()]
    assert cross_val_score(KNeighborsClassifier(15), places, OBJECTS * len(rooms)).mean() < 0.25 + 0.04


def unclipped(name, size):
    """Runs in a worker: how many pixels of whole new renders differ from the stored edits."""
    recipe = compbench.load_recipe(name, scenes=4, size=size)
    differing = 0
    for candidate in itertools.islice(recipe.settings.open(recipe, compbench.Input()).candidates, 4):
        scene = candidate.load()
        for changes, frame in edits.edit_scene(scene, candidate.key, recipe):
            differing += np.count_nonzero(
                scene.renderer.render_unconfined(list(changes.edits.values()), None) != frame.image
            )
    return differing


@pytest.mark.parametrize("size", [96, 448])
def test_keeping_an_edit_local_cuts_off_no_shadow(size):
    with local_workers(1) as pool:
        assert pool.result(pool.submit(unclipped, "mujoco-objects", size)) == 0


def test_strength_shortens_moves_and_does_not_apply_to_remove(tmp_path):
    with pytest.raises(compbench.CompbenchError, match="`strength` does not apply to `remove`"):
        compbench.load_recipe(recipe_like("mujoco-objects", tmp_path, "strength = 0.5"))
    made = build(recipe_like("mujoco-objects", tmp_path, "strength = { move = 0.5 }"), tmp_path, scenes=3, size=96)
    test = made.pairs("test")
    assert all(0.35 <= test.metadata(n)["parameters"]["metres"] <= 0.65 for n in np.flatnonzero(test.operations == 0))
