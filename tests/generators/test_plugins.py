"""Operations and sources from the user's own module: the example in the docs, and what can go wrong with it."""

import os

import distributed
import pytest

import compbench
from helpers import cli, code_blocks, contents, error_of

(MODULE,) = code_blocks("docs/how-to/recipes.md", "python")
(RECIPE,) = (block for block in code_blocks("docs/how-to/recipes.md", "toml") if "[plugins]" in block)


def generate(folder, module=MODULE, recipe=RECIPE, *options):
    (folder / "tiles.py").write_text(module)
    (folder / "mine.toml").write_text(recipe)
    return cli("generate", "mine.toml", "--size", 32, *options, cwd=folder, env={"PYTHONDONTWRITEBYTECODE": "1"})


def test_plugins_work_on_every_worker_and_the_dataset_does_without_them(tmp_path):
    assert generate(tmp_path, MODULE, RECIPE, "--workers", 2).returncode == 0
    dataset = compbench.open_dataset(tmp_path / "data/mine")
    assert compbench.verify(dataset.folder, workers=1).passed
    pair = next(pair for pair in dataset.pairs("test") if (pair.support, pair.operation) == (1, 1))
    assert len(set(pair.edited[16:].ravel())) <= 4
    assert (pair.edited[:16] == pair.source[:16]).all()
    assert "rounds each channel down" in (dataset.folder / "README.md").read_text("utf-8")

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        on_cluster = "--scheduler", cluster.scheduler.address, "--out", "cluster"
        assert "cannot import tiles" in error_of(generate(tmp_path, MODULE, RECIPE, *on_cluster))
        client.run(os.chdir, tmp_path)
        assert generate(tmp_path, MODULE, RECIPE, *on_cluster).returncode == 0
    assert contents(tmp_path / "cluster/mine") == contents(dataset.folder)


def test_changed_code_is_another_task(tmp_path):
    generate(tmp_path)
    before = compbench.open_dataset(tmp_path / "data/mine").fingerprint
    changed = MODULE.replace("[2, 3]", "[2, 4]")
    assert "differs in: plugin_code" in error_of(generate(tmp_path, changed))
    generate(tmp_path, changed, RECIPE, "--overwrite")
    assert compbench.open_dataset(tmp_path / "data/mine").fingerprint != before


# The operation takes its effect from another module, which is not in the fingerprint.
WITH_HELPER = "import helper\n" + MODULE.replace("image - image % (256 // self.levels)", "helper.edit(image)")
INVERTING, HALVING = "def edit(image):\n    return 255 - image", "def edit(image):\n    return image // 2"


def generate_with_helper(folder, helper, *options):
    (folder / "helper.py").write_text(helper)
    return generate(folder, WITH_HELPER, RECIPE.replace("count = 10", "count = 16"), "--workers", 1, *options)


@pytest.mark.parametrize("options", [[], ["--private-test"]])
def test_a_dataset_is_not_up_to_date_once_code_that_a_plugin_imports_changes_any_pair(options, tmp_path):
    assert generate_with_helper(tmp_path, INVERTING, *options).returncode == 0
    before = contents(tmp_path / "data")
    assert "mine is up to date" in generate_with_helper(tmp_path, f"{INVERTING}  # The same effect.", *options).stderr
    pairs = compbench.open_dataset(tmp_path / "data/mine").pairs("validation")
    corner = pairs[0].source[0, :4].tolist()
    in_one_scene = f"def edit(image):\n    return image // 2 if image[0, :4].tolist() == {corner} else 255 - image"
    assert "differs from what its plugins make now" in error_of(generate_with_helper(tmp_path, in_one_scene, *options))
    assert contents(tmp_path / "data") == before


def test_a_resumed_run_keeps_no_scene_from_older_code_that_a_plugin_imports(tmp_path):
    fails_late = "calls = iter(range(9))\n" + INVERTING.replace("return", "next(calls)\n    return")
    assert generate_with_helper(tmp_path, fails_late).returncode != 0
    assert list(tmp_path.glob("data/.*/scenes/*/*"))
    for out in ("data", "fresh"):
        assert generate_with_helper(tmp_path, HALVING, "--out", out).returncode == 0
    assert contents(tmp_path / "data/mine") == contents(tmp_path / "fresh/mine")


def test_an_operation_that_writes_to_its_input_spoils_no_other_pair(tmp_path):
    in_place = MODULE.replace("return image - image % (256 // self.levels)", "image //= 2\n        return image")
    assert generate(tmp_path, in_place).returncode == 0
    assert all(pair.source.max() > 250 for pair in compbench.open_dataset(tmp_path / "data/mine").pairs("test"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image - image %", "image / 2 - image %", "must return a uint8 array"),
        ("(size, size), np.uint8", "(size, size), int", "regions must be a uint8 array"),
        ('f"tile-{n}"', '"tile"', "two scenes the key 'tile'"),
        ('f"tile-{n}"', "n + 1", "must each be a string"),
        ("(compbench.Operation)", "", "must name a subclass of compbench.Operation"),
        ("tiles:Tiles", "tiles:Tyles", "cannot import tiles:Tyles"),
        ("posterise =", "invert =", "invert is a built-in operation"),
        ("[plugins]", "strength = 0.5\n[plugins]", "`strength` does not apply to `posterise`"),
        ("count = 10", "cont = 10", "Did you mean 'count'"),
    ],
)
def test_a_mistake_is_explained(old, new, message, tmp_path):
    assert message in error_of(generate(tmp_path, MODULE.replace(old, new), RECIPE.replace(old, new), "--workers", 1))
