"""Suites: the datasets, the readout and the number of seeds that make up one score."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec

from compbench.benchmark.errors import CompbenchError, unknown_name
from compbench.benchmark.files import PathLike
from compbench.benchmark.manifest import DatasetName


class Suite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A list of datasets whose mean score is reported as one number."""

    name: DatasetName
    datasets: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=64)]
    readout: str = "standard"
    seeds: Annotated[int, msgspec.Meta(ge=1)] = 3
    description: str = ""


SUITES = {
    suite.name: suite
    for suite in (
        Suite(
            "core",
            ("furniture", "furniture-binding", "furniture-viewpoint"),
            description="Furnished rooms at three levels of difficulty, for ranking encoders.",
        ),
        Suite("core-lite", ("furniture-lite",), description="A small part of core, for checks during training."),
        Suite("paper", ("mujoco", "shapes3d", "coco"), "so-opf", description="The reconstruction of the paper."),
    )
}


def load_suite(suite: PathLike) -> Suite:
    """Load a built-in suite by name, or a suite of your own from a TOML file."""
    if (name := str(suite).strip().lower()) in SUITES:
        return SUITES[name]
    if not Path(suite).is_file():
        raise CompbenchError(f"{unknown_name('suite', str(suite), SUITES)}, or the path of a TOML file.")
    return msgspec.convert({"name": Path(suite).stem.lower()} | tomllib.loads(Path(suite).read_text("utf-8")), Suite)
