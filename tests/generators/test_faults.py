"""Nothing is lost: real kills, crashes, hangs, a full disk, and folders that are in use."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading

import psutil
import pytest

import compbench
import inputs
from compbench.parallel import workers
from helpers import COMMAND, build, check_out_with_crlf, cli, contents, error_of, noisy, predicted, wait_until

SCENES = 120
# Runs the command line, and kills it outright just before its nth rename or removal of a folder.
KILLED_AT_STEP = """
import os, signal, sys
from compbench.cli import main
steps = iter(range(int(sys.argv.pop(1))))
def hook(event, arguments):
    if event in ("os.rename", "shutil.rmtree") and os.path.isdir(arguments[0]) and next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""
# Runs workers whose queue thread is late to end, as on a busy machine, and prints the threads that are left.
WITH_SLOW_THREADS = """
import threading, time
from compbench.parallel.workers import local_workers
threading.setprofile(lambda frame, event, _: event == "return" and frame.f_code.co_name == "_feed" and time.sleep(0.2))
with local_workers(1) as workers:
    workers.result(workers.submit(abs, -1))
print(*(thread.name for thread in threading.enumerate()))
"""


@pytest.fixture(scope="module")
def whole(built):
    return contents(built("shapes3d", scenes=SCENES, size=224).folder)


@pytest.fixture
def command(source_inputs, tmp_path):
    return ["generate", "shapes3d", "--input", source_inputs["shapes3d"], "--scenes", SCENES, "--out", tmp_path]


@contextlib.contextmanager
def running(command):
    with subprocess.Popen([*COMMAND, *map(str, command)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def staged(out):
    return {path: path.stat().st_mtime_ns for path in out.glob(".*/scenes/*/[!.]*")}


def workers_of(pid):
    return [child for child in psutil.Process(pid).children() if "popen_loky" in " ".join(child.cmdline())]


def ended(process):
    message = process.communicate()[1]
    return subprocess.CompletedProcess([], process.returncode, "", message)


def assert_resumes(command, out, whole):
    assert not (out / "shapes3d").exists()
    assert not list(out.glob("[!.]*/**/*.tar"))
    assert cli(*command, "--workers", 3).returncode == 0
    assert contents(out / "shapes3d") == whole
    assert not [path for path in out.glob(".*") if path.is_dir()]


@pytest.mark.parametrize("stage", [".*/scenes/*/[!.]*", ".*/draft/train/*/*"])
def test_a_killed_run_resumes_to_the_same_bytes_and_leaves_no_worker(stage, command, tmp_path, whole):
    with running([*command, "--workers", 1]) as process:
        wait_until(lambda: any(tmp_path.glob(stage)))
        children = workers_of(process.pid)
        process.kill()
    assert children
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert_resumes(command, tmp_path, whole)


def test_resuming_keeps_the_scenes_that_were_made_and_takes_none_of_another_seed(command, tmp_path, whole):
    def interrupt(arguments, count):
        with running([*arguments, "--workers", 1]) as process:
            wait_until(lambda: len(list(tmp_path.glob(".*/scenes/*/[!.]*"))) >= count)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in ended(process).stderr
        return staged(tmp_path)

    other_seed = interrupt([*command, "--seed", 1], 10)
    before = interrupt(command, len(other_seed) + 10)
    assert before.items() < interrupt(command, len(before) + 10).items()
    assert_resumes(command, tmp_path, whole)


def test_a_crashed_worker_is_reported(command, tmp_path, whole):
    with running([*command, "--workers", 2]) as process:
        wait_until(lambda: any(tmp_path.glob(".*/scenes/*/[!.]*")))
        workers_of(process.pid)[0].kill()
        assert "a worker crashed" in error_of(ended(process))
    assert_resumes(command, tmp_path, whole)


def test_a_hung_worker_is_reported(command, source_inputs, tmp_path, whole, monkeypatch):
    def freeze():
        wait_until(lambda: workers_of(os.getpid()))
        workers_of(os.getpid())[0].suspend()

    monkeypatch.setattr(workers, "STALL_SECONDS", 2)
    threading.Thread(target=freeze).start()
    with pytest.raises(compbench.CompbenchError, match="a worker hung"):
        build("shapes3d", tmp_path, source_inputs["shapes3d"], scenes=SCENES, size=224)
    assert_resumes(command, tmp_path, whole)


def test_the_workers_are_cleaned_up_before_python_exits():
    process = subprocess.run([sys.executable, "-c", WITH_SLOW_THREADS], capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("MainThread\n", "")


def test_a_write_that_fails_on_a_full_disk_is_reported(command, tmp_path, whole):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    assert "Free some disk space" in error_of(cli(*command, preexec_fn=cap))
    assert_resumes(command, tmp_path, whole)


def test_a_second_run_on_one_folder_is_turned_away(command, tmp_path, whole):
    with running([*command, "--workers", 1]) as first:
        wait_until(lambda: any(tmp_path.glob(".*/scenes")))
        first.send_signal(signal.SIGSTOP)
        assert "another run is writing" in error_of(cli(*command, "--overwrite"))
        first.send_signal(signal.SIGCONT)
        assert ended(first).returncode == 0
    assert contents(tmp_path / "shapes3d") == whole


@pytest.fixture
def finished(tmp_path):
    """A dataset, and a function that asks for it again."""
    source = inputs.write_coco(tmp_path / "in", 5)

    def again(**options):
        return build("coco", tmp_path / "data", source, **options)

    return again().folder, again


def test_running_again_does_nothing(finished):
    folder, again = finished
    times = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    again()
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == times


def move_a_mask(source):
    document = inputs.coco_document(5)
    document["annotations"][0]["segmentation"] = inputs.polygon((0, 0, 40, 40))
    inputs.write_json(source / "annotations/instances_val2017.json", document)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"seed": 1}, "differs in: seed"),
        (None, {"scenes": 4}, "differs in: scenes"),
        (None, {"storage": "parquet"}, "stored as webdataset"),
        (lambda source: inputs.photograph(9).save(source / "val2017/2.png"), {}, "other input files"),
        (lambda source: inputs.write_coco(source, 6), {}, "other input files"),
        (move_a_mask, {}, "other input files"),
    ],
)
def test_anything_else_replaces_a_dataset_only_with_overwrite(change, options, message, finished, tmp_path):
    folder, again = finished
    before = contents(folder)
    if change:
        change(tmp_path / "in")
    with pytest.raises(compbench.CompbenchError, match=f"{message}.*--overwrite"):
        again(**options)
    assert contents(folder) == before
    fresh = build("coco", tmp_path / "fresh", tmp_path / "in", **options)
    assert contents(again(overwrite=True, **options).folder) == contents(fresh.folder) != before


