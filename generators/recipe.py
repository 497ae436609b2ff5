"""Recipes: the TOML files that define datasets."""

import re
import tomllib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from compbench.benchmark.errors import CompbenchError, unknown_name
from compbench.benchmark.files import PathLike
from compbench.benchmark.grid import Grid
from compbench.benchmark.manifest import Axis, DatasetName
from compbench.benchmark.text import read_text
from compbench.generators.operations import OPERATIONS
from compbench.generators.scene import Source
from compbench.generators.sources import source_type

GENERATOR_VERSION = 1  # Raise it whenever a recipe would give other edits, ids or splits.
MAX_RECIPE_BYTES = 2**20
BUILT_IN = Path(__file__).parent / "recipes"

Table = TypeVar("Table", bound=msgspec.Struct)

_FREE_TEXT_KEYS = {"description"}
_RULES = {
    "name": "A name has letters, digits, - and _, and at most 64 of them.",
    "supports": "An axis lists 2 to 16 names, each of letters, digits and _.",
    "operations": "An axis lists 2 to 16 names, each of letters, digits and _.",
}


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    name: DatasetName
    supports: Axis
    operations: Axis
    source: dict[str, Any]
    description: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    material_operations: tuple[str, ...] = ()
    scenes: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] | None = None
    """None means every usable one."""
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    size: Annotated[int, msgspec.Meta(ge=32, le=2048)] = 224
    private_test: bool = False
    """Hide the test labels. `generate` then replaces the seed with a secret one."""

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.supports, self.operations)

    @cached_property
    def settings(self) -> Source:
        fields = {key: value for key, value in self.source.items() if key != "kind"}
        return _convert(fields, source_type(str(self.source.get("kind", ""))), " in [source]")

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that a scene's pairs depend on, besides the scene. Defaults are left out, so keys can be added."""
        fields = {key: value for key, value in self.to_dict().items() if key not in ("description", "scenes")}
        return (
            fields
            | ({"seed": self.seed} if self.private_test else {})
            | {"versions": [GENERATOR_VERSION, self.settings.version]}
        )

    def to_dict(self) -> dict[str, Any]:
        """As it is published, so without a secret seed."""
        source = {"kind": self.source["kind"], **msgspec.to_builtins(self.settings)}
        fields = msgspec.to_builtins(self) | {"source": source}
        if self.private_test:
            fields.pop("seed", None)
        return msgspec.json.decode(msgspec.json.encode(fields), type=dict[str, Any])


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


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
    path = _locate(recipe)
    given = {"scenes": scenes, "seed": seed, "size": size, "private_test": private_test}
    try:
        table = _lowercased(tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path, MAX_RECIPE_BYTES))))
        table.setdefault("name", path.stem.lower())
        table |= {key: value for key, value in given.items() if value is not None}
        source = table.get("source")
        if not isinstance(source, dict) or "kind" not in source:
            raise CompbenchError('it needs a [source] table with a kind, such as kind = "mujoco".')
        if licenses is not None and "licenses" in source_type(str(source["kind"])).__struct_fields__:
            source["licenses"] = licenses
        return _checked(_convert(table, Recipe, ""))
    except tomllib.TOMLDecodeError as error:
        raise CompbenchError(f"recipe {recipe}: it is not valid TOML: {error}") from None
    except RecursionError:
        raise CompbenchError(f"recipe {recipe}: it is nested too deeply.") from None
    except CompbenchError as error:
        raise CompbenchError(f"recipe {recipe}: {error}") from None


def _locate(recipe: PathLike) -> Path:
    if str(recipe).lower() in built_in_recipes():
        return BUILT_IN / f"{str(recipe).lower()}.toml"
    if Path(recipe).is_file() or Path(recipe).suffix:
        return Path(recipe)
    raise CompbenchError(f"{unknown_name('recipe', str(recipe), built_in_recipes())}, or the path of a TOML file.")


def _lowercased(value: Any) -> Any:
    """Keys and names mean the same in any letter case."""
    if isinstance(value, dict):
        table = {}
        for key, inner in value.items():
            name = key.strip().lower()
            if name in table:
                raise CompbenchError(f"the key {name!r} is given twice, in different letter cases.")
            table[name] = inner if name in _FREE_TEXT_KEYS else _lowercased(inner)
        return table
    if isinstance(value, list):
        return [_lowercased(inner) for inner in value]
    return value.strip().lower() if isinstance(value, str) else value


def _convert(table: dict[str, Any], kind: type[Table], where: str) -> Table:
    _require_known(f"key{where}", table, kind.__struct_fields__)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        key = re.search(r"at `\$\.(\w+)", str(error))
        rule = _RULES.get(key[1], "") if key else ""
        raise CompbenchError(f"{str(error).replace('`$.', '`')}{where}. {rule}".strip()) from None


def _require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise CompbenchError(unknown_name(kind, name, known))


def _checked(recipe: Recipe) -> Recipe:
    for axis in (recipe.supports, recipe.operations):
        if len(set(axis)) < len(axis):
            raise CompbenchError(f"a name is listed twice in {list(axis)}.")
    if recipe.private_test and recipe.seed:
        raise CompbenchError("a private test draws a secret seed of its own. Leave the seed out.")
    _require_known("support", recipe.supports, recipe.settings.supports())
    _require_known("operation", recipe.operations, OPERATIONS)
    _require_known("entry in material_operations", recipe.material_operations, recipe.operations)
    if recipe.material_operations and not recipe.settings.has_materials:
        raise CompbenchError(f"the source {recipe.source['kind']} has no materials. Remove material_operations.")
    for name in recipe.material_operations:
        if not OPERATIONS[name].pointwise:
            raise CompbenchError(f"{name} cannot be done to a material. Remove it from material_operations.")
    return recipe
