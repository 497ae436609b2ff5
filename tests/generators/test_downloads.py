"""The download code, against a server on loopback."""

import hashlib
import shutil
import socket

import pytest

import compbench
import inputs
from compbench.generators.sources import downloads
from compbench.generators.sources.coco.location import Location
from compbench.generators.sources.downloads import OFFICIAL_FILES, OfficialFile
from helpers import build, serving


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Every official file points at the server. `publish` gives one its real checksum."""
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "served").mkdir()
    with serving(folder) as (address, requests):

        def publish(name):
            checksum = hashlib.sha256((folder / name).read_bytes()).hexdigest()
            monkeypatch.setitem(OFFICIAL_FILES, name, OfficialFile(f"{address}/{name}", checksum))

        for name in list(OFFICIAL_FILES):
            monkeypatch.setitem(OFFICIAL_FILES, name, OfficialFile(f"{address}/{name}", "0" * 64))
        yield folder, address, requests, publish


def test_a_file_is_downloaded_once_with_progress(server, source_inputs, built, tmp_path, capfd):
    folder, _, requests, publish = server
    shutil.copy(source_inputs["shapes3d"], folder)
    publish("3dshapes.h5")
    assert build("shapes3d", tmp_path / "a", scenes=20).fingerprint == built("shapes3d").fingerprint
    assert "B/s" in capfd.readouterr().err
    build("shapes3d", tmp_path / "b", scenes=3)
    assert requests == ["/3dshapes.h5"]


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(server, source_inputs, tmp_path):
    shutil.copy(source_inputs["shapes3d"], server[0])
    with pytest.raises(compbench.CompbenchError, match="official checksum"):
        build("shapes3d", tmp_path / "data")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size > 1000]


def test_with_no_network_the_error_says_what_to_fetch_and_how_to_pass_it(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_SECONDS", ())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/annotations_trainval2017.zip"
        monkeypatch.setitem(OFFICIAL_FILES, "annotations_trainval2017.zip", OfficialFile(url, "0" * 64))
        with pytest.raises(compbench.CompbenchError, match=rf"Fetch {url} and \S+/val2017.zip yourself.*--input"):
            build("coco", tmp_path / "data")


def test_val2017_comes_as_two_zips(server, source_inputs, built, tmp_path):
    folder, _, _, publish = server
    for name, part in (("annotations_trainval2017", "annotations"), ("val2017", "val2017")):
        shutil.make_archive(folder / name, "zip", source_inputs["coco"], part)
        publish(f"{name}.zip")
    assert build("coco", tmp_path / "data", scenes=20).fingerprint == built("coco").fingerprint


def test_only_the_photographs_that_are_needed_are_fetched(server, tmp_path):
    folder, address, requests, publish = server
    inputs.write_photographs(folder / "train2017", 12)
    document = inputs.coco_document(12)
    for entry in document["images"]:
        entry["coco_url"] = f"{address}/train2017/{entry['file_name']}"
    annotations = inputs.write_json(tmp_path / "in/annotations/instances_train2017.json", document)

    with pytest.raises(compbench.CompbenchError, match="--fetch-images"):
        build("coco-vehicles", tmp_path / "unasked", annotations, scenes=5)
    assert requests == []

    shutil.make_archive(folder / "annotations_trainval2017", "zip", tmp_path / "in")
    publish("annotations_trainval2017.zip")
    official = build("coco-vehicles", tmp_path / "a", scenes=5)
    assert len(requests) == 1 + 5
    assert (
        build("coco-vehicles", tmp_path / "b", annotations, scenes=5, fetch_images=True).fingerprint
        == official.fingerprint
    )
    assert len(requests) == 1 + 5


@pytest.fixture
def photographs(tmp_path, monkeypatch):
    """Annotations whose photographs are on a server, which first answers with the statuses in `failures`."""
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    inputs.write_photographs(tmp_path / "served", 6)
    failures, document = [], inputs.coco_document(6)
    with serving(tmp_path / "served", failures) as (address, _):
        for entry in document["images"]:
            entry["coco_url"] = f"{address}/{entry['file_name']}"
        annotations = inputs.write_json(tmp_path / "in/instances_val2017.json", document)
        yield lambda out: build("coco", tmp_path / out, annotations, fetch_images=True), failures


def test_passing_failures_and_error_pages_change_nothing(photographs, tmp_path):
    fetch, failures = photographs
    expected = fetch("clean").fingerprint
    first, second, *_ = tmp_path.glob("cache/downloads/photographs/*/*")
    first.write_text("<html>Please log in</html>")  # As 0.2.0 may have cached it.
    second.unlink()
    failures += [503, 200]
    assert fetch("flaky").fingerprint == expected
    assert failures == []


def test_a_photograph_that_is_gone_is_left_out_and_counted(photographs, tmp_path):
    fetch, _ = photographs
    (tmp_path / "served/2.png").unlink()
    made = fetch("data")
    assert made.manifest.left_out == {"its coco_url no longer exists": 1}
    assert sum(made.manifest.scenes.values()) == 5
    assert fetch("data").fingerprint == made.fingerprint


@pytest.mark.parametrize(("status", "attempts", "message"), [(200, 4, "login page"), (503, 4, "503"), (403, 1, "403")])
def test_a_lasting_failure_is_an_error_and_nothing_is_cached(status, attempts, message, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_SECONDS", (0, 0, 0))
    with serving(tmp_path, [status] * 9) as (address, requests), pytest.raises(compbench.CompbenchError, match=message):
        Location(tmp_path / "photograph", url=f"{address}/1.jpg").read()
    assert len(requests) == attempts
    assert list(tmp_path.iterdir()) == []
