"""This module reads recipes from TOML, both the built-in ones and the user's own."""

import re
import tomllib
from pathlib import Path
from typing import Any

from compbench.generators.recipes.recipe import Recipe, parse_table
from compbench.generators.sources import source_type
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.files import PathLike
from compbench.utils.plugins import is_import_path
from compbench.utils.text import read_text

MAX_RECIPE_BYTES = 2**20
BUILT_IN = Path(__file__).with_name("built_in")

_FREE_TEXT_KEYS = {"description", "input", "license", "plugins"}


def built_in_recipes() -> dict[str, str]:
    """List the built-in recipes.

    Returns:
        The description of each recipe, by its name.

    Example:
        >>> compbench.built_in_recipes()["shapes3d"]
        'Images from 3D Shapes, edited on the pixels.'
    """
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    return {name: tomllib.loads(recipe_text(name))["description"] for name in names}


def recipe_text(name: str) -> str:
    """Return a built-in recipe as TOML, as a starting point for your own.

    Args:
        name: The recipe's name.

    Returns:
        The text of the recipe. It sets no `name`, so a copy is named after its file.

    Raises:
        CompbenchError: There is no built-in recipe of that name.

    Example:
        >>> print(compbench.recipe_text("shapes3d"))
        description = "Images from 3D Shapes, edited on the pixels."
        supports = ["floor", "wall", "object"]
        ...
    """
    if (path := _built_in(name)) is None:
        raise CompbenchError(unknown_name_message("recipe", name, built_in_recipes()))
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
    """Read and check a recipe. Each keyword argument that is given replaces the recipe's own value.

    Args:
        recipe: A built-in recipe's name, or the path of a TOML file.
        scenes: The number of scenes.
        seed: The seed of all random choices.
        size: The side of the images, in pixels.
        licenses: Which photographs to use: "derivatives" for those whose licence allows edits, or "all". Sources that
            have no `licenses` setting ignore it.
        private_test: Whether to hide the test labels, in order to host a challenge.

    Returns:
        The recipe, which can be passed to `generate`.

    Raises:
        CompbenchError: The recipe cannot be read, or is invalid.

    Example:
        >>> recipe = compbench.load_recipe("mujoco", scenes=100)
        >>> recipe.supports, recipe.operations, recipe.scenes
        (('floor', 'wall', 'object'), ('hue', 'invert', 'pattern'), 100)
    """
    path = _built_in(str(recipe)) or Path(recipe)
    if not (path.is_file() or path.suffix):
        raise CompbenchError(
            f"{unknown_name_message('recipe', str(recipe), built_in_recipes())}, or the path of a TOML file."
        )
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
    """Convert keys and names to lower case, but leave free text and a plugin's settings as they are."""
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
