from unittest.mock import Mock

import cv2
import h5py
import numpy as np
import pytest
from isal import isal_zlib

import compbench
import inputs
from helpers import build, sample, scenes_of


def test_masks_are_exact_also_where_regions_share_a_hue(built):
    scenes = scenes_of(built("shapes3d", scenes=216))
    assert len(scenes) == 216
    for scene in scenes.values():
        label = np.array(list(scene["factors"].values()))
        assert np.array_equal(scene["pair"].source, inputs.shapes_image(label))
        assert np.array_equal(scene["pair"].regions, inputs.shapes_regions(*label[3:]))
    placed = {(tuple(scene["factors"].values())[:3], scene["split"]) for scene in scenes.values()}
    assert len(placed) == len(dict(placed)) == 27


def test_a_subset_leaves_out_and_counts_what_has_no_masks(tmp_path):
    labels = inputs.shapes_labels()
    shares_a_hue = np.array([len(set(label[:3])) < 3 for label in labels])
    subset = labels[shares_a_hue | (labels[:, 3] == 0.75)]
    made = build("shapes3d", tmp_path, inputs.write_shapes(tmp_path / "subset.h5", subset[::-1]))
    assert {scene["factors"]["scale"] for scene in scenes_of(made).values()} == {0.75}
    ((reason, count),) = made.manifest.left_out.items()
    assert "masks cannot be derived" in reason
    assert count == np.count_nonzero(subset[:, 3] == 1.25)


def test_the_order_of_the_rows_does_not_matter(built, tmp_path):
    shuffled = np.random.default_rng(0).permutation(inputs.shapes_labels())
    made = build("shapes3d", tmp_path, inputs.write_shapes(tmp_path / "shuffled.h5", shuffled), scenes=20)
    assert made.fingerprint == built("shapes3d").fingerprint


def test_each_chunk_is_inflated_once(source_inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(isal_zlib, "decompress", inflate := Mock(wraps=isal_zlib.decompress))
    build("shapes3d", tmp_path, source_inputs["shapes3d"], scenes=30)
    with h5py.File(source_inputs["shapes3d"]) as file:
        assert inflate.call_count == file["images"].id.get_num_chunks()


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"compression": "lzf"},
        {"compression": "gzip", "fletcher32": True},
        {"compression": "gzip", "chunks": (7, 9, 50, 2)},
    ],
)
def test_how_the_file_is_stored_does_not_matter(layout, source_inputs, built, tmp_path):
    with h5py.File(source_inputs["shapes3d"]) as original, h5py.File(tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=original["images"][:], **layout)
        file["labels"] = original["labels"][:]
    assert build("shapes3d", tmp_path / "data", tmp_path, scenes=20).fingerprint == built("shapes3d").fingerprint


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.pop("labels"), "not laid out like"),
        (lambda file: file["labels"].write_direct(np.full((216, 6), 3.0)), "not indices"),
        (lambda file: file["images"].write_direct(np.zeros((216, 64, 64, 3), np.uint8)), "does not show the hues"),
    ],
)
def test_a_wrong_file_is_explained(spoil, message, tmp_path):
    path = inputs.write_shapes(tmp_path / "3dshapes.h5", inputs.shapes_labels())
    with h5py.File(path, "r+") as file:
        spoil(file)
    with pytest.raises(compbench.CompbenchError, match=message):
        build("shapes3d", tmp_path, path)


def test_a_file_that_is_not_hdf5_is_explained(tmp_path):
    (tmp_path / "page.h5").write_text("<html>")
    with pytest.raises(compbench.CompbenchError, match="as an HDF5 file"):
        build("shapes3d", tmp_path, tmp_path / "page.h5")


def test_real_images_have_masks_of_their_labelled_hues(tmp_path):
    scenes = scenes_of(build("shapes3d", tmp_path, sample("3dshapes-sample.h5")))
    assert len(scenes) == 23
    for scene in scenes.values():
        pair = scene["pair"]
        hsv = cv2.cvtColor(pair.source.astype(np.float32), cv2.COLOR_RGB2HSV)
        assert (hsv[pair.regions == 0, 1] < 0.5).mean() > 0.93
        for label, hue in enumerate(list(scene["factors"].values())[:3], 1):
            core = cv2.erode((pair.regions == label).view(np.uint8), np.ones((3, 3))) > 0
            assert (np.abs((hsv[core, 0] / 360 - hue + 0.5) % 1 - 0.5) < 0.05).mean() > 0.99
        # Where floor and wall blend to the object's hue, the object must not run along the horizon.
        assert cv2.boundingRect((pair.regions == 3).view(np.uint8))[2] < 36
