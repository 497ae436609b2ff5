"""Datasets of format 3 open, whole, in every release. Never regenerate `format3/`."""

import datasets
import numpy as np
import pytest

import compbench
from helpers import ROOT

STORED = ROOT / "tests/format3"


@pytest.mark.parametrize("name", ["objects", "photographs"])
def test_the_dataset_opens_and_verifies(name, tmp_path):
    dataset = compbench.open_dataset(STORED / name)
    assert dataset.manifest.format == 3
    assert compbench.verify(dataset.folder, workers=1).passed
    pairs = dataset.pairs("test")
    rows = datasets.load_dataset(str(dataset.folder), split="test", cache_dir=str(tmp_path))
    assert list(rows["__key__"]) == pairs.ids
    for position, row in enumerate(rows):
        assert np.array_equal(row["edited_regions.png"], pairs.edited_regions(position))
        assert pairs.metadata(position).keys() >= {"distractor", "shift"}


def test_geometry_edits_stored_in_format_1_still_verify_and_give_their_edited_regions(built):
    folder = ROOT / "tests/format1-objects"
    old, new = compbench.open_dataset(folder), built("mujoco-objects", scenes=3, size=48)
    assert compbench.verify(folder, workers=1).passed
    assert (old.manifest.format, old.fingerprint, old.test_ids) == (1, new.fingerprint, new.test_ids)
    outlined, rendered = old.pairs("test"), new.pairs("test")
    for position in range(len(outlined)):
        assert np.mean(outlined.edited_regions(position) != rendered.edited_regions(position)) < 0.03
