"""`manifest.json`: what a dataset is, and which files make it up."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from compbench.benchmark.datasets.folds import FoldCells
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.samples import Member, stored_members
from compbench.utils.errors import CompbenchError

# A dataset has the lowest format that can hold it, so that older releases read all that they can read correctly.
PLAIN_FORMAT = 1
FOLDS_FORMAT = 2  # Adds folds other than one for each cell.
FORMAT = 3  # Adds the edited image's regions, distractor edits and viewpoint shifts.
MANIFEST_FILE = "manifest.json"

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
SPLIT_TENTHS: dict[Split, int] = {"train": 6, "validation": 1, "test": 3}
Storage = Literal["webdataset", "parquet"]

# These become paths and config names, so they are kept to characters that are safe in both.
DatasetName = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}\Z")]
ValueName = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]{0,31}\Z")]
Axis = Annotated[tuple[ValueName, ...], msgspec.Meta(min_length=2, max_length=16)]
InnerPath = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*\Z")]


class Shard(msgspec.Struct, frozen=True):
    path: InnerPath
    split: Split
    pairs: int
    bytes: int
    sha256: str


class InputRecord(msgspec.Struct, frozen=True):
    """Enough about the input to tell whether it has changed."""

    origin: str
    candidates: int
    digest: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    name: DatasetName
    fingerprint: str
    generator_version: int
    recipe: dict[str, Any]
    supports: Axis
    operations: Axis
    size: int
    storage: Storage
    input: InputRecord
    scenes: dict[Split, int]
    pairs: dict[Split, int]
    left_out: dict[str, int]
    licenses: dict[str, int]
    versions: dict[str, str]
    shards: list[Shard]
    files: dict[InnerPath, str]
    """The checksum of each file that is not a shard."""
    answer_key_sha256: str | None = None
    """Only a private test has one."""
    folds: dict[str, tuple[str, ...]] | None = None
    """Each fold's held-out cells, unless there is simply a fold for each cell."""

    @property
    def is_private(self) -> bool:
        return bool(self.recipe.get("private_test"))

    @property
    def is_random_split(self) -> bool:
        return bool(self.recipe.get("random_split"))

    @property
    def has_distractors(self) -> bool:
        return bool(self.recipe.get("distractor_edits"))

    @property
    def has_shifts(self) -> bool:
        return bool(self.recipe.get("viewpoint_shift"))

    @property
    def members(self) -> tuple[Member, ...]:
        """What each pair stores, besides its labels."""
        return stored_members(self.format > FOLDS_FORMAT, self.has_distractors)

    @property
    def fold_cells(self) -> FoldCells:
        grid = self.grid
        folds = self.folds or {cell: (cell,) for cell in grid.cells}
        return {name: tuple(map(grid.cell_index, cells)) for name, cells in folds.items()}

    @property
    def parts(self) -> tuple[str, ...]:
        return part_names(self.grid, self.is_random_split)

    @property
    def grid(self) -> Grid:
        return Grid(self.supports, self.operations)

    @property
    def checksums(self) -> dict[str, str]:
        return {shard.path: shard.sha256 for shard in self.shards} | self.files


def part_names(grid: Grid, is_random_split: bool) -> tuple[str, ...]:
    """The folders of `train` and `validation`. A fold trains on all but those in the places of its held-out cells."""
    return tuple(f"part-{number + 1}" for number in range(len(grid.cells))) if is_random_split else grid.cells


class _Versioned(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    if not path.is_file():
        raise CompbenchError(
            f"{folder} is not a finished dataset: it has no {MANIFEST_FILE}. Build one with `compbench generate`."
        )
    content = path.read_bytes()
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if not PLAIN_FORMAT <= found <= FORMAT:
            raise CompbenchError(
                f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade compbench."
            )
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CompbenchError(f"{path} is not a compbench manifest: {error}") from None
