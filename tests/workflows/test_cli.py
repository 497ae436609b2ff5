"""The command line, and the package's public names and imports."""

import ast
import base64
import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import typer
from typer.testing import CliRunner

import compbench
from compbench.baselines.readouts.registry import READOUTS
from compbench.cli import app
from helpers import cli, error_of, noisy, predicted

METRIC_KEYS = "injective many_to_one laundering_gap seen score collapse_rate slot_reuse grid_recovery"


def without(modules, *arguments, cwd=None):
    """Run a command as if these modules were not installed."""
    script = f"""
import sys

class Absent:
    def find_spec(name, *_):
        if name in {modules!r}:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent)
from compbench.cli import main
main()
"""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def test_generate_shows_progress_and_says_what_it_made_and_what_it_lacked(source_inputs, tmp_path):
    process = cli("generate", "coco", "coco-vehicles", "--input", source_inputs["coco"], "--size", 32, cwd=tmp_path)
    assert "data/coco: 24 scenes, 216 pairs" in process.stdout
    assert "only 24 usable scenes, not 1,000" in process.stdout
    assert "coco: shards: 100%" in process.stderr


def test_a_suite_stands_for_its_datasets_in_generate_and_verify(source_inputs, tmp_path):
    for name, seed in (("first", 1), ("second", 2)):
        settings = f"input = '{source_inputs['coco']}'\nscenes = 10\nsize = 32\nseed = {seed}\n"
        (tmp_path / f"{name}.toml").write_text(settings + compbench.recipe_text("coco"))
    (tmp_path / "both.toml").write_text('datasets = ["first.toml", "second.toml"]')
    printed = cli("generate", "both.toml", cwd=tmp_path).stdout
    assert re.findall(r"data/(\w+): 10 scenes", printed) == ["first", "second"]
    first, second = compbench.generate(tmp_path / "both.toml", tmp_path / "data")
    assert (first.name, second.name) == ("first", "second")

    (first.folder / "preview.png").unlink()
    process = cli("verify", "both.toml", cwd=tmp_path)
    assert error_of(process) == "error: data/first fails these checks: files.\n"
    assert "data/second:\nok" in process.stdout
    assert "no dataset 'furniture' in data" in error_of(cli("verify", "core", cwd=tmp_path))


def test_a_dataset_shows_its_summary_and_pictures_in_a_notebook(dataset):
    recipe = dataset.manifest.recipe | {"description": "<script> & co"}
    shown = compbench.Dataset(dataset.folder, msgspec.structs.replace(dataset.manifest, recipe=recipe))._repr_html_()
    assert "&lt;script&gt; &amp; co" in shown
    assert "<th>test</th><td>15 scenes, 135 pairs</td>" in shown
    assert base64.b64encode((dataset.folder / "preview.png").read_bytes()).decode() in shown


def test_score_prints_metrics_grid_and_intervals_and_imports_nothing_heavy(dataset, tmp_path):
    path = predicted(dataset, noisy(0.8)).save(tmp_path / "preds.json")
    expected = compbench.score(path, dataset.folder)
    heavy = ["mujoco", "torch", "datasets", "cv2", "h5py", "pyarrow"]
    text = without(heavy, "score", path, "--data", dataset.folder.parent).stdout
    assert "{:.3f}  {:.3f} to {:.3f}".format(expected.score, *expected.intervals["score"]) in text
    wall = next(line for line in text.splitlines() if line.startswith("  wall"))
    assert wall.split()[5] == f"{expected.cells['wall-pattern'].injective:.3f}"
    metrics = json.loads(without(heavy, "score", path, "--data", dataset.folder.parent, "--json").stdout)
    for key in METRIC_KEYS.split():
        assert metrics[key] == getattr(expected, key)
        assert metrics["intervals"][key][0] <= metrics[key] <= metrics["intervals"][key][1]


