"""Opening datasets with `load_dataset`, with Croissant, and with compbench's own loader."""

import base64
import json
import re
import shutil
import subprocess
import sys

import datasets
import markdown_it
import mlcroissant
import numpy as np
import options
import PIL.Image
import pytest
import torch.utils.data

import compbench
import inputs
from helpers import ROOT, build, code_blocks, contents, run_example


@pytest.fixture(scope="module", params=["webdataset", "parquet"])
def stored(built, request):
    return built("shapes3d", storage=request.param)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("huggingface"))
    return lambda folder, *config, **more: datasets.load_dataset(str(folder), *config, cache_dir=cache, **more)


@pytest.mark.parametrize("streaming", [False, True])
def test_every_fold_loads_without_its_cell(stored, load, streaming):
    for fold in stored.folds:
        loaded = load(stored.folder, fold.held_out, streaming=streaming)
        for split in ("train", "validation", "test"):
            rows = list(loaded[split].select_columns(["__key__", "json"]))
            assert sorted(row["__key__"] for row in rows) == sorted(getattr(fold, split).ids)
            cells = {"{support}-{operation}".format(**json.loads(row["json"])) for row in rows}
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
        metadata, expected = json.loads(row["json"]), pairs.metadata(position)
        assert metadata["scene"] == expected["scene"]
        assert metadata["parameters"] == pytest.approx(expected["parameters"])
        for name in ("source", "edited", "regions"):
            assert np.array_equal(row[f"{name}.png"], getattr(pair, name))


def batches_of(split):
    return list(torch.utils.data.DataLoader(split.with_format("torch"), batch_size=32))


@pytest.mark.parametrize("recipe", compbench.built_in_recipes())
def test_every_recipe_gives_torch_batches(recipe, built, load):
    made = built(recipe, size=96)
    batches = batches_of(load(made.folder, split="test", streaming=True))
    assert [key for batch in batches for key in batch["__key__"]] == made.test_ids
    assert batches[0]["edited.png"].shape == (32, 3, 96, 96)


@pytest.mark.parametrize("storage", ["webdataset", "parquet"])
def test_every_member_and_a_private_test_give_torch_batches(storage, photographs, load, tmp_path):
    recipe = options.write_recipe("photograph-binding", tmp_path, "private_test = true\nviewpoint_shift = true")
    made = build(recipe, tmp_path, photographs, scenes=20, storage=storage)
    for streaming in (False, True):
        loaded = load(made.folder, streaming=streaming)
        train, (test,) = batches_of(loaded["train"])[0], batches_of(loaded["test"])
        for name in ("regions.png", "edited_regions.png", "distractor.png"):
            assert train[name].any()
            assert not test[name].any()
        assert {*test["support.cls"].tolist(), *test["operation.cls"].tolist()} == {-1}
        assert all("distractor" in json.loads(text) for text in train["json"])
        assert all(json.loads(text).keys() == {"license", "license_name", "url"} for text in test["json"])
    assert compbench.verify(made.folder, workers=1).passed


@pytest.mark.parametrize("storage", ["webdataset", "parquet"])
def test_an_earlier_dataset_gives_batches_without_its_json(storage, load):
    (batch,) = batches_of(load(ROOT / "tests/format1" / storage, split="test").remove_columns("json"))
    assert len(batch["support.cls"]) == 8


def test_a_parquet_shard_has_its_features_without_the_card(built, load):
    shard = next(built("shapes3d", storage="parquet").folder.glob("test/*.parquet"))
    alone = load("parquet", data_files=str(shard))["train"]
    assert alone.features["operation.cls"].names == ["hue", "invert", "pattern"]
    assert alone[0]["edited.png"].size == (64, 64)


PRINT_CELLS = """
import sys


def print(*values):
    if len(values) == 3:
        sys.stdout.write(f"{(3 * values[1] + values[2]).tolist()}\\n")

"""


def printed_cells(example, dataset, tmp_path):
    """Run an example of the docs as a script, and give the cells of each batch that it prints."""
    (tmp_path / "train.py").write_text(PRINT_CELLS + example.replace("data/mujoco", dataset.folder.as_posix()))
    return [json.loads(line) for line in run_example(tmp_path, sys.executable, "train.py").splitlines()]


@pytest.mark.parametrize("number", range(4))
def test_the_examples_give_each_pair_once_in_mixed_batches(number, dataset, tmp_path):
    """There are more workers than shards."""
    example = code_blocks("docs/how-to/loading.md", "python")[number].replace("num_workers=2", "num_workers=9")
    batches = printed_cells(example, dataset, tmp_path)
    assert sorted(cell for batch in batches for cell in batch) == sorted(dataset.fold("object-invert").train.cells)
    assert all(len(set(batch)) >= 6 for batch in batches if len(batch) >= 16)


def test_the_example_gives_each_rank_as_many_batches(dataset, tmp_path):
    example = code_blocks("docs/how-to/loading.md", "python")[-1].replace("32", "17").replace("workers=2", "workers=0")
    assert len(dataset.fold("object-invert").train) % (7 * 17) == 2  # Slices would give two ranks one batch more.
    ranks = (example.replace("0, 0, 1", f"0, {rank}, 7") for rank in range(7))
    assert {len(printed_cells(each, dataset, tmp_path)) for each in ranks} == {3}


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
        assert seen[-9:] == made.test_labels.ids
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


def test_pairs_show_their_images_labels_and_credits_in_a_notebook(with_options):
    pairs = with_options("photograph-binding").pairs("test")
    page = pairs._repr_html_()
    assert f"{len(pairs)} pairs of 24 scenes; the first 6 are shown" in page
    assert f"{pairs.ids[5]}: {pairs.grid.cells[pairs.cells[5]]}<br>also " in page
    assert pairs.credit(5) in page
    source, edited, _ = map(base64.b64decode, re.findall('base64,([^"]*)', pairs[0]._repr_html_()))
    assert [source, edited] == pairs.read_bytes(0, "source.png", "edited.png")
    assert "0 pairs of 0 scenes" in pairs[:0]._repr_html_()
    assert torch.utils.data.default_collate([pairs[0], pairs[1]])._repr_html_() is None


def test_the_preview_and_the_card_credit_the_photographs_shown(built):
    made = built("coco", scenes=24)
    train = made.pairs("train")
    card = markdown_it.MarkdownIt().render((made.folder / "README.md").read_text("utf-8"))
    credited = {scene for position, scene in enumerate(train.scenes) if f"<li>{train.credit(position)}</li>" in card}
    assert credited == {0, 1, 2}
    sheet = np.asarray(PIL.Image.open(made.folder / "preview.png").convert("L"))
    assert sheet[-20:].min() < 100 < 200 < sheet[-20:].mean()  # A line of text lies below the last row.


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
    assert [record["test_labels/id"].decode() for record in records] == stored.test_labels.ids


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
    assert page.count(markdown_it.common.utils.escapeHtml(" ".join(hostile.split()))) == 3
    loaded = datasets.load_dataset(str(made.folder), "no-hue", streaming=True)
    assert loaded["test"].features["support.cls"].names == ["no", "null"]
