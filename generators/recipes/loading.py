"""Reading recipes from TOML: the built-in ones, and users' own."""

import re
import tomllib
from pathlib import Path
from typing import Any

from compbench.generators.recipes.recipe import Recipe, parse_table
from compbench.generators.sources import source_type
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.files import PathLike
from compbench.utils.plugins import is_import_path
from compbench.utils.text import read_text

MAX_RECIPE_BYTES = 2**20
BUILT_IN = Path(__file__).with_name("built_in")

_FREE_TEXT_KEYS = {"description", "input", "license", "plugins"}


def built_in_recipes() -> dict[str, str]:
    """Each one's description, by its name."""
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    return {name: tomllib.loads(recipe_text(name))["description"] for name in names}


def recipe_text(name: str) -> str:
    """A built-in recipe as TOML. It sets no name, so a copy takes its own file's."""
    if (path := _built_in(name)) is None:
        raise CompbenchError(unknown_name("recipe", name, built_in_recipes()))
    return path.read_text("utf-8")


def load_recipe(
    recipe: PathLike,
    *,
    scenes: int | None = None,
    seed: int | None = None,
    size: int | None = None,
    licenses: str | None = None,
    private_test: bool | None = None,
) -> Recipe:
    """Read a built-in recipe by name, or a TOML file. Arguments that are given replace the recipe's own."""
    path = _built_in(str(recipe)) or Path(recipe)
    if not (path.is_file() or path.suffix):
        raise CompbenchError(f"{unknown_name('recipe', str(recipe), built_in_recipes())}, or the path of a TOML file.")
    given = {"scenes": scenes, "seed": seed, "size": size, "private_test": private_test}
    try:
        table = _lowercased(tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path, MAX_RECIPE_BYTES))))
        if isinstance(table.get("plugins"), dict):
            table["plugins"] = {name.strip().lower(): path for name, path in table["plugins"].items()}
        table.setdefault("name", path.stem.lower())
        table |= {key: value for key, value in given.items() if value is not None}
        if isinstance(table.get("input"), str):
            table["input"] = str(path.parent.absolute() / Path(table["input"]).expanduser())
        source = table.get("source")
        if not isinstance(source, dict) or "kind" not in source:
            raise CompbenchError('it needs a [source] table with a kind, such as kind = "mujoco".')
        if licenses is not None and "licenses" in source_type(str(source["kind"])).__struct_fields__:
            source["licenses"] = licenses
        loaded = parse_table(table, Recipe)
        loaded.check()
    except tomllib.TOMLDecodeError as error:
        raise CompbenchError(f"recipe {recipe}: it is not valid TOML: {error}") from None
    except RecursionError:
        raise CompbenchError(f"recipe {recipe}: it is nested too deeply.") from None
    except CompbenchError as error:
        raise CompbenchError(f"recipe {recipe}: {error}") from None
    return loaded


def _built_in(name: str) -> Path | None:
    return next((path for path in BUILT_IN.glob("*.toml") if path.stem == name.lower()), None)


def _lowercased(value: Any) -> Any:
    """Keys and names mean the same in any letter case. Free text and a plugin's settings stay as they are."""
    if isinstance(value, dict):
        table = {}
        for key, inner in value.items():
            name = key.strip().lower()
            if name in table:
                raise CompbenchError(f"the key {name!r} is given twice, in different letter cases.")
            table[name] = inner
        is_plugin_source = is_import_path(str(table.get("kind")))
        return {
            key: inner if is_plugin_source or key in _FREE_TEXT_KEYS else _lowercased(inner)
            for key, inner in table.items()
        }
    if isinstance(value, list):
        return [_lowercased(inner) for inner in value]
    return value.strip().lower() if isinstance(value, str) else value
