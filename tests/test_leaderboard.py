import csv
import json
import shutil

import markdown_it
import pandas as pd
import pytest

import compbench
from helpers import cli, error_of, noisy, predicted


@pytest.fixture
def folder(dataset, tmp_path):
    """Four complete entries, of which two are equals, and one that is incomplete but perfect."""
    for method, accuracy in {"weak": 0.3, "twin-a": 0.65, "twin-b": 0.65, "strong": 0.97}.items():
        predicted(dataset, noisy(accuracy), method, about={"score": 1.0}).save(tmp_path / f"entries/{method}.json.gz")
    predicted(dataset, noisy(1), "partial", folds=["wall-hue"]).save(tmp_path / "entries/more/partial.json")
    (tmp_path / "entries/README.md").write_text("Notes")
    return tmp_path / "entries"


def test_ranks_come_from_the_predictions_and_show_ties(folder, dataset, tmp_path):
    process = cli("leaderboard", folder, "--data", dataset.folder, cwd=tmp_path)
    (board,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["boards"]
    assert {each["method"]: each["rank"] for each in board["ranked"]} == {
        "strong": 1,
        "twin-a": 2,
        "twin-b": 2,
        "weak": 4,
    }
    assert [(each["method"], each["rank"]) for each in board["incomplete"]] == [("partial", None)]
    for each in board["ranked"]:
        assert each["score"] == compbench.score(folder / each["file"], dataset.folder).score
    assert process.stdout.index("strong") < process.stdout.index("weak") < process.stdout.index("incomplete")


def test_each_fingerprint_has_its_board_and_overall_needs_them_all(folder, dataset, built, tmp_path):
    other = built("shapes3d", scenes=50, seed=1)
    for name, each in {"a": dataset, "b": other}.items():
        shutil.copytree(each.folder, tmp_path / "data" / name)
    for method, accuracy in {"weak": 0.3, "strong": 0.9, "newcomer": 1}.items():
        predicted(other, noisy(accuracy), method).save(folder / f"other/{method}.json")
    predicted(other, noisy(1), "twin-a", folds=["wall-hue"]).save(folder / "other/twin-a.json")
    ranking = compbench.rank(folder, tmp_path / "data")
    sizes = {board.dataset.fingerprint: len(board.ranked) for board in ranking.boards}
    assert sizes == {dataset.fingerprint: 4, other.fingerprint: 3}
    assert [(each.rank, each.method) for each in ranking.overall] == [(1, "strong"), (2, "weak")]
    assert ranking.overall[0].score == pytest.approx(
        sum(entry.result.score for entry in ranking.overall[0].entries) / 2
    )
    assert 'id="overall"' in compbench.write_site(ranking, tmp_path / "site").read_text("utf-8")


@pytest.mark.parametrize("extra", [0, 8])
def test_every_invalid_file_is_named_and_fails_the_build(extra, folder, dataset, tmp_path):
    for number in range(extra):  # Enough to be scored by workers.
        predicted(dataset, noisy(0.5), f"m{number}").save(folder / f"m{number}.json")
    (folder / "cut.json").write_text('{"format": 1, "fits": [')
    (folder / "sheet.xlsx").write_bytes(b"PK\x03\x04\xff")
    message = error_of(cli("leaderboard", folder, "--data", dataset.folder, cwd=tmp_path))
    assert "cut.json: it is not valid JSON" in message
    assert "sheet.xlsx" in message
    assert not (tmp_path / "site").exists()


def test_a_submission_named_like_a_manifest_hides_nothing(folder, dataset):
    predicted(dataset, noisy(0.5), "odd").save(folder / "more/manifest.json")
    (board,) = compbench.rank(folder, dataset.folder).boards
    assert (len(board.ranked), len(board.incomplete)) == (5, 1)


def test_two_files_for_one_method_are_refused(folder, dataset):
    shutil.copy(folder / "weak.json.gz", folder / "again.json.gz")
    with pytest.raises(compbench.CompbenchError, match=r"again\.json\.gz and weak\.json\.gz are both"):
        compbench.rank(folder, dataset.folder)


def test_the_site_and_the_data_may_lie_in_the_folder_and_withdrawn_entries_go(folder, dataset):
    shutil.copytree(dataset.folder, folder / "data/shapes3d")
    for expected in (5, 4):
        compbench.write_site(compbench.rank(folder, folder / "data"), folder / "site")
        assert len(list(folder.glob("site/entries/*"))) == expected
        (folder / "weak.json.gz").unlink(missing_ok=True)


def test_exports_agree_and_keep_a_submitters_text_as_text(dataset, tmp_path):
    name = r"=SUM(1) | <b>x</b> [a](http://evil.example) \input{secret} 5% & $_#^~"
    predicted(dataset, noisy(0.8), name, about={"supervision": "Flat_Labels"}).save(tmp_path / "in/@one.json")
    ranking = compbench.rank(tmp_path / "in", dataset.folder)
    compbench.write_site(ranking, tmp_path)
    score = ranking.boards[0].ranked[0].result.score
    (row,) = csv.DictReader((tmp_path / "leaderboard.csv").read_text("utf-8").splitlines())
    assert (row["method"], row["file"], row["supervision"]) == (f"'{name}", "'@one.json", "flat labels")
    assert pd.read_csv(tmp_path / "leaderboard.csv").score[0] == pytest.approx(score, abs=1e-6)
    page = markdown_it.MarkdownIt().enable("table").render((tmp_path / "leaderboard.md").read_text("utf-8"))
    assert f"<td>{markdown_it.common.utils.escapeHtml(name)}</td>" in page
    assert f"{score:.3f} ±" in page
    latex = (tmp_path / "leaderboard.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{{}secret\}{} 5\%{} \&{} \${}\_{}\#{}\textasciicircum{}\textasciitilde{}" in latex
    assert rf"flat labels & {score:.3f} $\pm$" in latex


def test_compare_finds_the_one_cell_that_differs(dataset, tmp_path):
    def fails_on_wall_invert(cells, held_out, _):
        return cells - ((cells == 4) & (4 in held_out))

    first = predicted(dataset, noisy(1), "first").save(tmp_path / "a.json")
    second = predicted(dataset, fails_on_wall_invert, "second").save(tmp_path / "b.json")
    comparison = json.loads(cli("compare", first, second, "--data", dataset.folder, "--json").stdout)
    assert comparison["overall"]["score"]["interval"] == pytest.approx([1 / 9, 1 / 9])
    gaps = {cell: metrics["injective"]["difference"] for cell, metrics in comparison["cells"].items()}
    assert gaps == dict.fromkeys(dataset.grid.cells, 0) | {"wall-invert": 1}
    starred = [
        line.split()[0]
        for line in cli("compare", first, second, "--data", dataset.folder).stdout.splitlines()
        if line.endswith("*")
    ]
    assert starred == ["score", "injective", "many_to_one", "wall-invert"]


def test_compare_uses_only_shared_folds_and_one_dataset(dataset, built):
    whole, part = predicted(dataset, noisy(0.7)), predicted(dataset, noisy(0.7), folds=["wall-hue"])
    comparison = compbench.compare(whole, part)
    assert (len(comparison.missing_folds), comparison.overall["score"].interval) == (8, (0, 0))
    with pytest.raises(compbench.CompbenchError, match="different datasets"):
        compbench.compare(whole, predicted(built("shapes3d"), noisy(1)))


def test_confusion_lines_slots_up_with_values_whatever_their_names(dataset):
    result = compbench.score(
        predicted(dataset, lambda cells, held_out, _: 8 - (cells - ((cells == held_out) & (cells % 3 == 1))))
    )
    assert result.confusion["support"].held_out == [[45, 0, 0, 0], [0, 45, 0, 0], [0, 0, 45, 0]]
    assert result.confusion["operation"].held_out == [[45, 0, 0, 0], [45, 0, 0, 0], [0, 0, 45, 0]]
    assert result.confusion["operation"].seen == [[360, 0, 0, 0], [0, 360, 0, 0], [0, 0, 360, 0]]
