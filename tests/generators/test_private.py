"""Hosting a challenge."""

import csv
import functools
import json
import shutil
from unittest import mock

import datasets
import numpy as np
import pytest

import compbench
from compbench.generators.writing.shard_formats import read_samples
from helpers import check_out_with_crlf, cli, contents, error_of


def host(source, out, scenes=60, **options):
    recipe = compbench.load_recipe("shapes3d", scenes=scenes, size=64, private_test=True)
    return compbench.generate(recipe, out, input=source, workers=1, **options)


@pytest.fixture(scope="module", params=["webdataset", "parquet"])
def hosted(request, source_inputs, tmp_path_factory):
    with mock.patch("secrets.randbits", return_value=2**63 + 1234567):  # Seeded, like every other test.
        return host(source_inputs["shapes3d"], tmp_path_factory.mktemp("host"), storage=request.param)


@pytest.fixture
def handed_out(hosted, tmp_path):
    return compbench.open_dataset(shutil.copytree(hosted.folder, tmp_path / "data/shapes3d"))


def test_nothing_handed_out_has_a_test_label_a_test_scene_or_the_seed(hosted, handed_out):
    key = json.loads(hosted.key_file.read_text())
    assert hosted.key_file.stat().st_mode & 0o077 == 0
    secrets = [str(key["seed"]), *(f'"{row["scene"]}"' for row in csv.DictReader(key["labels"].splitlines()))]
    everything = b"".join(path.read_bytes() for path in handed_out.folder.rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret.encode() in everything] == []
    assert not (handed_out.folder / "test_labels.csv").exists()
    samples = [columns for shard in handed_out.folder.glob("test/*") for _, columns in read_samples(shard)]
    others = [{name: columns[name] for name in columns.keys() - {"source.png", "edited.png"}} for columns in samples]
    assert all(each == others[0] for each in others)
    assert others[0]["json"] == b'{"license":"Apache-2.0"}'
    assert len({columns["source.png"] for columns in samples}) == len(samples) == handed_out.manifest.scenes["test"]
    test = handed_out.pairs("test")
    assert {*test.cells, *test.supports, *test.operations, test[0].support, test[0].operation} == {-1}


