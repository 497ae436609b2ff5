"""Suites: reading them, and expanding them into datasets."""

import pytest

import compbench
from compbench.benchmark.suites import expand_suites


def test_suites_recipes_and_datasets_expand_in_order(tmp_path):
    (tmp_path / "recipes").mkdir()
    recipe = tmp_path / "recipes" / "Small.toml"
    recipe.write_text('name = "Tiny"\n' + compbench.recipe_text("mujoco"))
    (tmp_path / "Mine.toml").write_bytes(b'\xef\xbb\xbfDatasets = [" Coco", "recipes/Small.toml"]\r\nseeds = 2\r\n')

    requests = expand_suites(["paper", tmp_path / "Mine.toml", "data/other", recipe, "PAPER"])

    assert [(each.dataset, each.recipe, each.suite and each.suite.name) for each in requests] == [
        ("mujoco", "mujoco", "paper"),
        ("shapes3d", "shapes3d", "paper"),
        ("coco", "coco", "paper"),
        ("coco", "coco", "mine"),
        ("tiny", str(recipe), "mine"),
        ("data/other", "data/other", None),
        ("tiny", str(recipe), None),
    ]
    assert (requests[3].suite.readout, requests[3].suite.seeds) == ("standard", 2)
    assert compbench.load_recipe(recipe).name == "tiny"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets = [", "not valid TOML"),
        ("datasets = []", "length >= 1"),
        ('datasets = "coco"', "Expected `array`"),
        ('datasets = ["coco"]\nseed = 1', "unknown field `seed`"),
        ('datasets = ["coco"]\nseeds = 0', "seeds"),
        ('datasets = ["coco"]\nDatasets = ["mujoco"]', "given twice"),
        ('datasets = ["coco", "COCO"]', "listed twice"),
        ('datasets = ["core"]', "cannot be nested"),
        ('datasets = ["mine.toml"]', "cannot be nested"),
        ('datasets = ["absent.toml"]', "absent.toml: No such file"),
        ('datasets = ["../coco"]', "neither a dataset name nor a recipe file"),
        ('datasets = ["coco"]\nname = "core"', "built-in suite"),
        ("datasets = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_suite_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(compbench.CompbenchError, match=f"mine.toml: .*{message}"):
        compbench.load_suite(tmp_path / "mine.toml")
