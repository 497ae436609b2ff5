"""The docs' examples, run as they are written."""

import json
import re
import shutil
import sys
import tomllib

import pytest

import compbench
import inputs
from helpers import ROOT, code_blocks, run_example, sample

MY_MODEL = """
def train(pairs):
    assert len({(pair.support, pair.operation) for pair in pairs}) == 15
    return lambda source, edited: (int((source != edited)[0].any()), "any")
"""


def without_numbers(text):
    return " ".join(re.sub(r"\b[0-9a-f]{12}\b|-?\d+", "0", text).split())


def test_scoring_a_first_encoder_prints_what_the_page_shows(built, tmp_path):
    """With a tiny dataset, the `pixels` encoder and one seed, only the numbers differ."""

    def blocks(language):
        text = "".join(code_blocks("docs/getting-started/first-encoder.md", language))
        return re.sub("facebook.dinov2-small", "pixels", text)

    shutil.copytree(built("furniture-lite", scenes=8, size=64).folder, tmp_path / "data/furniture-lite")
    output = run_example(tmp_path, "sh", "-ec", blocks("sh").replace(" core-lite ", " core-lite --seeds 1 "))
    for line in blocks("text").splitlines():
        assert without_numbers(line.removesuffix("…")) in without_numbers(output)
    assert "A - B" in output
    assert (tmp_path / "report.html").exists()


def test_the_tutorial_on_your_own_encoder(tmp_path):
    generate, score, compare = code_blocks("docs/how-to/own-encoder.md", "sh")
    encoder, readout = code_blocks("docs/how-to/own-encoder.md", "python")
    (tmp_path / "mine.py").write_text(encoder)
    run_example(tmp_path, "sh", "-ec", generate + score)
    assert float(run_example(tmp_path, sys.executable, "-c", readout)) > 0.4
    assert "mine:encode + so-opf" in run_example(tmp_path, "sh", "-ec", compare)
    (board,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["boards"]
    assert [entry["seen"] > 0.4 for entry in board["ranked"]] == [True, True]


def test_the_tutorial_on_your_own_model(tmp_path):
    (tmp_path / "ant.toml").write_text(*code_blocks("docs/how-to/own-model.md", "toml"))
    assert "data/ant: 40 scenes, 360 pairs" in run_example(
        tmp_path, "sh", "-ec", "".join(code_blocks("docs/how-to/own-model.md", "sh"))
    )
    factored, *_ = compbench.simple_baselines(compbench.open_dataset(tmp_path / "data/ant"))
    assert compbench.score(factored).injective > 0.33


@pytest.mark.parametrize("real", [False, True])
def test_the_tutorial_on_your_own_photographs(real, tmp_path):
    if real:
        shutil.copytree(sample("exports/roboflow"), tmp_path / "facades")
    else:
        inputs.write_facades(tmp_path / "facades/test")
    (tmp_path / "facades.toml").write_text(*code_blocks("docs/how-to/own-photographs.md", "toml"))
    assert "data/facades: 5 scenes" in run_example(
        tmp_path, "sh", "-ec", *code_blocks("docs/how-to/own-photographs.md", "sh")
    )
    for name in ("README.md", "croissant.json"):
        assert not re.search(
            "Flickr|cocodataset|COCO Consortium", (tmp_path / "data/facades" / name).read_text("utf-8")
        )


def test_starting_from_a_printed_recipe(tmp_path):
    assert "data/my: 20 scenes" in run_example(tmp_path, "sh", "-ec", *code_blocks("docs/how-to/recipes.md", "sh"))


@pytest.mark.parametrize("page", ["README.md", "docs/reference/submissions.md"])
def test_the_example_of_a_submission(page, built, tmp_path):
    shutil.copytree(built("furniture", size=96).folder, tmp_path / "data/furniture")
    (tmp_path / "my_model.py").write_text(MY_MODEL)
    run_example(tmp_path, sys.executable, "-c", *code_blocks(page, "python"))
    assert "16 folds" in run_example(tmp_path, "compbench", "score", "preds.json")


@pytest.mark.parametrize(("page", "cells"), [("docs/how-to/recipes.md", 8), ("docs/reference/coco.md", 9)])
def test_the_example_recipes(page, cells, source_inputs, tmp_path):
    (tmp_path / "example.toml").write_text(code_blocks(page, "toml")[0])
    recipe = compbench.load_recipe(tmp_path / "example.toml", scenes=3)
    made = compbench.generate(recipe, tmp_path, input=source_inputs[recipe.source["kind"]], workers=1)
    assert len(made.pairs("test")) == cells


def test_the_api_reference_lists_every_public_name_once():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    listed = re.findall(r"^- `compbench\.(\w+)`$", page, re.MULTILINE)
    assert sorted(listed) == sorted(name for name in dir(compbench) if not name.startswith("_"))


def test_the_installation_page_lists_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    page = (ROOT / "docs/getting-started/installation.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([\w-]+)` \|", page, re.MULTILINE)) == set(extras)


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_links_from_the_top_level_pages_lead_somewhere(page):
    """Links from the pages in docs/ are checked when the site is built."""
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