def test_the_key_has_the_true_labels(hosted):
    assert set(hosted.test_labels.cells) == set(range(9))
    for pair, cell in zip(hosted.pairs("test"), hosted.test_labels.cells, strict=True):
        changed = (pair.source != pair.edited).any(axis=2)
        assert (
            changed[[62, 25, 45], [2, 2, 32]].tolist() == [cell // 3 == support for support in range(3)]
            or cell % 3 == 2
        )
        assert (pair.edited[changed] == 255 - pair.source[changed]).all() == (cell % 3 == 1)


def test_it_loads_with_load_dataset(handed_out, tmp_path):
    loaded = datasets.load_dataset(str(handed_out.folder), "wall-hue", cache_dir=str(tmp_path / "cache"))
    row = loaded["test"][0]
    assert (row["support.cls"], row["operation.cls"], np.any(row["regions.png"])) == (-1, -1, False)
    assert np.array_equal(row["edited.png"], handed_out.pairs("test")[0].edited)
    assert loaded["train"][0]["support.cls"] >= 0


def test_a_participant_submits_and_only_the_host_can_score(hosted, handed_out, tmp_path):
    path = compbench.simple_baselines(handed_out)[0].save(tmp_path / "entries/entry.json")
    assert "Only its host can score" in error_of(cli("score", path, cwd=tmp_path))
    expected = compbench.score(path, hosted.folder).score
    assert expected > 0.5
    assert json.loads(cli("score", path, "--key", hosted.key_file, "--json", cwd=tmp_path).stdout)["score"] == expected
    assert f"{expected:.2f}" in cli("leaderboard", "entries", "--key", hosted.key_file.parent, cwd=tmp_path).stdout
    published = "".join(page.read_text("utf-8") for page in tmp_path.glob("site/**/*.*"))
    assert [pair_id for pair_id in hosted.test_ids if pair_id in published] == []
    (wrong := tmp_path / "wrong.json").write_text(hosted.key_file.read_text().replace(",hue", ",invert", 1))
    assert "is not the answer key" in error_of(cli("score", path, "--key", wrong, cwd=tmp_path))


def test_verify_passes_with_and_without_the_key(hosted, handed_out):
    with_key, without = (compbench.verify(each.folder, workers=1) for each in (hosted, handed_out))
    assert (with_key.passed, without.passed) == (True, True)
    assert "best guess" in with_key.checks[-1].summary
    assert "not audited" in without.checks[-1].summary


@pytest.fixture
def challenge(hosted, source_inputs, tmp_path):
    """A copy of the host's folder, and a function that generates it again."""
    shutil.copytree(hosted.folder.parent, tmp_path / "host")
    again = functools.partial(host, source_inputs["shapes3d"], tmp_path / "host", storage=hosted.manifest.storage)
    return tmp_path / "host/shapes3d", again


@pytest.mark.parametrize("hosted", ["webdataset"], indirect=True)
class TestRebuilding:
    @pytest.mark.parametrize("lost", ["index/test.npy", "manifest.json", ""])
    def test_a_damaged_or_deleted_dataset_is_rebuilt_from_its_key(self, lost, challenge):
        folder, again = challenge
        before = contents(folder.parent)
        (folder / lost).write_bytes(b"") if lost else shutil.rmtree(folder)
        again(overwrite=bool(lost))
        assert contents(folder.parent) == before

    def test_a_key_with_a_changed_label_is_refused_even_without_the_manifests_checksum(self, challenge):
        folder, again = challenge
        key_file = compbench.open_dataset(folder).key_file
        key_file.write_text(key_file.read_text().replace(",hue", ",invert", 1))
        shutil.rmtree(folder)
        with pytest.raises(compbench.CompbenchError, match="have been changed"):
            again()

    def test_a_rebuild_never_falls_back_to_a_new_secret(self, hosted, challenge, tmp_path):
        folder, again = challenge
        (folder / "index/test.npy").unlink()
        with pytest.raises(compbench.CompbenchError, match=r"differs in: scenes.*--new-secret"):
            again(scenes=50, overwrite=True)
        keys = shutil.move(folder.parent / "answer-keys", tmp_path / "safe")
        with pytest.raises(compbench.CompbenchError, match=r"only from its answer key.*--new-secret"):
            again(overwrite=True)
        (folder / "manifest.json").unlink()
        with pytest.raises(compbench.CompbenchError, match=r"do not give the dataset.*--new-secret"):
            again(scenes=50, overwrite=True, key=keys)
        assert contents(again(overwrite=True, key=keys).folder) == contents(hosted.folder)

    @pytest.mark.parametrize("options", [{"new_secret": True}, {"scenes": 50}])
    def test_a_new_challenge_has_its_own_secret_and_replaces_no_key(self, options, hosted, challenge):
        folder, again = challenge
        assert set(hosted.test_ids).isdisjoint(again(overwrite=True, **options).test_ids)
        keys = contents(folder.parent / "answer-keys")
        assert contents(hosted.key_file.parent).items() < keys.items()
        shutil.rmtree(folder)
        with pytest.raises(compbench.CompbenchError, match="several keys"):
            again()

    def test_a_key_checked_out_with_crlf_still_opens_its_dataset(self, hosted, challenge):
        folder, again = challenge
        check_out_with_crlf(folder.parent)
        before = contents(folder.parent)
        assert again().test_labels.cells.tolist() == hosted.test_labels.cells.tolist()
        assert contents(folder.parent) == before


def test_a_seed_or_too_few_scenes_are_refused(source_inputs, tmp_path):
    assert "secret seed" in error_of(cli("generate", "--private-test", "--seed", 4, cwd=tmp_path))
    with pytest.raises(compbench.CompbenchError, match="a scene for each of its 9 cells"):
        host(source_inputs["shapes3d"], tmp_path, scenes=10)