def test_tables_print_in_a_narrow_encoding(dataset, tmp_path):
    predicted(dataset, noisy(0.8), method="é").save(tmp_path / "entries/preds.json")
    process = cli("leaderboard", "entries", "--data", dataset.folder, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert process.returncode == 0, process.stderr
    assert " ? " in process.stdout


def test_an_incomplete_submission_is_marked(dataset, tmp_path):
    path = predicted(dataset, noisy(0.8), folds=["wall-hue"]).save(tmp_path / "preds.json")
    assert "INCOMPLETE" in cli("score", path, "--data", dataset.folder).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "absent.json"], "absent.json: No such file"),
        (["score", "."], "Is a directory"),
        (["generate", "mujocco"], "Did you mean 'mujoco'"),
        (["recipes", "mujoco-object"], "Did you mean 'mujoco-objects'"),
        (["generate", "coco", "--input", "absent"], "does not exist"),
        (["generate", "--scenes", "2", "--size", "32"], "too few scenes"),
        (["generate", "--workers", "0"], "at least 1"),
        (["generate", "--out", "/dev/null/data"], "Not a directory"),
        (["verify", "."], "not a finished dataset"),
        (["leaderboard", "."], "has no submissions"),
    ],
)
def test_errors_are_brief_and_have_no_traceback(arguments, message, tmp_path):
    assert message in error_of(cli(*arguments, cwd=tmp_path))


@pytest.mark.parametrize(
    ("missing", "arguments", "extra"),
    [
        ("torch", ["run", "shapes3d", "--encoder", "pixels"], "baselines"),
        ("transformers", ["run", "shapes3d", "--encoder", "random-vit"], "baselines"),
        ("distributed", ["generate", "--out", "new", "--scheduler", "tcp://127.0.0.1:1"], "distributed"),
    ],
)
def test_a_missing_extra_says_what_to_install(missing, arguments, extra, dataset, tmp_path):
    (tmp_path / "data").symlink_to(dataset.folder.parent)
    assert f'pip install ".[{extra}]"' in error_of(without([missing], *arguments, cwd=tmp_path))


def test_the_help_lists_every_readout():
    text = "".join(cli("run", "--help").stdout.split())
    assert [name for name in READOUTS if name not in text] == []


def test_every_command_argument_and_option_has_help():
    commands = typer.main.get_command(app).commands
    assert all(command.help for command in commands.values())
    assert [(name, each.name) for name, command in commands.items() for each in command.params if not each.help] == []


def test_the_help_imports_nothing_slow():
    process = without(["numpy", "msgspec", "torch", "matplotlib"], "run", "--help")
    assert process.returncode == 0, process.stderr


def test_slots_prints_both_losses(built, monkeypatch):
    monkeypatch.setattr("compbench.baselines.companions.slot_contrast.training.STEPS", 1)
    arguments = ["slots", str(built("mujoco").folder), "--encoder", "pixels", "--seeds", "1"]
    heading, _, *rows = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.splitlines()
    assert heading.endswith("6 test clips, 1 seed")
    assert sorted(row.split()[0] for row in rows) == ["with", "without"]


def test_recipes_are_listed_and_a_printed_one_is_the_same_under_a_new_name(tmp_path):
    listed = [line.split()[0] for line in cli("recipes").stdout.splitlines() if line.startswith(" ")]
    assert {"mujoco", "mujoco-pixel", "mujoco-material", "mujoco-objects", "coco"} < set(listed)
    (tmp_path / "my.toml").write_text(cli("recipes", "coco-rooms").stdout)
    expected = compbench.load_recipe("coco-rooms").to_dict() | {"name": "my"}
    assert compbench.load_recipe(tmp_path / "my.toml").to_dict() == expected


def test_the_public_names_are_the_ones_that_type_checkers_see():
    tree = ast.parse(Path(compbench.__file__).with_suffix(".pyi").read_text("utf-8"))
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert declared == set(compbench.__all__) == set(dir(compbench)) - {"__version__"}
    assert all(getattr(compbench, name).__name__ == name for name in declared)
    assert not hasattr(compbench, "scores")


@pytest.mark.parametrize("package", ["utils", "benchmark", "generators", "baselines", "leaderboard"])
def test_a_package_imports_only_itself_and_the_protocol(package):
    folder = Path(importlib.import_module(f"compbench.{package}").__file__).parent
    nodes = [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    allowed = {package, "benchmark", "parallel", "utils"} if package != "utils" else {"utils"}
    assert {module.split(".")[1] for module in modules if module.startswith("compbench.")} <= allowed
