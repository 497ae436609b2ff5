"""This module holds `generate`, which builds a dataset from a recipe."""

import logging
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

import msgspec

from compbench.benchmark.datasets.dataset import Dataset, open_dataset
from compbench.benchmark.datasets.labels import AnswerKey
from compbench.benchmark.datasets.manifest import MANIFEST_FILE, Storage
from compbench.benchmark.datasets.suites import Suite, expand_suites
from compbench.generators.pipeline.comparison import has_same_pairs
from compbench.generators.pipeline.rebuilding import changed_keys, check_rebuilt, find_key
from compbench.generators.pipeline.selection import input_is_unchanged, select_scenes
from compbench.generators.recipes.loading import load_recipe
from compbench.generators.recipes.recipe import GENERATOR_VERSION, Recipe
from compbench.generators.sources.interface import Input
from compbench.generators.writing.dataset_files import write_dataset
from compbench.generators.writing.output_folder import OutputFolder
from compbench.generators.writing.private_tests import secret_seed
from compbench.generators.writing.shards import SUFFIXES
from compbench.generators.writing.staging import StagingArea
from compbench.parallel.executor import Executor
from compbench.parallel.workers import RESUME_HINT, Workers
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.files import DISK_FULL_ERRNOS, PathLike

logger = logging.getLogger(__name__)


class GenerateOptions(TypedDict, total=False):
    """The keyword arguments of `generate`."""

    input: PathLike | None
    fetch_images: bool
    storage: Storage
    overwrite: bool
    workers: int | None
    scheduler: str | None
    key: PathLike | None
    new_secret: bool


@overload
def generate(  # type: ignore[overload-overlap]
    recipe: Suite | Literal["core", "core-lite", "paper"], out: PathLike = ..., **options: Unpack[GenerateOptions]
) -> list[Dataset]: ...
@overload
def generate(recipe: Recipe | PathLike = ..., out: PathLike = ..., **options: Unpack[GenerateOptions]) -> Dataset: ...
def generate(
    recipe: Recipe | Suite | PathLike = "mujoco", out: PathLike = "data", **options: Unpack[GenerateOptions]
) -> Dataset | list[Dataset]:
    """Build a dataset from a recipe, in the folder `out/<recipe's name>`.

    An interrupted build is resumed, and a finished dataset of the same recipe is left as it is. A recipe with plugins
    makes all its scenes again in both cases, because code that the plugins import may have changed.

    Args:
        recipe: A built-in recipe's name, the path of a TOML file, or the result of `load_recipe`, which can also
            change the number of scenes, the seed and the image size. For a suite, each of its datasets is built.
        out: The folder that holds the datasets.
        **options: Any of the keyword arguments below.

    Keyword Args:
        input (PathLike): A local copy of the source's files, in place of any that the recipe names. With neither, the
            official files are downloaded.
        fetch_images (bool): Whether to download the photographs that `input` lacks, from their `coco_url`.
        storage (str): The format of the shards, "webdataset" (the default) or "parquet".
        overwrite (bool): Whether to replace a dataset that is already there.
        workers (int): The number of local processes. The default is one for each core.
        scheduler (str): The address of a Dask scheduler, to use in place of local processes.
        key (PathLike): The answer key to rebuild a private dataset from, or a folder of keys. The default is
            `out/answer-keys`.
        new_secret (bool): Whether to start a new private challenge even though an earlier one has a key.

    Returns:
        The dataset, or a list of datasets for a suite.

    Raises:
        CompbenchError: The recipe or its input is invalid, or the folder holds something else and `overwrite` is off.

    Example:
        >>> recipe = compbench.load_recipe("mujoco", scenes=10, size=64)
        >>> dataset = compbench.generate(recipe, "my-data", workers=1)
        >>> dataset.name, len(dataset.pairs("train")), len(dataset.pairs("test"))
        ('mujoco', 54, 27)
    """
    if isinstance(recipe, Recipe):
        return _generate(recipe, Path(out), **options)
    requests = expand_suites([recipe])
    recipes = [load_recipe(request.recipe) for request in requests]  # Check them all before building any.
    datasets = [_generate(each, Path(out), **options) for each in recipes]
    return datasets if requests[0].suite else datasets[0]


