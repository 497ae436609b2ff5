"""The datasets that a workflow runs on. This module opens them, generates missing ones and gives their defaults."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import compbench
from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.manifest import MANIFEST_FILE
from compbench.benchmark.datasets.suites import SUITES, DatasetRequest, Suite, expand_suites
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike

DOWNLOADED_SOURCES = ("coco", "shapes3d")

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    """An open dataset, and the suite through which it was requested, if any."""

    dataset: Dataset
    suite: Suite | None

    @property
    def default_readout(self) -> str:
        """Return the name of the readout to use if the user names none."""
        is_furniture = self.dataset.manifest.recipe.get("source", {}).get("kind") == "furniture"
        return (self.suite or SUITES["core" if is_furniture else "paper"]).readout

    @property
    def default_seeds(self) -> int:
        """Return the number of seeds to use if the user gives none."""
        return self.suite.seeds if self.suite else Suite.seeds


def expand_targets(given: Iterable[Dataset | Suite | PathLike]) -> list[Dataset | DatasetRequest]:
    """Replace each suite by its datasets. Nothing is opened yet."""
    return [each for item in given for each in ([item] if isinstance(item, Dataset) else expand_suites([item]))]


def open_targets(requests: Sequence[Dataset | DatasetRequest], data: PathLike) -> list[Target]:
    """Open the datasets, and generate missing ones once it is certain that all the others are available."""
    catalog = Catalog(data)
    opened: dict[str, Dataset] = {}
    recipes = {}
    for request in requests:
        if isinstance(request, Dataset):
            continue
        if _needs_generating(request, catalog):
            recipes[request.dataset] = _offline_recipe(request, catalog)
        else:
            opened[request.dataset] = catalog.open(request.dataset)
    for name, recipe in recipes.items():
        logger.info("Generating %s in %s.", recipe.name, data)
        opened[name] = compbench.generate(recipe, data)
    return [
        Target(each, None) if isinstance(each, Dataset) else Target(opened[each.dataset], each.suite)
        for each in requests
    ]


def _needs_generating(request: DatasetRequest, catalog: Catalog) -> bool:
    # `data` may be one dataset's own folder, which must not get another dataset inside it.
    folders = catalog.folder, catalog.folder / request.dataset, Path(request.dataset)
    if any((folder / MANIFEST_FILE).is_file() for folder in folders):
        return False
    if any(dataset.name == request.dataset.strip().casefold() for dataset in catalog.datasets):
        return False
    return Path(request.recipe).is_file() or request.recipe.lower() in compbench.built_in_recipes()


def _offline_recipe(request: DatasetRequest, catalog: Catalog) -> compbench.Recipe:
    """Return the recipe of a missing dataset, or raise an error if generating it needs a download."""
    recipe = compbench.load_recipe(request.recipe)
    if recipe.source["kind"] in DOWNLOADED_SOURCES and recipe.input is None:
        raise CompbenchError(
            f"no dataset {recipe.name!r} in {catalog.folder}, and it needs a download. "
            f"Build it with `compbench generate {request.recipe}`, or point --data at its folder."
        )
    return recipe
