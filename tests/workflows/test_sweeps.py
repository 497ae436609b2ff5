"""`run` over several datasets, encoders, readouts and layers, and the files that it leaves."""

import csv
import gzip
import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import distributed
import pytest
import torch
import typer
from safetensors.torch import load_file

import compbench
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.probing.probe import Probe
from compbench.benchmark.datasets.suites import SUITES
from compbench.cli import app
from compbench.cli.commands.run import _device_and_executor
from helpers import COMMAND, code_blocks, contents, wait_until
from tiny_models import saved

QUICK = "--readout retrieval --seeds 1"
TINY_RECIPE = """
supports = ["wall", "floor"]
operations = ["hue", "invert"]
scenes = 5
size = 32
source = { kind = "mujoco" }
"""
OWN_CODE = """
import compbench

STRIDE = 8


def encode(images):
    return images[:, :, ::STRIDE, ::STRIDE].flatten(2).mT


def broken(images):
    raise ValueError("no such block")


class Constant:
    name, supervision, depth, is_control = "constant", "flat labels", 0.3, True

    def predict(self, tasks):
        return [compbench.Prediction([0] * len(task.test), [0] * len(task.test)) for task in tasks]


class Failing(Constant):
    name = "failing"

    def predict(self, tasks):
        raise RuntimeError("diverged")
"""


