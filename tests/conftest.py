import functools
import os
import shutil

import hypothesis
import options
import pytest
from playwright.sync_api import sync_playwright

import compbench
import inputs
from helpers import build

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_caches(tmp_path_factory):
    os.environ["COMPBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def source_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rendered = {compbench.load_recipe(name).source["kind"]: None for name in compbench.built_in_recipes()}
    return rendered | {
        "shapes3d": inputs.write_shapes(folder / "3dshapes.h5", inputs.shapes_labels()),
        "coco": inputs.write_coco(folder / "coco", 24),
    }


@pytest.fixture(scope="session")
def built(source_inputs, tmp_path_factory):
    """Build a small dataset of a recipe, once. Tests must not change it."""

    @functools.cache
    def build_once(recipe, scenes=20, **arguments):
        source = source_inputs[compbench.load_recipe(recipe).source["kind"]]
        return build(recipe, tmp_path_factory.mktemp("data"), source, scenes=scenes, **arguments)

    return build_once


@pytest.fixture(scope="session")
def photographs(tmp_path_factory):
    return inputs.write_coco(tmp_path_factory.mktemp("photographs") / "coco", 80)


@pytest.fixture(scope="session")
def with_options(photographs, tmp_path_factory):
    """Build a dataset of `options.RECIPES`, once. Tests must not change it."""

    @functools.cache
    def build_once(name):
        folder = tmp_path_factory.mktemp("data")
        source, size = (photographs, 48) if name.startswith("photograph") else (None, 96)
        return build(options.write_recipe(name, folder), folder, source, size=size)

    return build_once


@pytest.fixture(scope="session")
def dataset(built):
    """A 3 × 3 grid with 15 test scenes."""
    return built("shapes3d", scenes=50)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
