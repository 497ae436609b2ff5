"""`generate`: from a recipe to a finished dataset."""

import logging
from functools import partial
from pathlib import Path

import msgspec

from compbench.benchmark.dataset import Dataset, open_dataset
from compbench.benchmark.errors import CompbenchError, unknown_name
from compbench.benchmark.executor import Executor
from compbench.benchmark.files import NO_ROOM, PathLike, checksum
from compbench.benchmark.manifest import Manifest, Storage
from compbench.benchmark.workers import GO_ON
from compbench.generators.assembly import assemble
from compbench.generators.destination import Destination
from compbench.generators.privacy import secret_seed
from compbench.generators.recipe import GENERATOR_VERSION, Recipe
from compbench.generators.recipe_files import load_recipe
from compbench.generators.scene import Input
from compbench.generators.selection import input_is_unchanged, select_scenes
from compbench.generators.shards import SUFFIXES
from compbench.generators.spool import Spool

logger = logging.getLogger(__name__)


def generate(
    recipe: Recipe | PathLike = "mujoco",
    out: PathLike = "data",
    *,
    input: PathLike | None = None,
    fetch_images: bool = False,
    storage: Storage = "webdataset",
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Dataset:
    """Build the dataset `out/<recipe's name>`, or go on with an interrupted build of it.

    `recipe` is a built-in name, a TOML file, or what `load_recipe` gives, which is also the way to change the number
    of scenes, the seed or the image size. `input` is a local copy of the source's files, in place of any that the
    recipe names; with neither, they are downloaded. `scheduler` is the address of a Dask cluster to use in place of
    `workers` local processes. A finished dataset is returned as it is.
    """
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe)
    input = recipe.input if input is None else input
    given = Input(None if input is None else Path(input).expanduser().absolute(), fetch_images)
    if given.path is not None and not given.path.exists():
        raise CompbenchError(f"the input {input} does not exist.")
    if storage not in SUFFIXES:
        raise CompbenchError(unknown_name("storage", storage, SUFFIXES))
    executor = Executor(workers, scheduler)
    folder = Path(out) / recipe.name
    destination = Destination(folder)
    try:
        with destination.claimed():
            if destination.is_occupied and not overwrite:
                if difference := _difference(destination, recipe, given, storage):
                    raise CompbenchError(f"{folder} {difference}. Pass --overwrite to replace it, or another --out.")
                logger.info("%s is up to date.", folder)
                destination.discard_work()
                return open_dataset(folder)
            with executor.start([destination.spool], partial(_check_plugins, recipe, recipe.to_dict())) as pool:
                if recipe.private_test:
                    recipe = msgspec.structs.replace(recipe, seed=secret_seed(destination.secret))
                spool = Spool(destination.spool, recipe)
                selection = select_scenes(recipe.settings.open(recipe, given), spool, pool)
                assemble(selection, spool, destination, storage, pool)
            destination.publish()
    except OSError as error:
        if error.errno in NO_ROOM:
            raise CompbenchError(f"cannot write {folder}: {error.strerror}. Make room. {GO_ON}") from None
        raise
    return open_dataset(folder)


def _check_plugins(recipe: Recipe, expected: object) -> None:
    """Check that a cluster's worker reads the recipe as the main process does."""
    try:
        found = recipe.to_dict()
    except CompbenchError as error:
        raise CompbenchError(f"a Dask worker {error}. Install the plugin on every worker.") from None
    if found != expected:
        raise CompbenchError("a Dask worker has another version of a plugin. Install one version on all.")


def _difference(destination: Destination, recipe: Recipe, given: Input, storage: Storage) -> str | None:
    """How the folder's content differs from what was asked for, if it does."""
    manifest = destination.manifest()
    if manifest is None:
        return "is not empty, and is not a finished dataset"
    asked = recipe.to_dict()
    if changed := sorted(key for key in asked | manifest.recipe if asked.get(key) != manifest.recipe.get(key)):
        return f"was made from another recipe (it differs in: {', '.join(changed)})"
    if manifest.generator_version != GENERATOR_VERSION:
        return "was made by another version of the generator"
    if manifest.storage != storage:
        return f"is stored as {manifest.storage}"
    if not _is_whole(destination.folder, manifest):
        return "has missing or damaged files"
    if recipe.private_test:
        recipe = msgspec.structs.replace(recipe, seed=open_dataset(destination.folder).answer_key().seed)
    if not input_is_unchanged(recipe.settings.open(recipe, given), recipe, manifest):
        return "was made from other input files"
    return None


def _is_whole(folder: Path, manifest: Manifest) -> bool:
    return all((folder / name).is_file() for name in manifest.files) and all(
        (folder / shard.path).is_file() and checksum(folder / shard.path) == shard.sha256 for shard in manifest.shards
    )