@pytest.fixture(scope="module")
def template(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("shapes3d", "mujoco"):
        shutil.copytree(built(name).folder, folder / "data" / name)
    saved("vit", folder / "vit")
    (folder / "both.toml").write_text('datasets = ["shapes3d", "mujoco"]\nreadout = "retrieval"\nseeds = 2')
    (folder / "own_code.py").write_text(OWN_CODE)
    return folder


@pytest.fixture(autouse=True)
def _project(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_code", raising=False)


@pytest.fixture
def command(capsys):
    """Run a command line in this process, and give what it printed."""

    def run(line):
        capsys.readouterr()
        typer.main.get_command(app).main(shlex.split(line), standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture
def trained(monkeypatch):
    """The method and the dataset of each readout that is trained."""
    calls, train = [], Probe.train

    def recorded(self, dataset, features):
        calls.append((self.method, dataset.name))
        return train(self, dataset, features)

    monkeypatch.setattr(Probe, "train", recorded)
    return calls


def documents(folder="submissions"):
    return {path.as_posix(): json.loads(path.read_bytes()) for path in sorted(Path(folder).rglob("*.json"))}


def methods(folder="submissions"):
    return sorted(document["method"] for document in documents(folder).values())


def rows(folder="submissions"):
    return list(csv.DictReader(Path(folder, "sweep.csv").read_text().splitlines()))


def test_a_suite_brings_its_readout_and_seeds_and_ends_with_its_score(command):
    printed = command("run both.toml --encoder pixels")
    assert list(documents()) == [f"submissions/{name}/pixels_retrieval.json" for name in ("mujoco", "shapes3d")]
    assert {len(document["fits"]) for document in documents().values()} == {2 * 9}
    ((entry,),) = [board.ranked for board in compbench.rank("submissions", suites=["both.toml"]).suites]
    assert entry.score == pytest.approx(sum(compbench.score(path).score for path in documents()) / 2)
    line = next(line for line in printed.splitlines() if "pixels + retrieval" in line)
    assert f"{entry.score:.3f} ±" in line


def test_every_combination_is_run_with_one_pass_for_all_layers(command, monkeypatch, tmp_path):
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    batches, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *given: batches.append(len(given[1])) or encode(*given))
    command(f"run shapes3d --encoder vit {QUICK} --readout own_code:Constant --layer all --batch-size 32 --out results")
    manifest = compbench.open_dataset("data/shapes3d").manifest
    assert sum(batches) == 1 + 10 * (manifest.scenes["train"] + manifest.scenes["test"])
    assert max(batches) == 32
    found = sorted((row["readout"], int(row["layer"])) for row in rows("results"))
    assert found == [(readout, layer) for readout in ("constant", "retrieval") for layer in range(3)]
    assert Path("results/layers.png").read_bytes().startswith(b"\x89PNG")
    alone = compbench.run("shapes3d", compbench.load_encoder("vit", layer=1), "retrieval", seeds=1)
    (row,) = [row for row in rows("results") if row["method"] == alone.method]
    assert float(row["score"]) == pytest.approx(compbench.score(alone).score, abs=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        "shapes3d mujoco --encoder a b --layer 1 -1",
        "shapes3d mujoco --encoder a --encoder b --layer 1 --layer -1",
        "shapes3d --seeds 3 mujoco --encoder=a b --overwrite --layer=1 -1",
        "--encoder a b --layer 1 -1 -- shapes3d mujoco",
        "--layer 1 -1 --encoder a b shapes3d",
    ],
)
def test_values_may_follow_one_option_or_repeat_it(arguments):
    run = typer.main.get_command(app).commands["run"]
    given = run.make_context("run", arguments.split()).params
    assert list(given["datasets"]) == [word for word in ("shapes3d", "mujoco") if word in arguments]
    assert (list(given["encoder"]), list(given["layer"])) == (["a", "b"], ["1", "-1"])


def test_a_readout_chooses_its_layer_unless_the_user_does():
    default = compbench.run("shapes3d", "vit", "own_code:Constant", seeds=1)
    assert (default.about["layer"], default.about["control"], "layer" in default.method) == (1, True, False)
    last = compbench.run("shapes3d", "vit", "retrieval", seeds=1)
    assert (last.about["layer"], "control" in last.about) == (2, False)
    chosen = compbench.run("shapes3d", compbench.load_encoder("vit", layer=0), "own_code:Constant", seeds=1)
    assert chosen.about["layer"] == 0
    assert chosen.method.endswith(" layer 0 + constant")


def test_finished_runs_are_skipped_even_if_renamed_and_damaged_ones_are_not(command, trained):
    first = command("run both.toml --encoder pixels")
    Path("submissions/mujoco/pixels_retrieval.json").rename("submissions/mujoco/mine.json")
    before = contents("submissions")
    assert command("run both.toml --encoder pixels") == first
    assert (len(trained), contents("submissions")) == (2, before)
    damaged = Path("submissions/shapes3d/pixels_retrieval.json")
    damaged.write_bytes(damaged.read_bytes()[:1000])
    assert command("run both.toml --encoder pixels") == first
    assert trained[2:] == [("pixels + retrieval", "shapes3d")]


def test_finished_runs_are_skipped_after_they_are_gzipped(command, trained):
    first = command("run both.toml --encoder pixels --out results")
    for path in list(Path("results").rglob("*.json")):
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    before = contents("results")
    assert sum(name.endswith(".json.gz") for name in before) == 2
    assert command("run both.toml --encoder pixels --out results") == first
    assert (len(trained), contents("results")) == (2, before)


def test_a_run_with_other_settings_replaces_nothing(command, built):
    for name in ("exp1/final", "exp2/final"):
        shutil.copytree("vit", name)
    Path("exp2/final/preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    earlier = {}
    for number, arguments in enumerate(
        [
            "shapes3d --encoder exp1/final --seeds 2 --precision float32",
            "shapes3d --encoder exp1/final --seeds 1 --precision float32",
            "shapes3d --encoder exp1/final --seeds 1 --precision bfloat16",
            "shapes3d --encoder exp2/final --seeds 1 --precision float32",
            "shapes3d --encoder exp2/final --seeds 1 --precision float32 --fold wall-hue",
            f"{built('shapes3d', scenes=50).folder} --encoder exp1/final --seeds 2 --precision float32",
        ]
    ):
        if number == 5:
            assert len(compbench.rank("submissions").boards[0].ranked) == 4
        command(f"run {arguments} --readout retrieval")
        assert earlier.items() < (earlier := contents("submissions")).items()
        assert len(earlier) == number + 1


def test_a_run_has_one_name_on_all_the_datasets_of_a_suite(command):
    command(f"run mujoco --encoder pixels {QUICK}")
    command("run both.toml --encoder pixels")
    assert methods() == ["pixels + retrieval", "pixels + retrieval (run 2)", "pixels + retrieval (run 2)"]


def test_overwrite_replaces_earlier_files_but_not_the_sweeps_own(command, trained):
    command("run shapes3d --encoder pixels --readout retrieval --seeds 2")
    Path("submissions/shapes3d/pixels_retrieval.json").rename("submissions/shapes3d/renamed.json")
    for _ in range(2):
        command(f"run shapes3d --encoder pixels {QUICK} --overwrite")
    assert (len(trained), [len(document["fits"]) for document in documents().values()]) == (3, [9])
    models = [lambda images, step=step: images[:, :, ::step, ::step].flatten(2).mT for step in (8, 32)]
    for out in (None, "results", "results"):
        results = compbench.sweep("shapes3d", models, "retrieval", seeds=1, out=out, overwrite=True)
        assert sorted(results.to_dataframe()["method"]) == ["<lambda> + retrieval", "<lambda> + retrieval (run 2)"]
    assert len(documents("results")) == 2


def test_a_users_code_is_run_again_and_saved_again_only_if_it_changed(command, trained, monkeypatch):
    for _ in range(2):
        command("run both.toml --encoder own_code:encode")
    assert (len(trained), len(documents())) == (4, 2)
    monkeypatch.setattr("own_code.STRIDE", 32)
    command("run both.toml --encoder own_code:encode")
    assert methods() == 2 * ["own_code:encode + retrieval"] + 2 * ["own_code:encode + retrieval (run 2)"]


@pytest.mark.parametrize("name", ["one.json", "one.json.gz"])
def test_out_is_the_file_of_one_combination(name, command, trained):
    for _ in range(2):
        assert command(f"run shapes3d --encoder pixels {QUICK} --out {name}").endswith(f"Submission: {name}\n")
    with pytest.raises(compbench.CompbenchError, match="already exists"):
        command(f"run shapes3d --encoder pixels --readout retrieval --out {name}")
    assert len(trained) == 1
    command(f"run shapes3d --encoder pixels --readout retrieval --out {name} --overwrite")
    assert len(compbench.load_submission(name).fits) == 3 * 9
    assert not Path("submissions").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shapes3d --encoder pixels --out data", "data is a folder"),
        ("shapes3d --encoder pixels --out both.toml", "already exists"),
        ("shapes3d --encoder pixels vit --out all.json", "must be a folder"),
        ("shapes3d --encoder pixels vit --out both.toml", "not a writable folder"),
        ("shapes3d --encoder pixels vit --out mine", "sweep.csv already exists"),
        ("shapes3d --encoder pixels vit --method mine", "names one entry"),
        ("shapes3d --encoder pixels vit --weights a.pt", "one --encoder"),
        ("shapes3d --encoder pixels --readout retrieval so-opt", "Did you mean 'so-opf'"),
        ("shapes3d --encoder pixels --layer 1,2", "separated by spaces"),
        ("shapes3d --encoder vit --layer 9", "has no layer 9"),
        ("shapes3d --encoder pixels --device cpu cuda:1", "must be GPUs"),
        ("both.toml --encoder pixels --seeds 0", "number of seeds"),
        ("both.toml --encoder pixels --fold wall-hew", "Did you mean 'wall-hue'"),
        ("mujoco-pixel absent --encoder pixels", "no dataset 'absent'"),
        ("mujoco-pixel coco --encoder pixels", "needs a download"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(arguments, message, command, trained):
    Path("mine").mkdir()
    Path("mine/sweep.csv").write_text("my,own\n")
    before = contents(".")
    with pytest.raises(compbench.CompbenchError, match=message):
        command(f"run {arguments}")
    assert (trained, contents(".")) == ([], before)


def test_failures_stop_nothing_else_and_are_an_error_at_the_end(command, capsys):
    with pytest.raises(compbench.CompbenchError) as error:
        command(f"run shapes3d --encoder own_code:broken pixels vit {QUICK} --readout own_code:Failing --layer 0 1")
    assert [row["layer"] for row in rows() if row["encoder"] == "pixels"] == ["0"]
    assert len(rows()) == len(documents()) == 3
    assert "pixels layer 0 + retrieval" in capsys.readouterr().out
    for expected in (
        "own_code:broken: ValueError: no such block",
        "pixels layer 1: ",
        "failing: RuntimeError: diverged",
    ):
        assert expected in str(error.value)
    with pytest.raises(compbench.CompbenchError, match="no such block"):
        compbench.sweep("both.toml", "own_code:broken")


def test_a_missing_dataset_is_generated_once(command):
    Path("tiny.toml").write_text(TINY_RECIPE)
    command(f"run tiny.toml --encoder pixels {QUICK}")
    made = Path("data/tiny/manifest.json").stat().st_mtime_ns
    assert compbench.run("tiny.toml", "pixels", "retrieval").dataset.name == "tiny"
    assert Path("data/tiny/manifest.json").stat().st_mtime_ns == made


def test_a_private_test_gives_submissions_without_scores(command, source_inputs):
    recipe = compbench.load_recipe("shapes3d", scenes=30, size=32, private_test=True)
    private = compbench.generate(recipe, "host", input=source_inputs["shapes3d"], workers=1)
    shutil.copytree(private.folder, "given/shapes3d")
    assert command(f"run shapes3d --data given --encoder pixels own_code:encode {QUICK}") == "Results: submissions\n"
    assert len(compbench.rank("submissions", "host").boards[0].ranked) == 2


def test_a_killed_sweep_goes_on_where_it_stopped(command, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    arguments = "run shapes3d --encoder pixels --readout retrieval so-opf dense --fold wall-hue --seeds 1"
    with subprocess.Popen([*COMMAND, *arguments.split()]) as process:
        wait_until(lambda: any(Path("submissions/shapes3d").glob("pixels*")) or process.poll() is not None)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    command(arguments.replace(" dense", "").replace("so-opf", "own_code:Constant"))
    assert trained == [("pixels + constant", "shapes3d")]
    compbench.clear_features()
    assert compbench.cached_features() == []


def test_workers_give_the_results_of_one_process():
    encoders = ["pixels", "own_code:encode", "own_code:broken"]
    shared = compbench.sweep("both.toml", encoders, out="shared", executor=compbench.Executor(workers=2))
    alone = compbench.sweep("both.toml", encoders, out="alone")
    assert [failure.what for failure in shared.failures] == ["own_code:broken"]
    assert (len(shared.runs), repr(shared), contents("shared")) == (4, repr(alone), contents("alone"))


def test_the_log_of_several_workers_has_only_whole_lines():
    arguments = "run both.toml --encoder pixels --readout so-opf --fold wall-hue --seeds 1 --workers 2"
    log = subprocess.run([*COMMAND, *arguments.split()], capture_output=True, check=True).stderr.decode()
    lines = log.removesuffix("\n").split("\n")
    assert sum(line.startswith("training") and "100%" in line for line in lines) >= 2
    assert [line for line in lines if not line.strip() or not line.isprintable() or line.count("%") > 1] == []
    assert "leaked" not in log


def test_a_loaded_encoder_is_not_sent_to_workers():
    with pytest.raises(compbench.CompbenchError, match="EncoderSpec"):
        compbench.sweep("both.toml", compbench.load_encoder("pixels"), executor=compbench.Executor(workers=2))


def test_a_dask_cluster_runs_a_sweep(command):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        printed = command(f"run both.toml --encoder pixels --scheduler {cluster.scheduler_address}")
    assert command("run both.toml --encoder pixels --overwrite") == printed


def test_several_gpus_get_a_worker_each():
    assert _device_and_executor(["cuda:2", "cuda:3"], None, None) == ("cuda", compbench.Executor(gpus=[2, 3]))
    assert _device_and_executor(["cuda:2"], 1, None) == ("cuda:2", None)


def test_checkpoints_of_one_name_are_each_scored_with_their_own_weights(command):
    weights = load_file("vit/model.safetensors")
    for number in (1, 2):
        Path(f"exp{number}").mkdir()
        torch.save({name: value * number for name, value in weights.items()}, f"exp{number}/final.pt")
    command(f"run shapes3d --encoder vit --weights exp1/final.pt exp2/final.pt {QUICK}")
    first, second = documents().values()
    assert first["method"] != second["method"]
    assert first["about"]["weights_sha256"] != second["about"]["weights_sha256"]
    assert first["fits"] != second["fits"]


def test_diagnose_keeps_a_users_file(command):
    with pytest.raises(compbench.CompbenchError, match="already exists"):
        command("diagnose shapes3d --encoder pixels --out both.toml")


def test_the_documented_python_example(monkeypatch, capsys):
    monkeypatch.setitem(SUITES, "core-lite", compbench.Suite("core-lite", ("shapes3d",), seeds=1))
    (example,) = code_blocks("docs/how-to/sweeps.md", "python")
    exec(example.replace("random-vit", "vit").replace('"standard"', '"own_code:Constant"'), names := {})
    assert len(names["table"]) == (1 + 3) * 2
    assert "core-lite" in capsys.readouterr().out
    assert Path("layers.pdf").read_bytes().startswith(b"%PDF")
