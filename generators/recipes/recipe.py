"""This module defines `Recipe`, and the checks that a recipe must pass."""

import re
import typing
from collections.abc import Iterable
from functools import cached_property
from random import Random
from typing import Annotated, Any

import msgspec

from compbench.benchmark.datasets.folds import FoldCells, balanced_folds, name_folds
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.manifest import Axis, DatasetName, ValueName
from compbench.benchmark.datasets.storage import Column, stored_columns
from compbench.generators.editing.thresholds import EditKind
from compbench.generators.operations import OPERATIONS, Operation, Rearrangement
from compbench.generators.sources import source_type
from compbench.generators.sources.interface import Source
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.plugins import code_digest, import_subclass, is_import_path

GENERATOR_VERSION = 1  # Raise it whenever a recipe would give other edits, ids or splits.
MAX_FOLDS = 256
MAX_REGIONS = 255  # Regions are stored as uint8.

Strength = Annotated[float, msgspec.Meta(gt=0, le=1)]

_HINTS = {
    "name": "A name has at most 64 characters, which are letters, digits, - and _.",
    "supports": "List 2 to 16 names, each made of letters, digits and _.",
    "operations": "List 2 to 16 names, each made of letters, digits and _.",
    "strength": "A strength is above 0 and at most 1: one number, or a table of them by operation.",
    "held_out": 'Give a number of cells, or list the folds, such as [["floor-hue", "wall-invert"]].',
}


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """The complete definition of a dataset.

    Get one from `load_recipe`. Its attributes are the keys of the TOML file.

    Attributes:
        name: The name of the dataset, and of its folder.
        supports: The regions that a label can name (*where*), in the order of their indices.
        operations: The edits that a label can name (*what*), in the order of their indices.
        source: The `[source]` table, with the source's `kind` and its settings.
        description: A description for the dataset card.
        material_operations: The operations that change a material and render the scene again, instead of changing
            the pixels.
        scenes: The number of scenes, or None for every usable one.
        seed: The seed of all random choices.
        size: The side of the images, in pixels.
        private_test: Whether the test labels are hidden. `generate` then replaces the seed with a secret one.
        held_out: The number of cells that each fold holds out, or the names of each fold's held-out cells.
        random_split: Whether the dataset is a control, whose folds lack random training pairs instead of whole cells.
        strength: The strength of the edits, above 0 and at most 1. It is one number, or one for each operation.
        distractor_edits: Whether each pair also edits a region that is not a support.
        viewpoint_shift: Whether the edited image has another viewpoint and other lighting.
        plugins: The user's own operations by name, each as `module:attribute`.
        input: The path of the source's files on this machine. It is neither published nor part of the fingerprint.
    """

    name: DatasetName
    supports: Axis
    operations: Axis
    source: dict[str, Any]
    description: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    material_operations: tuple[str, ...] = ()
    scenes: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    size: Annotated[int, msgspec.Meta(ge=32, le=2048)] = 224
    private_test: bool = False
    held_out: (
        Annotated[int, msgspec.Meta(ge=1)]
        | Annotated[tuple[tuple[str, ...], ...], msgspec.Meta(min_length=1, max_length=MAX_FOLDS)]
    ) = 1
    random_split: bool = False
    strength: Strength | dict[str, Strength] = 1.0
    distractor_edits: bool = False
    viewpoint_shift: bool = False
    plugins: dict[ValueName, str] = {}
    input: str | None = None

    @cached_property
    def grid(self) -> Grid:
        """The grid of supports and operations."""
        return Grid(self.supports, self.operations)

    @cached_property
    def fold_cells(self) -> FoldCells:
        """The indices of each fold's held-out cells, by the fold's name."""
        if isinstance(self.held_out, int):
            return balanced_folds(self.grid, self.held_out)
        return name_folds(self.grid, (map(self.grid.cell_index, cells) for cells in self.held_out))

    @cached_property
    def settings(self) -> Source:
        """The `Source` that the `[source]` table describes."""
        fields = {key: value for key, value in self.source.items() if key != "kind"}
        return parse_table(fields, source_type(str(self.source.get("kind", ""))), " in [source]")

    @cached_property
    def operation_types(self) -> dict[str, type[Operation]]:
        """The class of each of the recipe's operations, by name."""
        known = OPERATIONS | {name: import_subclass(path, Operation) for name, path in self.plugins.items()}
        _require_known("operation", self.operations, known)
        return {name: known[name] for name in self.operations}

    @cached_property
    def plugin_paths(self) -> list[str]:
        """The `module:attribute` of each source or operation of the user's own that the recipe names."""
        return sorted(filter(is_import_path, [self.source["kind"], *self.plugins.values()]))

    @cached_property
    def distractors(self) -> tuple[str, ...]:
        """The regions that distractor edits change, which are all the source's regions that are not supports."""
        offered = (*self.settings.supports(), *self.settings.distractors()) if self.distractor_edits else ()
        return tuple(name for name in offered if name not in self.supports)

    @cached_property
    def regions(self) -> tuple[str, ...]:
        """The regions that a source must mark in each scene: the supports, and then the distractors."""
        return self.supports + self.distractors

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns that each pair stores besides its labels.

        They include the edited image's regions whenever those can differ from the source image's.
        """
        has_geometry = any(self.edit_kind(name) == "geometry" for name in self.operations)
        return stored_columns(has_geometry or self.viewpoint_shift, self.distractor_edits)

    def summary_of(self, operation: str) -> str:
        """Describe what an operation does in this recipe.

        Args:
            operation: The operation's name.

        Returns:
            A phrase for the dataset card.
        """
        return self.settings.own_operations.get(operation, self.operation_types[operation].summary)

    def strength_of(self, operation: str) -> float:
        """Look up the strength of an operation.

        Args:
            operation: The operation's name.

        Returns:
            The strength, which is 1 unless the recipe lowers it.
        """
        return self.strength.get(operation, 1.0) if isinstance(self.strength, dict) else self.strength

    def edit_kind(self, operation: str) -> EditKind:
        """Say what an operation is applied to in this recipe.

        Args:
            operation: The operation's name.

        Returns:
            One of "pixel", "material" and "geometry".
        """
        return edit_kind(self.operation_types[operation], operation in self.material_operations)

    def draw_operation(self, name: str, rng: Random) -> Operation:
        """Draw the parameters of one edit, at the recipe's strength.

        Args:
            name: The operation's name.
            rng: The random generator to use.

        Returns:
            The operation with its parameters.

        Raises:
            CompbenchError: The recipe lowers the strength of an operation that `strength` does not apply to.
        """
        operation, strength = self.operation_types[name].draw(rng, self.size), self.strength_of(name)
        if strength == 1:
            return operation
        if name in self.settings.own_operations or (weaker := operation.weakened(strength)) is None:
            where = " in this source, which fixes its parameters" if name in self.settings.own_operations else ""
            raise CompbenchError(
                f"`strength` does not apply to `{name}`{where}. "
                "Set it only for the other operations, with a table such as strength = { hue = 0.5 }."
            )
        return weaker

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that a scene's pairs depend on, apart from the scene itself.

        Fingerprints and pair ids are derived from it. Keys with default values are left out, so that adding a key to
        `Recipe` does not change them.
        """
        fields = {key: value for key, value in self.to_dict().items() if key not in ("description", "scenes")}
        return (
            fields
            | ({"seed": self.seed} if self.private_test else {})
            | {"versions": [GENERATOR_VERSION, self.settings.version]}
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the recipe to the form that the manifest publishes.

        Returns:
            The keys that differ from their defaults, with a digest of any plugin's code. A secret seed and the local
            `input` path are left out.
        """
        source = {"kind": self.source["kind"], **msgspec.to_builtins(self.settings)}
        fields = msgspec.to_builtins(msgspec.structs.replace(self, input=None)) | {"source": source}
        if self.private_test:
            fields.pop("seed", None)
        if self.strength == 1:  # msgspec omits a default float only if it is the very same object.
            fields.pop("strength", None)
        if self.plugin_paths:
            fields["plugin_code"] = {path: code_digest(path) for path in self.plugin_paths}
        return msgspec.json.decode(msgspec.json.encode(fields), type=dict[str, Any])

    def check(self) -> None:
        """Check that the recipe's keys are consistent with each other and with its source.

        `load_recipe` calls this already.

        Raises:
            CompbenchError: The recipe is invalid.
        """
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
                "distractor_edits needs a region that is not a support, but every region of the source is a support. "
                "Remove one from supports, or define another in [source.regions]."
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
        assert self.fold_cells  # Computing the folds raises an error if any is invalid.


def edit_kind(operation: type[Operation], on_material: bool) -> EditKind:
    """Return whether an operation changes the geometry, a material or the pixels."""
    return "geometry" if issubclass(operation, Rearrangement) else "material" if on_material else "pixel"


def parse_table[Table: msgspec.Struct](table: dict[str, Any], kind: type[Table], where: str = "") -> Table:
    """Convert a TOML table to a struct, with a helpful message for any mistake.

    `where` is a phrase for the message that says where the table is, such as " in [source]".
    """
    _require_known(f"key{where}", table, kind.__struct_fields__)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        if unknown := re.match(r"Object contains unknown field `(.*)` - at `\$\.(\w+)", str(error)):
            raise CompbenchError(unknown_name_message("key", unknown[1], _inner_keys(kind, unknown[2]))) from None
        key = re.search(r"at `\$\.(\w+)", str(error))
        hint = _HINTS.get(key[1], "") if key else ""
        raise CompbenchError(f"{str(error).replace('`$.', '`')}{where}. {hint}".strip()) from None


def _inner_keys(kind: type[msgspec.Struct], field: str) -> list[str]:
    """Return the keys that are allowed in the table, or in each of the tables, that a field holds."""
    hint = typing.get_type_hints(kind)[field]
    return [key for inner in (hint, *typing.get_args(hint)) for key in getattr(inner, "__struct_fields__", ())]


def _require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise CompbenchError(unknown_name_message(kind, name, known))