def test_any_damaged_file_is_noticed_and_overwrite_repairs_it(finished):
    folder, again = finished
    whole = contents(folder)
    shard = next(folder.glob("test/*.tar"))
    for path in (shard, folder / "index/train.npy", folder / "test_labels.csv", folder / "manifest.json"):
        content = path.read_bytes()
        for damaged in (content[: len(content) // 2], content[::-1], b"", None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(compbench.CompbenchError, match=r"(damaged|not a finished dataset).*--overwrite"):
                again()
        path.write_bytes(content[:100])
        assert contents(again(overwrite=True).folder) == whole


def test_without_its_manifest_a_dataset_is_replaced_with_no_stale_shard_and_no_lost_file(finished, tmp_path):
    folder, again = finished
    (folder / "manifest.json").write_text("{")
    (folder / "test/mine.tar").write_text("keep")
    before, fresh = contents(folder), contents(build("coco", tmp_path / "a", tmp_path / "in", storage="parquet").folder)
    kept = {
        "test/mine.tar": "test/mine.tar",
        "README.edited.md": "README.md",
        "croissant.edited.json": "croissant.json",
    }
    after = contents(again(overwrite=True, storage="parquet").folder)
    assert after == fresh | {new: before[old] for new, old in kept.items()}


def test_edits_to_the_card_survive_every_overwrite(finished):
    folder, again = finished
    card = (folder / "README.md").read_text("utf-8")
    for note in ("first", "second"):
        (folder / "README.md").write_text(card + note, "utf-8")
        again()
        again(overwrite=True)
    cards = {path.name: path.read_text("utf-8") for path in folder.glob("*.md")}
    assert cards == {"README.md": card, "README.edited.md": card + "first", "README.edited-2.md": card + "second"}


def test_a_dataset_checked_out_with_crlf_is_the_same_dataset(finished):
    folder, again = finished
    whole, dataset = contents(folder), compbench.open_dataset(folder)
    submission = predicted(dataset, noisy(0.7)).save(folder.parent / "entry.json")
    expected = compbench.score(submission, folder).score
    check_out_with_crlf(folder)
    assert contents(folder) != whole
    assert compbench.score(submission, again().folder).score == expected
    assert contents(again(overwrite=True).folder) == whole


def test_overwrite_keeps_the_users_files_and_the_old_data_until_the_new_is_whole(finished):
    folder, again = finished
    (folder / "train/notes").mkdir()
    (folder / "train/notes/mine.txt").write_text("keep")
    (folder / "link").symlink_to("train/notes")
    before = contents(folder)
    with pytest.raises(compbench.CompbenchError, match="too few scenes"):
        again(overwrite=True, scenes=2)
    assert contents(folder) == before
    assert again(overwrite=True, storage="parquet").manifest.storage == "parquet"
    assert (folder / "link/mine.txt").read_text() == "keep"
    assert not list(folder.rglob("*.tar"))


def test_a_folder_that_compbench_did_not_write_is_never_harmed(finished):
    folder, again = finished
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "README.md").write_text("mine")
    with pytest.raises(compbench.CompbenchError, match="not a finished dataset"):
        again()
    with pytest.raises(compbench.CompbenchError, match=r"README\.md would be overwritten"):
        again(overwrite=True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


@pytest.mark.parametrize("step", range(3))
def test_a_kill_at_each_step_of_the_swap_loses_nothing(step, finished, tmp_path):
    folder, _ = finished
    (folder / "mine.txt").write_text("keep")
    old = contents(folder)
    new = contents(build("coco", tmp_path / "fresh", tmp_path / "in", seed=1).folder) | {"mine.txt": old["mine.txt"]}
    command = [
        "generate",
        "coco",
        "--input",
        tmp_path / "in",
        "--out",
        folder.parent,
        "--size",
        "64",
        "--seed",
        "1",
        "--overwrite",
    ]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT_STEP, str(step), *command], capture_output=True, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert contents(folder) in (old, {}, new)
    assert cli(*command).returncode == 0
    assert contents(folder) == new
