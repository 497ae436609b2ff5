"""Opening datasets with `load_dataset`, with Croissant, and with compbench's own loader."""

import json
import shutil
import subprocess
import sys

import datasets
import markdown_it
import mlcroissant
import numpy as np
import pytest
import torch.utils.data

import compbench
import inputs
from helpers import build, contents


@pytest.fixture(scope="module", params=["webdataset", "parquet"])
def stored(built, request):
    return built("shapes3d", storage=request.param)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("huggingface"))
    return lambda folder, *config, **options: datasets.load_dataset(str(folder), *config, cache_dir=cache, **options)


@pytest.mark.parametrize("streaming", [False, True])
def test_every_fold_loads_without_its_cell(stored, load, streaming):
    for fold in stored.folds:
        loaded = load(stored.folder, fold.held_out, streaming=streaming)
        for split in ("train", "validation", "test"):
            rows = list(loaded[split].select_columns(["__key__", "json"]))
            assert sorted(row["__key__"] for row in rows) == sorted(getattr(fold, split).ids)
            cells = {f"{row['json']['support']}-{row['json']['operation']}" for row in rows}
            assert set(stored.grid.cells) - cells == (set() if split == "test" else {fold.held_out})


@pytest.mark.parametrize("streaming", [False, True])
def test_the_default_config_has_everything_decoded_and_named(stored, load, streaming):
    loaded = load(stored.folder, streaming=streaming)
    assert loaded["train"].features["support.cls"].names == ["floor", "wall", "object"]
    assert loaded["train"].features["operation.cls"].names == ["hue", "invert", "pattern"]
    assert len(list(loaded["train"])) == 12 * 9
    pairs = stored.pairs("test")
    for position, (row, pair) in enumerate(zip(loaded["test"], pairs, strict=True)):
        assert (row["__key__"], row["support.cls"], row["operation.cls"]) == (pair.id, pair.support, pair.operation)
        metadata = pairs.metadata(position)
        assert row["json"]["scene"] == metadata["scene"]
        assert row["json"]["parameters"] == pytest.approx(metadata["parameters"])
        for name in ("source", "edited", "regions"):
            assert np.array_equal(row[f"{name}.png"], getattr(pair, name))


def test_both_formats_are_the_same_task_with_the_same_columns(built, load):
    tar, parquet = built("shapes3d", storage="webdataset"), built("shapes3d", storage="parquet")
    assert tar.fingerprint == parquet.fingerprint
    assert load(tar.folder)["test"].features == load(parquet.folder)["test"].features
    assert compbench.verify(parquet.folder, workers=1).passed
    scores = [compbench.score(compbench.simple_baselines(each)[0]) for each in (tar, parquet)]
    assert scores[0] == scores[1]


def test_parquet_is_reproducible(built, source_inputs, tmp_path):
    again = build("shapes3d", tmp_path, source_inputs["shapes3d"], scenes=20, storage="parquet", workers=2)
    assert contents(again.folder) == contents(built("shapes3d", storage="parquet").folder)


def test_load_dataset_gives_the_new_data_after_regenerating(source_inputs, load, tmp_path):
    seen = []
    for out, seed in (("a", 0), ("a", 1), ("b", 2)):
        made = build("shapes3d", tmp_path / out, source_inputs["shapes3d"], scenes=3, seed=seed, overwrite=True)
        seen += load(made.folder, "wall-hue")["test"]["__key__"]
        assert seen[-9:] == made.answers.ids
    assert len(set(seen)) == 27


def test_a_moved_folder_loads_with_no_compbench(stored, tmp_path):
    moved = shutil.copytree(stored.folder, tmp_path / "my test data")
    script = (
        "import sys; sys.modules['compbench'] = None; import datasets; "
        "print(len(datasets.load_dataset(sys.argv[1], 'object-invert', cache_dir=sys.argv[2])['train']))"
    )
    printed = subprocess.run([sys.executable, "-c", script, moved, tmp_path / "cache"], capture_output=True, check=True)
    assert int(printed.stdout) == 12 * 8


@pytest.mark.parametrize("workers", [0, 2])
def test_our_loader_gives_each_pair_once_across_ranks_and_workers_in_mixed_batches(stored, workers):
    train = stored.fold("wall-hue").train
    ids = []
    for rank in range(3):
        for batch in torch.utils.data.DataLoader(train.shuffled(seed=5)[rank::3], batch_size=8, num_workers=workers):
            assert batch.source.shape[1:] == (64, 64, 3)
            assert len(set((3 * batch.support + batch.operation).tolist())) > 1
            ids += batch.id
    assert sorted(ids) == sorted(train.ids)
    assert len(ids) == 12 * 8
    assert all(len(set(train.cells[start : start + 8])) > 1 for start in range(0, len(train), 8))


def test_a_damaged_folder_is_not_read(dataset, tmp_path):
    copy = shutil.copytree(dataset.folder, tmp_path / "copy")
    next(copy.glob("train/*/*.tar")).write_bytes(b"cut")
    with pytest.raises(compbench.CompbenchError, match="not what the manifest records"):
        compbench.open_dataset(copy).fold("wall-hue")


def test_croissant_is_valid_and_its_records_load(stored):
    path = stored.folder / "croissant.json"
    fields = json.loads(path.read_text("utf-8"))
    rai = "dataLimitations dataBiases personalSensitiveInformation dataUseCases dataSocialImpact hasSyntheticData"
    assert all(fields[f"rai:{name}"] for name in rai.split())
    assert all(fields[f"prov:{name}"] for name in ("wasDerivedFrom", "wasGeneratedBy"))
    validate = [sys.executable, "-m", "mlcroissant.scripts.validate", "--jsonld", path]
    assert subprocess.run(validate, capture_output=True, check=False).returncode == 0
    records = mlcroissant.Dataset(path).records("test_labels")
    assert [record["test_labels/id"].decode() for record in records] == stored.answers.ids


def test_users_text_stays_text_in_the_card(tmp_path):
    hostile = "<script>alert(1)</script> [link](http://evil.example) ![](x) | `code`\n---\n# Heading {{ 7 * 7 }}"
    folder = inputs.write_coco(tmp_path / "in", 3)
    document = inputs.coco_document(3)
    document["licenses"][0] = {"id": 3, "name": hostile}
    inputs.write_json(folder / "annotations/instances_val2017.json", document)
    regions = '[source.regions]\nno = {categories = ["person"]}\nnull = {rest = "background"}'
    recipe = f'description = {json.dumps(hostile)}\nsupports = ["no", "null"]\noperations = ["hue", "blur"]\n'
    (tmp_path / "odd.toml").write_text(f'{recipe}[source]\nkind = "coco"\n{regions}')
    made = build(tmp_path / "odd.toml", tmp_path, folder, size=224)
    body = (made.folder / "README.md").read_text("utf-8").split("\n---\n", 1)[1]
    page = markdown_it.MarkdownIt().enable("table").render(body)
    assert page.count(markdown_it.common.utils.escapeHtml(" ".join(hostile.split()))) == 2
    loaded = datasets.load_dataset(str(made.folder), "no-hue", streaming=True)
    assert loaded["test"].features["support.cls"].names == ["no", "null"]
