"""The schema of `manifest.json`, which describes a dataset and lists its files."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from compbench.benchmark.datasets.folds import FoldCells
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.storage import Column, stored_columns
from compbench.utils.errors import CompbenchError

# A dataset has the lowest format that can hold it, so that older releases read all that they can read correctly.
BASE_FORMAT = 1
FOLDS_FORMAT = 2  # Adds folds other than one for each cell.
LATEST_FORMAT = 3  # Adds the edited image's regions, distractor edits and viewpoint shifts.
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
    """The manifest's record of one shard: its path, split, number of pairs, size in bytes and checksum."""

    path: InnerPath
    split: Split
    pairs: int
    bytes: int
    sha256: str


class InputRecord(msgspec.Struct, frozen=True):
    """A record of the source's input, which is enough to tell whether the input has changed.

    Attributes:
        origin: A description of where the scenes came from.
        candidates: The number of candidate scenes that were tried.
        digest: A hash of the input that was read.
    """

    origin: str
    candidates: int
    digest: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of `manifest.json`. The field names are the file's keys.

    Attributes:
        format: The version of the storage format.
        name: The name of the dataset.
        fingerprint: A hash that identifies the task. Submissions record it.
        generator_version: The version of the generation code.
        recipe: The recipe that the dataset was generated from.
        supports: The names of the grid's rows.
        operations: The names of the grid's columns.
        size: The side of each image, in pixels.
        storage: The file format of the shards.
        input: A record of the source's input.
        scenes: The number of scenes in each split.
        pairs: The number of pairs in each split.
        left_out: The number of rejected candidate scenes, by reason.
        licenses: The number of scenes under each licence.
        versions: The versions of the libraries that generated the dataset.
        shards: The shards of all splits.
        files: The checksum of each file that is not a shard, by its path.
        answer_key_sha256: The checksum of a private test's answer key.
        folds: The names of each fold's held-out cells, or None if there is one fold for each cell.
    """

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
    answer_key_sha256: str | None = None
    folds: dict[str, tuple[str, ...]] | None = None

    @property
    def is_private(self) -> bool:
        """Whether the test labels are kept in an answer key outside the dataset."""
        return bool(self.recipe.get("private_test"))

    @property
    def is_random_split(self) -> bool:
        """Whether this is a control whose folds leave out random training pairs instead of whole cells."""
        return bool(self.recipe.get("random_split"))

    @property
    def has_distractors(self) -> bool:
        """Whether each pair also has an edit of a distractor object."""
        return bool(self.recipe.get("distractor_edits"))

    @property
    def has_viewpoint_shifts(self) -> bool:
        """Whether the viewpoint changes between the two images of each pair."""
        return bool(self.recipe.get("viewpoint_shift"))

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that each pair stores, besides its labels."""
        return stored_columns(self.format > FOLDS_FORMAT, self.has_distractors)

    @property
    def fold_cells(self) -> FoldCells:
        """The held-out cells of each fold, by the fold's name."""
        grid = self.grid
        cell_names = self.folds or {cell: (cell,) for cell in grid.cells}
        return {name: tuple(map(grid.cell_index, cells)) for name, cells in cell_names.items()}

    @property
    def parts(self) -> tuple[str, ...]:
        """The subfolders of `train` and `validation`, as `part_names` returns them."""
        return part_names(self.grid, self.is_random_split)

    @property
    def grid(self) -> Grid:
        """The grid of supports and operations."""
        return Grid(self.supports, self.operations)

    @property
    def checksums(self) -> dict[str, str]:
        """The checksum of every file but the manifest, by its path."""
        return {shard.path: shard.sha256 for shard in self.shards} | self.files


def part_names(grid: Grid, is_random_split: bool) -> tuple[str, ...]:
    """Return the subfolders of `train` and `validation`, of which there is one for each cell.

    A fold that holds out cell k trains on every subfolder but the k-th. Normally that subfolder has the pairs of cell
    k. In a random-split control it has as many pairs, drawn from all the cells.
    """
    return tuple(f"part-{number + 1}" for number in range(len(grid.cells))) if is_random_split else grid.cells


class _Versioned(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    """Read and validate the manifest of the dataset in `folder`."""
    path = folder / MANIFEST_FILE
    if not path.is_file():
        raise CompbenchError(
            f"{folder} is not a finished dataset: it has no {MANIFEST_FILE}. Build one with `compbench generate`."
        )
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        if not BASE_FORMAT <= version <= LATEST_FORMAT:
            raise CompbenchError(
                f"{path} has format {version}, and this release reads up to {LATEST_FORMAT}. Upgrade compbench."
            )
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CompbenchError(f"{path} is not a compbench manifest: {error}") from None
