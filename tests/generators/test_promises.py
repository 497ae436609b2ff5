"""The promises, over every built-in recipe. Shards are read with plain webdataset and checked with numpy."""

import io
import itertools
import json
from collections import Counter, defaultdict

import numpy as np
import PIL.Image
import pytest
import scipy.ndimage
import webdataset

import compbench
from helpers import build, contents, scenes_of


@pytest.fixture(scope="module", params=compbench.built_in_recipes())
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def made(built, recipe):
    return built(recipe, size=96)


@pytest.fixture(scope="module")
def samples(made):
    found = []
    for shard in sorted(made.folder.rglob("*.tar")):
        for raw in webdataset.WebDataset([str(shard)], shardshuffle=False):
            images = {
                name: np.asarray(PIL.Image.open(io.BytesIO(raw[f"{name}.png"])))
                for name in ("source", "edited", "regions", "edited_regions")
                if f"{name}.png" in raw
            }
            labels = int(raw["support.cls"]), int(raw["operation.cls"])
            place = shard.relative_to(made.folder).parts
            found.append(json.loads(raw["json"]) | images | {"id": raw["__key__"], "labels": labels, "place": place})
    assert len(found) == 20 * len(made.grid.cells)
    return found


def is_furniture(dataset):
    return dataset.manifest.recipe["source"]["kind"] == "furniture"


def region_of(sample):
    return sample["regions"] == sample["labels"][0] + 1


def test_labels_agree_with_names_and_folders(made, samples):
    for sample in samples:
        support, operation = sample["labels"]
        assert (made.grid.supports[support], made.grid.operations[operation]) == (
            sample["support"],
            sample["operation"],
        )
        if sample["place"][0] != "test" and not made.manifest.is_random_split:
            assert sample["place"][1] == f"{sample['support']}-{sample['operation']}"
        assert sample["source"].shape == sample["edited"].shape == (96, 96, 3)
        assert sample["regions"].shape == (96, 96)


def test_balanced(made, samples):
    scenes = defaultdict(list)
    for sample in samples:
        scenes[sample["scene"]].append(sample)
    for pairs in scenes.values():
        assert sorted(pair["labels"] for pair in pairs) == list(itertools.product(*map(range, made.grid.shape)))
        assert len({pair["source"].tobytes() + pair["regions"].tobytes() for pair in pairs}) == 1


def test_disjoint(samples):
    for key in (
        lambda sample: sample["scene"],
        lambda sample: sample["group"],
        lambda sample: sample["source"].tobytes(),
    ):
        placed = {(key(sample), sample["place"][0]) for sample in samples}
        assert len(placed) == len(dict(placed))
    splits = {sample["scene"]: sample["place"][0] for sample in samples}
    assert Counter(splits.values()) == {"train": 12, "validation": 2, "test": 6}


def test_local(made, samples):
    """Other tests cover edits of geometry and of furniture, distractor edits and shifts."""
    for sample in samples:
        if sample["edit"] == "geometry" or is_furniture(made) or sample.keys() & {"distractor", "shift"}:
            continue
        changed = (sample["source"] != sample["edited"]).any(axis=2)
        distance = scipy.ndimage.distance_transform_edt(~region_of(sample))
        assert distance[changed].max() <= {"pixel": 0, "material": 2}[sample["edit"]]


def test_visible(made, samples):
    least = 0.003 if is_furniture(made) else 0.01
    for sample in samples:
        before = region_of(sample)
        after = sample.get("edited_regions", sample["regions"]) == sample["labels"][0] + 1
        assert before.mean() >= least
        assert after.mean() >= least / 4 or sample["operation"] == "remove"
        if "shift" not in sample:
            assert np.abs(sample["source"].astype(int) - sample["edited"]).max(axis=2)[before | after].mean() >= 8


def test_reproducible_with_other_workers_in_another_folder(made, recipe, source_inputs, tmp_path):
    source = source_inputs[made.manifest.recipe["source"]["kind"]]
    again = build(recipe, tmp_path, source, scenes=20, size=96, workers=2)
    assert contents(again.folder) == contents(made.folder)


def test_a_scene_is_the_same_however_many_are_asked_for(made, built, recipe):
    fewer, more = scenes_of(built(recipe, scenes=7, size=96)), scenes_of(made)
    assert len(fewer) == 7
    for name, scene in fewer.items():
        assert (scene["split"], scene["pair"].id) == (more[name]["split"], more[name]["pair"].id)
        assert np.array_equal(scene["pair"].edited, more[name]["pair"].edited)


def test_opaque_ids(samples):
    test = [sample for sample in samples if sample["place"][0] == "test"]
    assert len({sample["id"] for sample in samples}) == len(samples)
    assert all(sample["id"][0].isalpha() and sample["id"].isalnum() for sample in samples)
    # Were the cell to decide an id's rank or a pair's place, every scene would list its cells in one order.
    for ordered in (test, sorted(test, key=lambda sample: sample["id"])):
        orders = {tuple(each["labels"] for each in ordered if each["scene"] == sample["scene"]) for sample in test}
        assert len(orders) == 6


def test_licensed(made, samples):
    assert all(sample["license"] and "-nd" not in sample["license"] for sample in samples)
    if made.manifest.recipe["source"]["kind"] == "coco":
        assert all(sample["url"] == f"http://photos.example/{sample['scene']}" for sample in samples)


def test_verify_agrees(made):
    assert [check for check in compbench.verify(made.folder, workers=1).checks if check.n_faults] == []


def test_no_local_path_is_published(made, source_inputs):
    for name in ("README.md", "manifest.json", "croissant.json"):
        text = (made.folder / name).read_text("utf-8")
        assert made.fingerprint in text
        assert source_inputs["coco"].parents[1].name not in text