def _generate(
    recipe: Recipe,
    out: Path,
    *,
    input: PathLike | None = None,
    fetch_images: bool = False,
    storage: Storage = "webdataset",
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    key: PathLike | None = None,
    new_secret: bool = False,
) -> Dataset:
    input = recipe.input if input is None else input
    given = Input(None if input is None else Path(input).expanduser().absolute(), fetch_images)
    if given.path is not None and not given.path.exists():
        raise CompbenchError(f"the input {input} does not exist.")
    if storage not in SUFFIXES:
        raise CompbenchError(unknown_name_message("storage", storage, SUFFIXES))
    if (key or new_secret) and not recipe.private_test:
        raise CompbenchError("--key and --new-secret apply only to a private test. Add --private-test.")
    if key and new_secret:
        raise CompbenchError("--key rebuilds an earlier challenge, and --new-secret starts another. Give only one.")
    executor, folder = Executor(workers, scheduler), out / recipe.name
    output = OutputFolder(folder)
    try:
        with output.locked():
            if output.is_occupied and not overwrite:
                difference = (
                    "is not empty"
                    if new_secret
                    else _describe_difference(output, recipe, given, storage, key, executor)
                )
                if difference:
                    raise CompbenchError(f"{folder} {difference}. Pass --overwrite to replace it, or another --out.")
                logger.info("%s is up to date.", folder)
                output.discard_work()
            else:
                may_have_key = recipe.private_test and not new_secret
                earlier = find_key(recipe, output, Path(key) if key else None) if may_have_key else None
                _build(recipe, given, storage, output, executor, earlier)
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            raise CompbenchError(
                f"cannot write {folder}: {error.strerror}. Free some disk space. {RESUME_HINT}"
            ) from None
        raise
    return open_dataset(folder, key)


def _build(
    recipe: Recipe, given: Input, storage: Storage, output: OutputFolder, executor: Executor, key: AnswerKey | None
) -> None:
    """Run the stages: select and edit the scenes, write a draft of the dataset, and move it into place."""
    with _start_workers(executor, recipe, output) as workers:
        if key:
            logger.info("Rebuilding %s from its answer key.", recipe.name)
        if recipe.private_test:
            recipe = msgspec.structs.replace(recipe, seed=key.seed if key else secret_seed(output.secret))
        staging = StagingArea(output.staging_folder, recipe)
        selection = select_scenes(recipe.settings.open(recipe, given), staging, workers)
        if key:
            check_rebuilt(key, selection, staging)
        write_dataset(selection, staging, output, storage, workers, key)
    output.commit()


def _start_workers(executor: Executor, recipe: Recipe, output: OutputFolder) -> AbstractContextManager[Workers]:
    return executor.start([output.staging_folder], partial(_check_plugins, recipe, recipe.to_dict()))


def _check_plugins(recipe: Recipe, expected: object) -> None:
    """Check that a cluster's worker has the same plugin code as the main process."""
    try:
        found = recipe.to_dict()
    except CompbenchError as error:
        raise CompbenchError(f"a Dask worker {error}. Install the plugin on every worker.") from None
    if found != expected:
        raise CompbenchError("a Dask worker has another version of a plugin. Install the same version everywhere.")


def _describe_difference(
    output: OutputFolder, recipe: Recipe, given: Input, storage: Storage, key: PathLike | None, executor: Executor
) -> str | None:
    """Describe how the folder's content differs from the requested dataset, or return None if it does not."""
    manifest = output.manifest()
    if manifest is None and (output.folder / MANIFEST_FILE).exists():
        return f"has a {MANIFEST_FILE} that is damaged, or was written by a newer compbench"
    if manifest is None:
        return "is not empty, and is not a finished dataset"
    if changed := changed_keys(recipe, manifest.recipe):
        return f"was made from another recipe (it differs in: {', '.join(sorted(changed))})"
    if manifest.generator_version != GENERATOR_VERSION:
        return "was made by another version of the generator"
    if manifest.storage != storage:
        return f"is stored as {manifest.storage}"
    if not output.is_intact():
        return "has missing or damaged files" + (", and can be rebuilt from its key" if recipe.private_test else "")
    if recipe.private_test:
        recipe = msgspec.structs.replace(recipe, seed=open_dataset(output.folder, key).answer_key().seed)
    if not input_is_unchanged(recipe.settings.open(recipe, given), recipe, manifest):
        return "was made from other input files"
    if recipe.plugin_paths and not _remakes_same_pairs(output, recipe, given, executor):
        return (
            "differs from what its plugins make now, so something that they use has changed. The fingerprint does not "
            "cover that, so edit a plugin's own module (a comment is enough) to give the new data its own fingerprint"
        )
    return None


def _remakes_same_pairs(output: OutputFolder, recipe: Recipe, given: Input, executor: Executor) -> bool:
    logger.info("%s uses plugins, so its scenes are made again to check that it is up to date.", output.folder)
    staging = StagingArea(output.staging_folder, recipe)
    with _start_workers(executor, recipe, output) as workers:
        selection = select_scenes(recipe.settings.open(recipe, given), staging, workers)
    is_same = has_same_pairs(open_dataset(output.folder), selection, staging)
    output.discard_work()
    return is_same
