"""Ranking, comparing and exporting submissions."""

import csv
import itertools
import json
import shutil
from collections import Counter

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


def test_ranks_come_from_the_predictions_and_have_ranges(folder, dataset, tmp_path):
    process = cli("leaderboard", folder, "--data", dataset.folder, cwd=tmp_path)
    (board,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["boards"]
    ranks = [(each["rank"], each["rank_best"], each["rank_worst"]) for each in board["ranked"]]
    assert ranks == [(1, 1, 1), (2, 2, 3), (3, 2, 3), (4, 4, 4)]
    assert [(each["method"], each["rank"]) for each in board["incomplete"]] == [("partial", None)]
    for each in board["ranked"]:
        assert each["score"] == compbench.score(folder / each["file"], dataset.folder).score
    assert process.stdout.index("strong") < process.stdout.index("weak") < process.stdout.index("incomplete")


def test_the_board_and_compare_agree_and_only_equal_scores_share_a_rank(dataset):
    submissions = [predicted(dataset, noisy(0.5 + n / 40), f"m{n}", seeds=range(1 + n % 3)) for n in range(4, 10)]
    submissions += [predicted(dataset, noisy(1), name, seeds=range(3)) for name in ("perfect", "perfect too")]
    ranked = {entry.method: entry for entry in compbench.rank(submissions).boards[0].ranked}
    assert [entry.rank for entry in ranked.values()] == [1, 1, 3, 4, 5, 6, 7, 8]
    higher, lower = Counter(), Counter()
    for first, second in itertools.combinations(submissions, 2):
        if (gap := compbench.compare(first, second).overall["score"]).is_clear:
            winner, loser = (first, second) if gap.difference > 0 else (second, first)
            higher[loser.method] += 1
            lower[winner.method] += 1
    assert 10 < higher.total() < 27
    assert {name: entry.rank_range for name, entry in ranked.items()} == {
        name: (1 + higher[name], 8 - lower[name]) for name in ranked
    }
    # The perfect entries' three seeds are identical fits.
    assert {name for name, entry in ranked.items() if not entry.has_few_repeats} == {"m5", "m8"}


def test_each_fingerprint_has_its_board_and_there_is_no_overall_score(folder, dataset, built):
    other = built("shapes3d", scenes=50, seed=1)
    ranking = compbench.rank([folder, predicted(other, noisy(0.9), "strong")], dataset.folder)
    sizes = {board.dataset.fingerprint: len(board.ranked) for board in ranking.boards}
    assert sizes == {dataset.fingerprint: 4, other.fingerprint: 1}
    assert {board.name for board in ranking.boards} == {f"shapes3d ({fingerprint[:12]})" for fingerprint in sizes}
    assert ranking.suites == []


def test_a_symlinked_folder_is_read_once_and_a_broken_link_is_named(folder, dataset, tmp_path):
    predicted(dataset, noisy(0.5), "linked").save(tmp_path / "elsewhere/linked.json")
    (folder / "team").symlink_to(tmp_path / "elsewhere")
    (folder / "more/loop").symlink_to(folder)
    (board,) = compbench.rank(folder, dataset.folder).boards
    assert [entry.file for entry in board.ranked].count("team/linked.json") == 1
    assert len(board.ranked) == 5
    (folder / "gone").symlink_to(tmp_path / "nowhere")
    with pytest.raises(compbench.CompbenchError, match="gone: No such file"):
        compbench.rank(folder, dataset.folder)


def test_the_tidy_table_has_encoder_readout_layer_and_seeds(dataset, tmp_path):
    abouts = {
        "org/vit layer 3 + linear": {"encoder": "org/vit", "readout": "linear", "layer": 3, "parameters": 5_000_000},
        "org/vit layer 9 + linear": {"encoder": "org/vit layer 9", "readout": "linear"},  # As 0.2.0 wrote it.
        "$odd$ <b>": {"encoder": ["x"], "layer": True, "control": True},
    }
    ranking = compbench.rank(
        predicted(dataset, noisy(0.9 - number / 5), method, range(3 - number), about=about)
        for number, (method, about) in enumerate(abouts.items())
    )
    frame = ranking.to_dataframe()
    assert frame[["encoder", "readout", "layer", "seeds", "control"]].to_csv(index=False).split() == [
        "encoder,readout,layer,seeds,control",
        "org/vit,linear,3,3,False",
        "org/vit,linear,9,2,False",
        ",,,1,True",
    ]
    exported = pd.read_csv(
        compbench.write_site(ranking, tmp_path).with_name("leaderboard.csv"), dtype=dict(frame.dtypes)
    )
    pd.testing.assert_frame_equal(exported.drop(columns="file"), frame.drop(columns="file"), atol=1e-6)

    (line,) = ranking.plot_layers().axes[0].lines
    assert line.get_xydata().tolist() == [[3, frame.score[0]], [9, frame.score[1]]]
    assert ranking.plot_layers()._repr_png_().startswith(b"\x89PNG")
    for shown in (ranking, ranking.boards[0].ranked[2].result):
        assert f"{frame.score[2]:.3f}" in repr(shown)
        assert f"{frame.score[2]:.3f}" in shown._repr_html_()
        assert "$odd$ &lt;b&gt;" in shown._repr_html_()


def test_the_summary_shows_incomplete_entries_and_marks_few_repeats(folder, dataset):
    header, *rows = compbench.rank(folder, dataset.folder).summary().splitlines()
    assert header.split() == ["Method", "shapes3d", "Seeds"]
    assert rows[4].split() == ["partial", "1.000", "±", "0.369*", "1†"]
    with pytest.raises(compbench.CompbenchError, match="several layers"):
        compbench.rank(folder, dataset.folder).plot_layers()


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
    latex = latex.replace(r"\allowbreak{}", "")
    assert r"\textbackslash{}input\{{}secret\}{} 5\%{} \&{} \${}\_{}\#{}\textasciicircum{}\textasciitilde{}" in latex
    assert rf" & {score:.3f} $\pm$" in latex


def test_compare_finds_the_one_cell_that_differs(dataset, tmp_path):
    def fails_on_wall_invert(cells, held_out_cells, _):
        return cells - ((cells == 4) & (4 in held_out_cells))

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


def test_compare_refuses_scenes_that_share_only_their_names(built):
    first, second = (predicted(built("mujoco", **options), noisy(0.7)) for options in ({}, {"seed": 1}))
    assert first.dataset.test_labels.scene_names == second.dataset.test_labels.scene_names
    with pytest.raises(compbench.CompbenchError, match=r"different test scenes.*seed 0.*seed 1"):
        compbench.compare(first, second, across_datasets=True)


def test_confusion_lines_slots_up_with_values_whatever_their_names(dataset):
    result = compbench.score(
        predicted(
            dataset, lambda cells, held_out_cells, _: 8 - (cells - ((cells == held_out_cells) & (cells % 3 == 1)))
        )
    )
    assert result.confusion["support"].held_out == [[45, 0, 0, 0], [0, 45, 0, 0], [0, 0, 45, 0]]
    assert result.confusion["operation"].held_out == [[45, 0, 0, 0], [45, 0, 0, 0], [0, 0, 45, 0]]
    assert result.confusion["operation"].seen == [[360, 0, 0, 0], [0, 360, 0, 0], [0, 0, 360, 0]]
