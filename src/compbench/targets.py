"""The datasets that a run is asked for: opening them, generating missing ones, and their default readouts."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import compbench
from compbench.benchmark.catalog import Catalog
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.manifest import MANIFEST_FILE
from compbench.benchmark.suites import SUITES, DatasetRequest, Suite, expand_suites

DOWNLOADED_SOURCES = ("coco", "shapes3d")

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    """An open dataset, and the suite that it was asked for in, if any."""

    dataset: Dataset
    suite: Suite | None

    @property
    def readout(self) -> str:
        """The name of the default readout."""
        is_furniture = self.dataset.manifest.recipe.get("source", {}).get("kind") == "furniture"
        return (self.suite or SUITES["core" if is_furniture else "paper"]).readout

    @property
    def seeds(self) -> int:
        """The default number of seeds."""
        return self.suite.seeds if self.suite else Suite.seeds


def expand_targets(given: Iterable[Dataset | Suite | PathLike]) -> list[Dataset | DatasetRequest]:
    """Replace each suite by its datasets. Nothing is opened yet."""
    return [each for item in given for each in ([item] if isinstance(item, Dataset) else expand_suites([item]))]


def open_targets(requests: Sequence[Dataset | DatasetRequest], data: PathLike) -> list[Target]:
    """Open the datasets. Missing ones are generated first, provided that all of them can be without a download."""
    catalog = Catalog(data)
    missing = [each for each in requests if isinstance(each, DatasetRequest) and not _exists(each.dataset, catalog)]
    for recipe in [_recipe_of(request, catalog) for request in {each.dataset: each for each in missing}.values()]:
        logger.info("Generating %s in %s.", recipe.name, data)
        compbench.generate(recipe, data)
    catalog = Catalog(data)
    return [
        Target(each, None) if isinstance(each, Dataset) else Target(catalog.open(each.dataset), each.suite)
        for each in requests
    ]


def _exists(name: str, catalog: Catalog) -> bool:
    has_manifest = any((folder / MANIFEST_FILE).is_file() for folder in (catalog.folder / name, Path(name)))
    return has_manifest or any(dataset.name == name.strip().casefold() for dataset in catalog.datasets)


def _recipe_of(request: DatasetRequest, catalog: Catalog) -> "compbench.Recipe":
    is_known = request.recipe.lower() in compbench.built_in_recipes() or Path(request.recipe).is_file()
    if not is_known or (catalog.folder / MANIFEST_FILE).is_file():
        catalog.open(request.dataset)  # Says that there is no such dataset, and which there are.
    recipe = compbench.load_recipe(request.recipe)
    if recipe.source["kind"] in DOWNLOADED_SOURCES and recipe.input is None:
        raise CompbenchError(
            f"there is no dataset {recipe.name!r} in {catalog.folder}, and it needs a download. "
            f"Build it with `compbench generate {request.recipe}`, or point --data at its folder."
        )
    return recipe
