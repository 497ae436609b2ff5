"""Publishing to the Hub and reading from it, with the real client against a mock on loopback."""

import datetime
import json
import shutil

import mlcroissant
import pytest

from helpers import check_out_with_crlf, cli, contents, error_of, noisy, predicted
from mock_hub import TOKEN, serving_hub

ADDRESS = "hf://datasets/lab/shapes"


@pytest.fixture
def hub():
    with serving_hub() as hub:
        yield hub


@pytest.fixture
def command(hub, tmp_path):
    """Run the command line against the mock. The client reads its settings when it is imported."""
    home = tmp_path / "huggingface"
    settings = {"HF_ENDPOINT": hub.address, "HF_TOKEN": TOKEN, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}
    settings |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return lambda *arguments, **env: cli(*arguments, cwd=tmp_path, env=settings | env)


def test_a_published_dataset_replaces_the_last_and_works_by_its_address(hub, command, built, dataset, tmp_path):
    earlier = built("shapes3d", storage="parquet")
    pinned = command("publish", earlier.folder, "lab/shapes").stdout.split()[-1]
    hub.files("lab/shapes")["LICENSE"] = b"Added on the Hub."
    folder = shutil.copytree(dataset.folder, tmp_path / "data/shapes3d")
    (folder / "notes.txt").write_text("Not for the public.")
    (folder / "README.md").write_bytes((folder / "README.md").read_bytes() + b"Our own note.\n")
    check_out_with_crlf(folder)
    before = contents(folder)
    assert command("publish", "shapes3d", ADDRESS, "--creator", "A. Author").returncode == 0
    assert contents(folder) == before

    files = hub.files("lab/shapes")
    assert set(files) == {*contents(dataset.folder), ".gitattributes", "LICENSE"}
    assert files["test_labels.csv"] == (dataset.folder / "test_labels.csv").read_bytes()
    assert b'load_dataset("lab/shapes"' in files["README.md"]
    assert files["README.md"].endswith(b"Our own note.\n")
    (tmp_path / "croissant.json").write_bytes(files["croissant.json"])
    metadata = mlcroissant.Dataset(tmp_path / "croissant.json").metadata
    assert ([each.name for each in metadata.creators], metadata.url) == (
        ["A. Author"],
        f"{hub.address}/datasets/lab/shapes",
    )
    assert abs(metadata.date_published - datetime.datetime.now()) < datetime.timedelta(days=2)

    assert command("verify", ADDRESS).returncode == 0
    for made, options in ((dataset, ["--data", ADDRESS]), (earlier, ["--dataset", pinned])):
        path = predicted(made, noisy(1.0)).save(tmp_path / f"{made.fingerprint}.json")
        assert json.loads(command("score", path, *options, "--json", HF_TOKEN="").stdout)["score"] == 1
    assert command("score", path, "--data", pinned, HF_HUB_OFFLINE="1").returncode == 0


def test_what_must_not_be_shared_is_refused_before_any_upload(hub, command, built, tmp_path):
    assert "--licenses all" in error_of(command("publish", built("coco", licenses="all").folder, "lab/coco"))
    folder = shutil.copytree(built("shapes3d").folder, tmp_path / "shapes3d")
    key = {"format": 1, "dataset": "shapes3d", "fingerprint": "0", "seed": 1, "labels": ""}
    (folder / "test/backup.json").write_text(json.dumps(key))
    assert "backup.json is an answer key" in error_of(command("publish", folder, "lab/shapes"))
    (folder / "test/backup.json").rename(folder / "test/stale.tar")
    assert "stale.tar is not in the manifest" in error_of(command("publish", folder, "lab/shapes"))
    assert hub.heads == {}


def test_a_private_upload_never_lands_in_a_public_repository(hub, command, built):
    hub.commit("lab/public", {})
    assert "is public" in error_of(command("publish", built("shapes3d").folder, "lab/public", "--private"))
    assert hub.files("lab/public") == {}
    assert command("publish", built("shapes3d").folder, "lab/new", "--private").returncode == 0
    assert hub.private == {"lab/new"}


def test_errors_name_their_cause(hub, command, built):
    hub.commit("lab/other", {"train.csv": b"a,b\n"})
    assert "hf auth login" in error_of(command("publish", built("shapes3d").folder, "lab/shapes", HF_TOKEN="wrong"))
    assert "Check the name" in error_of(command("verify", "hf://datasets/lab/absent"))
    assert "is not a compbench dataset" in error_of(command("verify", "hf://datasets/lab/other"))
    assert "Write hf://datasets/OWNER/NAME" in error_of(command("verify", "hf://lab/shapes"))
