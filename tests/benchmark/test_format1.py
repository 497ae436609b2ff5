"""Datasets and submissions of format 1 open, whole, in every release. Never regenerate `format1/`."""

import json

import datasets
import pytest

import compbench
from helpers import ROOT

STORED = ROOT / "tests/format1"


@pytest.mark.parametrize("storage", ["webdataset", "parquet"])
def test_the_dataset_opens_and_verifies(storage, tmp_path):
    folder = STORED / storage
    fold = compbench.open_dataset(folder).fold("wall-invert")
    assert [len(pairs) for pairs in (fold.train, fold.validation, fold.test)] == [12, 3, 8]
    assert compbench.verify(folder, workers=1).passed
    loaded = datasets.load_dataset(str(folder), "wall-invert", cache_dir=str(tmp_path))
    assert list(loaded["test"]["__key__"]) == [pair.id for pair in fold.test]


@pytest.mark.parametrize("name", ["submission.json", "submission.csv"])
def test_the_submission_has_the_same_metrics(name):
    expected = json.loads((STORED / "figures.json").read_text())
    result = compbench.score(STORED / name, STORED)
    assert {metric: getattr(result, metric) for metric in expected} == pytest.approx(expected)
