"""What pages and exports may show, and which files they may replace."""

import json
import re
import shutil
from unittest import mock

import msgspec
import numpy as np
import pytest

import compbench
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.labels import GROUPS_FILE
from compbench.benchmark.scoring.groups import scene_groups
from compbench.leaderboard.exports.formats import to_text
from compbench.utils.files import checksum
from helpers import cli, contents, error_of, noisy, predicted


@pytest.fixture(scope="module")
def private(source_inputs, tmp_path_factory):
    recipe = compbench.load_recipe("shapes3d", scenes=60, size=64, private_test=True)
    with mock.patch("secrets.randbits", return_value=2**63 + 7):
        return compbench.generate(recipe, tmp_path_factory.mktemp("host"), input=source_inputs["shapes3d"], workers=1)


def with_labels(dataset, accuracy, method="m"):
    """Predict from the answer key, as a private test's own labels are hidden."""
    about = {"encoder": method, "readout": "standard", "parameters": 10**6}
    return predicted(dataset, lambda _, *rest: noisy(accuracy)(dataset.test_labels.cells, *rest), method, about=about)


def test_a_private_board_publishes_only_rounded_overall_figures(private, tmp_path):
    submissions = [with_labels(private, accuracy, f"m{number}") for number, accuracy in enumerate([0.9, 0.7, 0.6])]
    ranking = compbench.rank(submissions, suites=[compbench.Suite("hidden", ("shapes3d",))])
    compbench.write_site(ranking, tmp_path)
    published = [to_text(ranking), ranking.summary(), ranking._repr_html_(), ranking.to_dataframe().to_csv()]
    for path in tmp_path.rglob("*.*"):
        # What is left out is the same whatever the labels: the style, the script, and the paper's number.
        published.append(re.sub(r"(?s)<(style|script)>.*?</\1>|2608\.06174", "", path.read_text("utf-8")))
    for text in published:
        assert re.findall(r"\d\.\d\d\d*[1-9]", text) == []
        assert not any(pair_id in text for pair_id in private.test_ids)
    assert not any(re.search("<img|<table", page.read_text("utf-8")) for page in tmp_path.glob("entries/*"))
    first = json.loads((tmp_path / "leaderboard.json").read_text())["boards"][0]["ranked"][0]
    assert (first["cells"], first["when_held_out"], first["confusion"]) == ({}, {}, {})
    assert first["score"] == round(compbench.score(submissions[0]).score, 2) != compbench.score(submissions[0]).score


def test_a_resample_with_no_held_out_pair_does_not_score_0(private):
    """Each cell has about two pairs here, so about one resample in seven lacks a fold's."""
    result = compbench.score(with_labels(private, 1))
    assert result.score == 1
    assert result.intervals["injective"][0] == pytest.approx(0.025 ** (1 / result.test_groups))


def test_groups_are_found_in_datasets_and_keys_that_did_not_record_them(built, private, tmp_path):
    dataset = built("shapes3d", scenes=None)
    test = dataset.pairs("test")
    expected = {each["scene"]: each["group"] for each in map(test.metadata, np.flatnonzero(test.cells == 0))}
    expected = [expected[scene] for scene in dataset.test_labels.scene_names]
    assert len(set(expected)) < len(expected)
    files = {name: sha256 for name, sha256 in dataset.manifest.files.items() if name != GROUPS_FILE}
    old = msgspec.structs.replace(dataset.manifest, files=files)
    labels_only = shutil.copytree(dataset.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.tar"))
    for each in (dataset, Dataset(dataset.folder, old), Dataset(labels_only, old)):
        assert scene_groups(each) == expected
    assert compbench.score(predicted(dataset, noisy(0.8))).test_groups == len(set(expected))

    damaged = shutil.copytree(dataset.folder, tmp_path / "damaged")
    for shard in damaged.glob("test/*"):
        shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(compbench.CompbenchError, match="compbench verify"):
        scene_groups(Dataset(damaged, old))

    (key := tmp_path / "key.json").write_bytes(
        msgspec.json.encode(msgspec.structs.replace(private.answer_key(), groups={}))
    )
    old = Dataset(private.folder, msgspec.structs.replace(private.manifest, answer_key_sha256=checksum(key)), key)
    assert scene_groups(old) == scene_groups(private)


def test_every_photograph_on_a_page_has_its_credit_and_restricted_ones_are_not_published(built, tmp_path):
    submission = predicted(built("coco"), noisy(0.5))
    compbench.write_site(compbench.rank(submission), tmp_path)
    compbench.write_report(submission, tmp_path / "report.html")
    for page in tmp_path.rglob("*.html"):
        text = page.read_text("utf-8")
        assert text.count("<img") == 2 * len(re.findall(r'class="credit">Edited from [^<]*http', text)) > 0
    compbench.write_site(compbench.rank(predicted(built("coco", licenses="all"), noisy(0.5))), tmp_path / "all")
    assert not any("<img" in page.read_text("utf-8") for page in tmp_path.glob("all/**/*.html"))


@pytest.fixture(scope="module")
def ranking(dataset):
    return compbench.rank(predicted(dataset, noisy(0.8)))


@pytest.mark.parametrize("pattern", ["index.html", "leaderboard.md", "leaderboard.csv", "entries/*"])
def test_a_site_replaces_only_its_own_unedited_files(pattern, ranking, dataset, tmp_path):
    compbench.write_site(compbench.rank(predicted(dataset, noisy(0.5), "withdrawn")), tmp_path)
    (path,) = tmp_path.glob(pattern)
    original = path.read_bytes()
    path.write_bytes(b"Mine\n" + original)
    before = contents(tmp_path)
    with pytest.raises(compbench.CompbenchError, match=f"{path.name} already exists.*--overwrite"):
        compbench.write_site(ranking, tmp_path)
    assert contents(tmp_path) == before
    path.write_bytes(original.replace(b"\n", b"\r\n"))
    compbench.write_site(ranking, tmp_path)
    assert not any(b"withdrawn" in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_commands_refuse_a_users_files_before_any_work(dataset, tmp_path):
    path = predicted(dataset, noisy(0.8)).save(tmp_path / "in/p.json")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.html").write_text("Mine")
    before, data = contents(tmp_path), ("--data", dataset.folder)
    assert "replace the predictions" in error_of(cli("score", path, *data, "--report", path, "--overwrite"))
    assert "--overwrite" in error_of(cli("score", "absent.json", "--report", "docs/index.html", cwd=tmp_path))
    assert "--overwrite" in error_of(cli("leaderboard", "absent", "--out", "docs", cwd=tmp_path))
    assert contents(tmp_path) == before
    assert cli("leaderboard", "in", *data, "--out", "docs", "--overwrite", cwd=tmp_path).returncode == 0
    for _ in range(2):
        compbench.write_report(path, tmp_path / "report.html", dataset.folder)
    with pytest.raises(compbench.CompbenchError, match="--overwrite"):
        compbench.write_report(path, path, dataset.folder)
