"""Suites: the datasets, the readout and the number of seeds that make up one score."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from compbench.benchmark.datasets.manifest import DatasetName
from compbench.utils.errors import CompbenchError, quoted, unknown_name_message
from compbench.utils.files import PathLike
from compbench.utils.plugins import is_import_path
from compbench.utils.text import read_toml

MAX_DATASETS = 64
MAX_SEEDS = 1000


@dataclass(frozen=True)
class Suite:
    """A suite is a list of datasets whose mean score is reported as one number.

    Attributes:
        name: The name of the suite in tables and on the leaderboard.
        datasets: The names of its datasets.
        readout: The readout that encoders are compared with.
        seeds: The number of seeds that each fold is trained with.
        description: One sentence on what the suite measures.
        recipes: The recipe file of each dataset that was given as a file, by dataset name.
    """

    name: str
    datasets: tuple[str, ...]
    readout: str = "standard"
    seeds: int = 3
    description: str = ""
    recipes: Mapping[str, Path] = field(default_factory=dict, hash=False)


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


class DatasetRequest(NamedTuple):
    """A request for one dataset, which the user named by itself or as part of a suite.

    Attributes:
        dataset: The name or folder to open it by.
        recipe: The name or recipe file to generate it from.
        suite: The suite that it was requested through, if any.
    """

    dataset: str
    recipe: str
    suite: Suite | None


class _SuiteFile(msgspec.Struct, forbid_unknown_fields=True):
    name: DatasetName
    datasets: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_DATASETS)]
    readout: Annotated[str, msgspec.Meta(min_length=1)] = Suite.readout
    seeds: Annotated[int, msgspec.Meta(ge=1, le=MAX_SEEDS)] = Suite.seeds
    description: str = ""


def load_suite(suite: Suite | PathLike) -> Suite:
    """Load a built-in suite, or a suite of your own.

    Args:
        suite: The name of a built-in suite, or the path of a TOML file. The file has `datasets`, a list of dataset
            names and recipe files (relative to the file), and optionally `name`, `readout`, `seeds` and `description`.

    Returns:
        The suite. If `suite` is already a `Suite`, it is returned unchanged.

    Raises:
        CompbenchError: If the name is unknown or the file is not a valid suite.

    Example:
        >>> compbench.load_suite("core").datasets
        ('furniture', 'furniture-binding', 'furniture-viewpoint')
    """
    if isinstance(suite, Suite):
        return suite
    if (name := str(suite).strip().lower()) in SUITES:
        return SUITES[name]
    if not _is_toml(suite):
        raise CompbenchError(f"{unknown_name_message('suite', str(suite), SUITES)}, or the path of a TOML file.")
    table = _read_table(Path(suite))
    try:
        return _parse_suite(table, Path(suite))
    except (CompbenchError, msgspec.ValidationError) as error:
        raise CompbenchError(f"suite {suite}: {error}") from None


def expand_suites(names: Iterable[Suite | PathLike]) -> list[DatasetRequest]:
    """Replace each suite in a list by its datasets, keeping the order and dropping repeats.

    A dataset that belongs to two of the suites is listed once for each, as their readouts and seeds may differ.

    Args:
        names: Suites, recipes and datasets, each as a name or a path. A TOML file with a `datasets` key is a suite,
            and any other is a recipe.
    """
    requests = []
    for given in names:
        if isinstance(given, Suite) or _is_suite(given):
            suite = load_suite(given)
            requests += [DatasetRequest(name, str(suite.recipes.get(name, name)), suite) for name in suite.datasets]
        else:
            requests.append(
                DatasetRequest(_recipe_name(Path(given)) if _is_toml(given) else str(given), str(given), None)
            )
    return list(dict.fromkeys(requests))


def _is_toml(name: PathLike) -> bool:
    return Path(name).suffix.lower() == ".toml" or Path(name).is_file()


def _is_suite(name: PathLike) -> bool:
    return str(name).strip().lower() in SUITES or (_is_toml(name) and "datasets" in _read_table(Path(name)))


def _recipe_name(path: Path) -> str:
    """Return the name of the dataset that a recipe file generates."""
    return str(_read_table(path).get("name", path.stem)).strip().lower()


def _read_table(path: Path) -> dict[str, Any]:
    """Read a TOML file, with its top-level keys in lower case."""
    try:
        table = read_toml(path)
    except CompbenchError as error:
        raise CompbenchError(f"{path}: {error}") from None
    lowered = {key.strip().lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise CompbenchError(f"{path}: a key is given twice, in different letter cases.")
    return lowered


def _parse_suite(table: dict[str, Any], path: Path) -> Suite:
    name = table.get("name", path.stem)
    given = msgspec.convert(table | {"name": name.strip().lower() if isinstance(name, str) else name}, _SuiteFile)
    if given.name in SUITES:
        raise CompbenchError(f"{given.name!r} is the name of a built-in suite. Set another `name`.")
    datasets, recipes = [], {}
    for item in map(str.strip, given.datasets):
        dataset = item.lower()
        if dataset.endswith(".toml"):
            file = path.parent.absolute() / Path(item).expanduser()
            if _is_suite(file):
                raise CompbenchError(f"{item} is a suite, and suites cannot be nested. List its datasets instead.")
            recipes[dataset := _recipe_name(file)] = file
        _check_dataset_name(dataset)
        if dataset in datasets:
            raise CompbenchError(f"the dataset {dataset!r} is listed twice.")
        datasets.append(dataset)
    readout = given.readout.strip() if is_import_path(given.readout) else given.readout.strip().lower()
    return Suite(given.name, tuple(datasets), readout, given.seeds, given.description, recipes)


def _check_dataset_name(name: str) -> None:
    if name in SUITES:
        raise CompbenchError(f"{name!r} is a suite, and suites cannot be nested. List its datasets instead.")
    try:
        msgspec.convert(name, DatasetName)
    except msgspec.ValidationError:
        raise CompbenchError(f"{quoted(name)} is neither a dataset name nor a recipe file ending in .toml.") from None
