"""Suites: reading them, expanding them into datasets, and scoring them."""

import numpy as np
import pandas as pd
import pytest

import compbench
from compbench.benchmark.datasets.suites import expand_suites
from helpers import cli, noisy, predicted


def test_suites_recipes_and_datasets_expand_in_order(tmp_path):
    (tmp_path / "recipes").mkdir()
    recipe = tmp_path / "recipes" / "Small.toml"
    recipe.write_text('name = "Tiny"\n' + compbench.recipe_text("mujoco"))
    (tmp_path / "Mine.toml").write_bytes(
        b'\xef\xbb\xbfDatasets = [" Coco", "recipes/Small.toml"]\r\nseeds = 2\r\nreadout = "MLP"'
    )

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
    assert (requests[3].suite.readout, requests[3].suite.seeds) == ("mlp", 2)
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


def test_a_suite_ranks_its_encoders_by_their_mean_score_apart_from_other_methods(built, dataset, tmp_path):
    datasets = {"mujoco": built("mujoco"), "shapes3d": dataset}
    methods = {
        "big + standard": (0.9, {"encoder": "big", "readout": "standard", "layer": 12}),
        "big layer 8 + standard": (0.95, {"encoder": "big", "readout": "standard", "layer": 8}),
        "big + other": (1, {"encoder": "big", "readout": "other"}),
        "noise + standard": (0.7, {"encoder": "noise", "readout": "standard", "control": True}),
        "small + standard": (0.5, {"encoder": "small", "readout": "standard"}),
    }
    for name, each in datasets.items():
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / name).symlink_to(each.folder)
        for method, (accuracy, about) in list(methods.items())[: 4 if name == "mujoco" else 5]:
            predicted(each, noisy(accuracy), method, about=about).save(tmp_path / f"in/{name}/{method}.json")
    (tmp_path / "two.toml").write_text('datasets = ["mujoco", "shapes3d"]')

    (suite,) = compbench.rank(tmp_path / "in", tmp_path / "data", suites=[tmp_path / "two.toml"]).suites
    assert [(entry.rank, entry.method) for entry in suite.encoders] == [(1, "big + standard")]
    assert [entry.method for entry in suite.controls] == ["noise + standard"]
    assert suite.missing == {"small + standard": ["mujoco"]}
    for entry in suite.ranked:
        scores = [compbench.score(tmp_path / f"in/{name}/{entry.method}.json", tmp_path / "data") for name in datasets]
        assert entry.score == pytest.approx((scores[0].score + scores[1].score) / 2)

    process = cli("leaderboard", "in", "--suite", "two.toml", cwd=tmp_path)
    assert process.stdout.startswith("two: encoders with the standard readout")
    exported = pd.read_csv(tmp_path / "site/leaderboard-suites.csv")
    assert exported.score.tolist() == pytest.approx([entry.score for entry in suite.ranked], abs=1e-6)


def test_a_suites_interval_pairs_shared_scenes_and_not_scenes_that_share_only_a_name(built):
    def margin_of_suite_and_of_one_dataset(*datasets):
        def half_wrong(dataset):
            right = dataset.test_labels.scenes % 2 == 0
            return predicted(
                dataset,
                lambda cells, held_out_cells, _: np.where(right | (cells != held_out_cells), cells, (cells + 1) % 9),
            )

        suite = compbench.Suite("both", tuple(each.name for each in datasets))
        (entry,) = compbench.rank(map(half_wrong, datasets), suites=[suite]).suites[0].ranked
        return entry.bootstrap.margin, entry.entries[0].bootstrap.margin

    suite, single = margin_of_suite_and_of_one_dataset(built("mujoco"), built("mujoco-random"))
    assert suite == pytest.approx(single)
    suite, single = margin_of_suite_and_of_one_dataset(built("mujoco", seed=1), built("mujoco-random"))
    assert suite == pytest.approx(single / np.sqrt(2), rel=0.1)


def test_a_suite_does_not_average_two_checkpoints_of_one_name(built, dataset):
    submissions = [
        predicted(each, noisy(1), about={"weights_sha256": each.name}) for each in (built("mujoco"), dataset)
    ]
    with pytest.raises(compbench.CompbenchError, match="different weights on mujoco, shapes3d"):
        compbench.rank(submissions, suites=[compbench.Suite("both", ("mujoco", "shapes3d"))])


def test_a_suite_on_two_dataset_seeds_has_a_board_for_each(built, tmp_path):
    about = {"encoder": "vit", "readout": "standard"}
    submissions = [predicted(built("mujoco", **seed), noisy(0.8), about=about) for seed in ({}, {"seed": 1})]
    ranking = compbench.rank(submissions, suites=[compbench.Suite("one", ("mujoco",))])
    assert [(suite.name, suite.ranked[0].score) for suite in ranking.suites] == [
        (f"one (seed {seed})", pytest.approx(compbench.score(submissions[seed]).score)) for seed in (0, 1)
    ]
    assert compbench.write_site(ranking, tmp_path).read_text("utf-8").count("vit scores highest") == 2
