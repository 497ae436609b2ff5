"""Zero-shot and few-shot answers, which are scored by name."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import compbench
from compbench.benchmark.scoring.estimates import mean_over_scenes
from compbench.benchmark.scoring.groups import scene_groups, scene_origin
from compbench.cli import app
from helpers import build, noisy, predicted, recipe_like

HOSTILE = "<img src=x onerror=alert(1)>"


def names_of(dataset, cells):
    return zip(*(dataset.grid.cells[cell].split("-") for cell in cells), strict=True)


def answered(dataset, predictor=lambda cells, *_: cells, method="method", kind="zero-shot", seeds=(0,), sample=None):
    """Return a submission of answers by name.

    `predictor` is as for `helpers.predicted`, and `sample` holds positions in the test split.
    """
    test = dataset.pairs("test")
    test = test if sample is None else test.select(np.array(sample))
    submission = compbench.Submission(dataset, method, kind=kind, sample=None if sample is None else test.ids)
    for fold, held_out_cells in submission.folds.items():
        for seed in seeds:
            cells = predictor(test.cells, held_out_cells, np.random.default_rng([seed, *method.encode()]))
            submission.add(None if kind == "zero-shot" else fold, test.ids, *names_of(dataset, cells), seed=seed)
    return submission


def table_of(dataset):
    supports, operations = names_of(dataset, dataset.test_labels.cells)
    return pandas.DataFrame({"id": dataset.test_ids, "support": supports, "operation": operations})


@pytest.fixture
def command(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--data", str(dataset.folder)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@pytest.mark.parametrize(
    "write",
    [
        lambda table: table.to_csv("a.txt", index=False),
        lambda table: table[::-1].rename(columns=str.upper).to_csv("a.txt", sep=";", encoding="utf-8-sig"),
        lambda table: table.to_json("a.txt", orient="records", lines=True),
        lambda table: table.to_json("a.txt", orient="records"),
        lambda table: Path("a.txt").write_text(",,,\n".join([table[:50].to_csv(), table[50:].to_csv(), ""])),
    ],
)
def test_a_table_is_scored_by_name_and_bad_answers_are_wrong(write, dataset, command):
    table = table_of(dataset)
    table["support"] = " " + table["support"].str.upper()
    table.loc[:8, "support"] = None
    table.loc[9:17, "operation"] = "I'm sorry, I can't\nhelp."
    table.loc[18:26, "operation"] = table.loc[18:26, "operation"].map({"hue": "invert"}).fillna("hue")
    write(table)
    result = json.loads(command("score", "a.txt", "--zero-shot", "--json"))
    metrics = [result[key] for key in ("accuracy", "support_accuracy", "operation_accuracy", "answered")]
    assert metrics == pytest.approx([108 / 135, 126 / 135, 117 / 135, 117 / 135])
    assert result["unknown_answers"] == {"i'm sorry, i can't help.": 9}
    assert result["intervals"]["accuracy"][0] < 0.8 < result["intervals"]["accuracy"][1]
    assert np.mean([cell["accuracy"] for cell in result["cells"].values()]) == pytest.approx(0.8)


@given(st.lists(st.none() | st.text() | st.floats() | st.integers(), min_size=135, max_size=135))
def test_no_answer_is_an_error_and_saving_changes_no_metric(dataset, tmp_path_factory, junk):
    table = table_of(dataset)
    submission = compbench.Submission(dataset, "junk", kind="zero-shot")
    submission.add(None, table["id"], junk, table["operation"])
    result = compbench.score(submission)
    assert result.operation_accuracy == 1
    assert result.accuracy == result.support_accuracy <= result.answered
    path = submission.save(tmp_path_factory.getbasetemp() / "junk.json")
    assert compbench.score(path, dataset.folder).intervals == result.intervals


def test_every_name_wrong_scores_0_by_name_and_is_pointed_out_when_remapped(dataset, command):
    def shifted(cells, *_):
        return (cells // 3 + 1) % 3 * 3 + (cells + 1) % 3

    assert compbench.score(answered(dataset, shifted)).accuracy == 0
    answered(dataset, shifted, kind="trained").save("shifted.json")
    answered(dataset, kind="trained").save("right.json")
    assert json.loads(command("score", "shifted.json", "--json"))["score"] == 1
    first, second = dataset.grid.supports[:2]
    assert f"{second!r} as {first!r}" in command("score", "shifted.json")
    assert "PERMUTED" not in command("score", "right.json")
    assert json.loads(command("score", "shifted.json", "--few-shot", "--json"))["score"] == 0


def test_few_shot_answers_have_a_held_out_and_a_seen_accuracy(dataset):
    def misses_one_operation_when_held_out(cells, held_out_cells, _):
        return cells + (np.isin(cells, held_out_cells) & (cells % 3 == 0))

    result = compbench.score(answered(dataset, misses_one_operation_when_held_out, kind="few-shot"))
    assert (result.held_out, result.seen, result.score) == pytest.approx((2 / 3, 1, 2 / 3))
    assert [cell["accuracy"] for cell in result.cells.values()] == [0, 1, 1] * 3
    assert result.complete
    assert repr(result).startswith("<Result of method on shapes3d, few-shot: score 0.667")


def test_intervals_resample_groups_of_scenes_and_not_pairs(dataset):
    wrong_scenes = dataset.test_labels.scenes < 4

    def predictor(cells, *_):
        return np.where(wrong_scenes, (cells + 4) % 9, cells)

    result = compbench.score(answered(dataset, predictor))
    groups = [f"{scene_origin(dataset)}/{group}" for group in scene_groups(dataset)]
    assert result.accuracy == pytest.approx(11 / 15)
    expected = mean_over_scenes(np.arange(15) >= 4, groups).interval
    assert result.intervals["accuracy"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kind", ["zero-shot", "few-shot", "trained"])
def test_the_binding_error_counts_the_distractors_operation(kind, with_options, dataset):
    binding = with_options("photograph-binding")
    test = binding.pairs("test")
    names = [test.metadata(position)["distractor"]["operation"] for position in range(len(test))]
    distractors = np.array([binding.grid.operations.index(name) for name in names])
    differs = np.flatnonzero(distractors != test.operations)
    cells = test.cells
    cells[differs[::4]] += (distractors - test.operations)[differs[::4]]
    result = compbench.score(answered(binding, lambda *_: cells, kind=kind))
    assert result.binding_error == pytest.approx(len(differs[::4]) / len(differs))
    assert "binding_error" in repr(result.metric_rows())
    assert compbench.score(answered(binding, kind=kind)).binding_error == 0
    assert compbench.score(answered(dataset, kind=kind)).binding_error is None


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda table: table, [], "no column is named held_out.*--zero-shot"),
        (lambda table: table[1:], ["--zero-shot"], "1 of 135 test ids are missing.*empty answers"),
        (lambda table: pandas.concat([table, table]), ["--zero-shot"], "is repeated, at line 2 and at line 137"),
        (lambda table: table.assign(held_out="floor-hue"), ["--zero-shot"], "have no folds.*few-shot"),
        (lambda table: table, ["--zero-shot", "--few-shot"], "not both"),
        (lambda table: table, ["--zero-shot", "--save", "a.csv", "--overwrite"], "would replace the predictions"),
    ],
)
def test_a_table_that_is_not_one_answer_for_each_pair_is_refused(spoil, options, message, dataset, command):
    spoil(table_of(dataset)).to_csv("a.csv", index=False)
    with pytest.raises(compbench.CompbenchError, match=message):
        command("score", "a.csv", *options)


def test_a_saved_submission_keeps_its_kind(dataset, command, tmp_path):
    table_of(dataset).to_csv("a.csv")
    command("score", "a.csv", "--zero-shot", "--save", "entries/a.json.gz")
    assert "shapes3d (" in (board := command("leaderboard", "entries"))
    assert "), zero-shot" in board
    with pytest.raises(compbench.CompbenchError, match="says that it is zero-shot"):
        command("score", "entries/a.json.gz", "--few-shot")
    with pytest.raises(compbench.CompbenchError, match="already exists"):
        command("score", "a.csv", "--zero-shot", "--save", "entries/a.json.gz")
    document = json.loads(answered(dataset, kind="few-shot").to_json())
    (tmp_path / "b.json").write_text(json.dumps(document | {"kind": "fewshots"}))
    with pytest.raises(compbench.CompbenchError, match="Did you mean 'few-shot'"):
        command("score", "b.json")
    trained = json.loads(predicted(dataset, noisy(1)).to_json())
    assert (trained["format"], "kind" in trained, document["format"]) == (1, False, 2)


def test_comparing_pairs_scenes_and_uses_what_both_have(dataset, command):
    good, poor = answered(dataset, noisy(0.9), "good"), answered(dataset, noisy(0.2), "poor")
    gap = compbench.compare(good, poor).overall["accuracy"]
    assert gap.is_clear
    assert gap.difference == pytest.approx(compbench.score(good).accuracy - compbench.score(poor).accuracy)
    assert compbench.compare(good, good).overall["accuracy"].interval == (0, 0)
    with_sample = compbench.compare(good, good.subset(good.ids[::3]))
    assert (with_sample.overall["accuracy"].difference, with_sample.missing_pairs) == (0, 90)
    answered(dataset, kind="few-shot").save("few.json")
    poor.save("poor.json")
    assert "accuracy on" in command("compare", "few.json", "poor.json")
    with pytest.raises(compbench.CompbenchError, match="cannot be compared"):
        compbench.compare(good, predicted(dataset, noisy(0.5)))


def test_each_kind_has_its_own_board_and_pages(dataset, browser, tmp_path):
    hostile = compbench.Submission(dataset, "hostile", kind="zero-shot")
    hostile.add(None, dataset.test_ids, [HOSTILE] * 135, ["hue"] * 135)
    entries = [
        predicted(dataset, noisy(0.5), "same"),
        answered(dataset, noisy(0.9), "same"),
        answered(dataset, noisy(0.7), "same", "few-shot", seeds=(0, 1)),
        answered(dataset, method="sample", sample=range(0, 135, 4)),
        answered(dataset, noisy(0.5), "sample", "few-shot", sample=range(20, 25)),
        hostile,
    ]
    ranking = compbench.rank(entries, suites=[compbench.Suite("mine", ("shapes3d",))])
    boards = {board.name: [entry.method for entry in board.ranked] for board in ranking.boards}
    assert boards == {"shapes3d": ["same"], "shapes3d, zero-shot": ["same", "hostile"], "shapes3d, few-shot": ["same"]}
    assert [suite.name for suite in ranking.suites] == ["mine", "mine, zero-shot", "mine, few-shot"]
    assert [entry.rank_range for entry in ranking.boards[1].ranked] == [(1, 1), (2, 2)]
    assert [entry.has_few_repeats for entry in ranking.boards[1].ranked] == [False, False]

    index = compbench.write_site(ranking, tmp_path / "site")
    rows = list(csv.DictReader((tmp_path / "site/leaderboard.csv").read_text().splitlines()))
    assert [(row["kind"], row["rank"], bool(row["accuracy"]), bool(row["injective"])) for row in rows[:4]] == [
        ("trained", "1", False, True),
        ("zero-shot", "1", True, False),
        ("zero-shot", "2", True, False),
        ("zero-shot", "", True, False),
    ]
    assert list(ranking.to_dataframe()) == list(rows[0])
    assert len(list(tmp_path.glob("site/entries/*"))) == len(entries)
    page = browser.new_page()
    page.goto(index.as_uri())
    page.locator(f"#board-{ranking.boards[1].anchor}").get_by_role("link", name="hostile").click()
    assert HOSTILE in page.inner_text("main")
    assert page.locator(".mistakes figure").count() == 8
    page.goto(compbench.write_report(entries[1], tmp_path / "report.html").as_uri())
    wrong = round(135 * (1 - ranking.boards[1].ranked[0].score))
    assert f"Wrong on {wrong} pairs" in page.inner_text("main")


def test_a_private_board_has_only_rounded_overall_metrics(source_inputs, tmp_path):
    private = build(
        recipe_like("shapes3d", tmp_path, "private_test = true"), tmp_path, source_inputs["shapes3d"], scenes=40
    )
    submission = compbench.Submission(private, "first", kind="zero-shot")
    cells = np.where(
        np.arange(len(private.test_ids)) == 0, private.test_labels.cells, (private.test_labels.cells + 4) % 9
    )
    submission.add(None, private.test_ids, *names_of(private, cells))
    (entry,) = compbench.rank(submission).boards[0].ranked
    assert entry.result.accuracy == round(1 / len(cells), 2) != 1 / len(cells)
    assert (entry.result.cells, entry.result.confusion, entry.mistakes) == ({}, {}, [])
    with pytest.raises(compbench.CompbenchError, match="sample of a private test"):
        compbench.rank(submission.subset(private.test_ids[:1]))
