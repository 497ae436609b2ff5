"""A recipe: all that defines a dataset."""

import re
import typing
from collections.abc import Iterable
from functools import cached_property
from random import Random
from typing import Annotated, Any, TypeVar

import msgspec

from compbench.benchmark.datasets.folds import FoldCells, even_folds, named_folds
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.manifest import Axis, DatasetName, ValueName
from compbench.benchmark.datasets.promises import EditKind
from compbench.benchmark.datasets.samples import Member, stored_members
from compbench.generators.operations import OPERATIONS, Operation, Rearrangement
from compbench.generators.sources import source_type
from compbench.generators.sources.interface import Source
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.plugins import code_digest, import_subclass, is_import_path

GENERATOR_VERSION = 1  # Raise it whenever a recipe would give other edits, ids or splits.
MAX_FOLDS = 256
MAX_REGIONS = 255  # They are marked in 8 bits.

Table = TypeVar("Table", bound=msgspec.Struct)
Strength = Annotated[float, msgspec.Meta(gt=0, le=1)]

_HINTS = {
    "name": "A name has letters, digits, - and _, and at most 64 of them.",
    "supports": "An axis lists 2 to 16 names, each of letters, digits and _.",
    "operations": "An axis lists 2 to 16 names, each of letters, digits and _.",
    "strength": "A strength is above 0 and at most 1: one number, or a table of them by operation.",
    "held_out": 'Give a number of cells, or list the folds, such as [["floor-hue", "wall-invert"]].',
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
    held_out: (
        Annotated[int, msgspec.Meta(ge=1)]
        | Annotated[tuple[tuple[str, ...], ...], msgspec.Meta(min_length=1, max_length=MAX_FOLDS)]
    ) = 1
    """How many cells each fold holds out, or each fold's cells."""
    random_split: bool = False
    """A control: folds lack as many training pairs as they would, but random ones."""
    strength: Strength | dict[str, Strength] = 1.0
    distractor_edits: bool = False
    """Each pair also edits a region that is not a support."""
    viewpoint_shift: bool = False
    """The edited image has another viewpoint and other lighting."""
    plugins: dict[ValueName, str] = {}
    """The user's own operations, each as `module:attribute`."""
    input: str | None = None
    """Where the source's files are on this machine. It is neither published nor part of the fingerprint."""

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.supports, self.operations)

    @cached_property
    def fold_cells(self) -> FoldCells:
        if isinstance(self.held_out, int):
            return even_folds(self.grid, self.held_out)
        return named_folds(self.grid, (map(self.grid.cell_index, cells) for cells in self.held_out))

    @cached_property
    def settings(self) -> Source:
        fields = {key: value for key, value in self.source.items() if key != "kind"}
        return parse_table(fields, source_type(str(self.source.get("kind", ""))), " in [source]")

    @cached_property
    def operation_types(self) -> dict[str, type[Operation]]:
        known = OPERATIONS | {name: import_subclass(path, Operation) for name, path in self.plugins.items()}
        _require_known("operation", self.operations, known)
        return {name: known[name] for name in self.operations}

    @cached_property
    def distractors(self) -> tuple[str, ...]:
        """The regions that distractor edits change: all that the source offers and that are not supports."""
        offered = (*self.settings.supports(), *self.settings.distractors()) if self.distractor_edits else ()
        return tuple(name for name in offered if name not in self.supports)

    @cached_property
    def regions(self) -> tuple[str, ...]:
        """The names of the regions that a source has to mark in each scene, in order."""
        return self.supports + self.distractors

    @cached_property
    def columns(self) -> tuple[Member, ...]:
        """What each pair stores. It has the edited image's regions wherever they can differ from the source's."""
        has_geometry = any(self.edit_kind(name) == "geometry" for name in self.operations)
        return stored_members(has_geometry or self.viewpoint_shift, self.distractor_edits)

    def summary_of(self, operation: str) -> str:
        return self.settings.own_operations.get(operation, self.operation_types[operation].summary)

    def strength_of(self, operation: str) -> float:
        return self.strength.get(operation, 1.0) if isinstance(self.strength, dict) else self.strength

    def edit_kind(self, operation: str) -> EditKind:
        return edit_kind(self.operation_types[operation], operation in self.material_operations)

    def draw_operation(self, name: str, rng: Random) -> Operation:
        operation, strength = self.operation_types[name].draw(rng, self.size), self.strength_of(name)
        if strength == 1:
            return operation
        if name in self.settings.own_operations or (weaker := operation.weakened(strength)) is None:
            where = " in this source, which fixes its parameters" if name in self.settings.own_operations else ""
            raise CompbenchError(
                f"`strength` does not apply to `{name}`{where}. Give it as a table of the other operations."
            )
        return weaker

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
        """As it is published, so without a secret seed or a local path, and with a digest of any plugin's code."""
        source = {"kind": self.source["kind"], **msgspec.to_builtins(self.settings)}
        fields = msgspec.to_builtins(msgspec.structs.replace(self, input=None)) | {"source": source}
        if self.private_test:
            fields.pop("seed", None)
        if self.strength == 1:  # msgspec tells a default float only by its identity.
            fields.pop("strength", None)
        if paths := sorted(filter(is_import_path, [source["kind"], *self.plugins.values()])):
            fields["plugin_code"] = {path: code_digest(path) for path in paths}
        return msgspec.json.decode(msgspec.json.encode(fields), type=dict[str, Any])

    def check(self) -> None:
        for axis in (self.supports, self.operations):
            if len(set(axis)) < len(axis):
                raise CompbenchError(f"a name is listed twice in {list(axis)}.")
        if self.private_test and self.seed:
            raise CompbenchError("a private test draws a secret seed of its own. Leave the seed out.")
        if taken := sorted(self.plugins.keys() & OPERATIONS.keys()):
            raise CompbenchError(f"{taken[0]} is a built-in operation. Give your own another name.")
        _require_known("support", self.supports, self.settings.supports())
        _require_known("entry in material_operations", self.material_operations, self.operations)
        _require_known("entry in strength", self.strength if isinstance(self.strength, dict) else (), self.operations)
        if self.distractor_edits and not self.distractors:
            raise CompbenchError(
                "distractor_edits needs a region that is not a support, and the recipe lists all that its source has. "
                "Take one out of supports, or define another in [source.regions]."
            )
        if len(self.regions) > MAX_REGIONS:
            raise CompbenchError(f"there can be at most {MAX_REGIONS} supports and distractors together.")
        for name, operation in self.operation_types.items():
            self.draw_operation(name, Random(0))
            kind = self.edit_kind(name)
            if kind == "geometry" and not self.settings.has_objects:
                raise CompbenchError(f'{name} needs a source with objects, such as kind = "mujoco-objects".')
            if name in self.material_operations:
                is_geometric = kind == "geometry"
                obstacle = "it changes geometry" if is_geometric else self.settings.material_obstacle(operation, self)
                if obstacle:
                    raise CompbenchError(
                        f"{name} cannot be applied to a material: {obstacle}. Remove it from material_operations."
                    )
        assert self.fold_cells  # Working them out refuses any that leave a value unseen.


def edit_kind(operation: type[Operation], on_material: bool) -> EditKind:
    return "geometry" if issubclass(operation, Rearrangement) else "material" if on_material else "pixel"


def parse_table(table: dict[str, Any], kind: type[Table], where: str = "") -> Table:
    _require_known(f"key{where}", table, kind.__struct_fields__)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        if unknown := re.match(r"Object contains unknown field `(.*)` - at `\$\.(\w+)", str(error)):
            raise CompbenchError(unknown_name("key", unknown[1], _inner_keys(kind, unknown[2]))) from None
        key = re.search(r"at `\$\.(\w+)", str(error))
        hint = _HINTS.get(key[1], "") if key else ""
        raise CompbenchError(f"{str(error).replace('`$.', '`')}{where}. {hint}".strip()) from None


def _inner_keys(kind: type[msgspec.Struct], field: str) -> list[str]:
    """The keys of a table, or of each of the tables, that a field holds."""
    hint = typing.get_type_hints(kind)[field]
    return [key for inner in (hint, *typing.get_args(hint)) for key in getattr(inner, "__struct_fields__", ())]


def _require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise CompbenchError(unknown_name(kind, name, known))
