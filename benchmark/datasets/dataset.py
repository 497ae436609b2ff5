"""A generated dataset on disk, and its folds."""

from __future__ import annotations  # Otherwise inspect.signature fails on names imported only for type checking.

import base64
import html
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.folds import FoldCells
from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.hub import local_folder
from compbench.benchmark.datasets.labels import LABELS_FILE, AnswerKey, Labels, default_key_file, parse_labels
from compbench.benchmark.datasets.manifest import SPLITS, Manifest, Split, read_manifest
from compbench.benchmark.datasets.storage import Index, index_file, read_columns
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.files import PathLike, read_checked

if TYPE_CHECKING:
    from compbench.benchmark.datasets.pairs import Pairs


@dataclass(frozen=True)
class Fold:
    """A fold is the dataset with some cells held out from training.

    Attributes:
        held_out: The name of the fold. If it holds out one cell, this is the cell's name, such as "object-invert".
        train: The training pairs, without the held-out cells.
        validation: The validation pairs, without the held-out cells.
        test: The test pairs of every cell. They are the same in every fold.
        cells: The names of the held-out cells.
    """

    held_out: str
    train: Pairs
    validation: Pairs
    test: Pairs
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset of image pairs on disk. Open one with `open_dataset`.

    Files are read on first use. In a notebook, a dataset displays as a summary with a preview of its edits.

    Attributes:
        folder: The dataset's folder.
        manifest: The contents of its `manifest.json`.
        key: The answer key of a private test, or a folder of keys. None means `answer-keys` beside the dataset.
    """

    folder: Path
    manifest: Manifest = field(repr=False)
    key: Path | None = None

    @property
    def name(self) -> str:
        """The name of the dataset, such as "mujoco"."""
        return self.manifest.name

    @property
    def fingerprint(self) -> str:
        """A hash that identifies the task. A submission is valid only for the fingerprint that it records."""
        return self.manifest.fingerprint

    @cached_property
    def grid(self) -> Grid:
        """The grid, whose `supports`, `operations` and `cells` are tuples of names."""
        return self.manifest.grid

    @cached_property
    def fold_cells(self) -> FoldCells:
        """The held-out cells of each fold, as indices into `grid.cells`, by the fold's name."""
        return self.manifest.fold_cells

    @cached_property
    def test_ids(self) -> list[str]:
        """The id of each test pair, in the order of the shards."""
        return [pair_id.decode() for pair_id in self._test_index["id"].tolist()]

    @cached_property
    def test_positions(self) -> dict[str, int]:
        """The position of each test pair in `test_ids`, by its id."""
        return {pair_id: position for position, pair_id in enumerate(self.test_ids)}

    @property
    def key_file(self) -> Path:
        """The path at which the answer key of a private test is expected."""
        default = default_key_file(self.folder.resolve(), self.name, self.fingerprint)
        if self.key is None:
            return default
        return self.key / default.name if self.key.is_dir() else self.key

    @property
    def has_test_labels(self) -> bool:
        """Whether submissions can be scored: the test is public, or its answer key is present."""
        return not self.manifest.is_private or self.key_file.is_file()

    @property
    def has_test_shards(self) -> bool:
        """Whether any test shard is on disk. A copy without them can still be scored from its labels."""
        return any((self.folder / shard.path).exists() for shard in self.manifest.shards if shard.split == "test")

    @cached_property
    def test_labels(self) -> Labels:
        """The scene and the true cell of each test pair. A private test needs its answer key for this."""
        text = self.answer_key().labels if self.manifest.is_private else self.read_file(LABELS_FILE).decode()
        labels = parse_labels(self.grid, text)
        if labels.ids != self.test_ids:
            raise self._damaged_file_error(self.folder / index_file("test"))
        return labels

    def answer_key(self) -> AnswerKey:
        """Read the answer key of a private test.

        Raises:
            CompbenchError: If the key is missing, has been changed, or belongs to another dataset.
        """
        if not self.has_test_labels:
            raise CompbenchError(
                f"{self.name} has a private test, and its answer key is not at {self.key_file}. "
                "Only its host can score it; if you are the host, put the key there or pass it with --key."
            )
        if (content := read_checked(self.key_file, self.manifest.answer_key_sha256)) is None:
            raise CompbenchError(f"{self.key_file} is not the answer key of {self.folder}, or it has been changed.")
        return msgspec.json.decode(content, type=AnswerKey)

    def pairs(self, split: Split) -> Pairs:
        """Return all the pairs of a split, with no cell held out.

        Args:
            split: "train", "validation" or "test".

        Returns:
            The pairs, with the cells mixed. The test pairs are in the order of `test_ids`.

        Raises:
            CompbenchError: If the split is unknown, or one of its shards is missing or has the wrong size.
        """
        from compbench.benchmark.datasets.pairs import Pairs  # It imports OpenCV, which scoring does not need.

        if split not in SPLITS:
            raise CompbenchError(f"unknown split {split!r}. Known: {', '.join(SPLITS)}")
        for path, shard in zip(self._shard_paths, self.manifest.shards, strict=True):
            if shard.split == split and (not path.is_file() or path.stat().st_size != shard.bytes):
                raise self._damaged_file_error(path)
        return Pairs(self.grid, self._shard_paths, self._test_index if split == "test" else self._read_index(split))

    def fold_name(self, held_out: str) -> str:
        """Check and normalise the name of a fold.

        Args:
            held_out: The name as a user wrote it, in any letter case.

        Returns:
            The name as it appears in `fold_cells`.

        Raises:
            CompbenchError: If the dataset has no such fold.
        """
        if (name := held_out.strip().casefold()) not in self.fold_cells:
            raise CompbenchError(
                unknown_name_message("fold" if self.manifest.folds else "cell", held_out, self.fold_cells)
            )
        return name

    def training_mask(self, held_out: str, pairs: Pairs) -> NDArray[np.bool_]:
        """Return which training or validation pairs a fold may use.

        A pair's folder decides this, as it does for `datasets.load_dataset`. In a random-split control, its cell would
        give another result.

        Args:
            held_out: The name of the fold, as it appears in `fold_cells`.
            pairs: Pairs of this dataset's `train` or `validation` split.

        Returns:
            A boolean mask over `pairs`.
        """
        parts = self.manifest.parts
        left_out = {parts[cell] for cell in self.fold_cells[held_out]}
        is_kept = np.array([PurePosixPath(shard.path).parent.name not in left_out for shard in self.manifest.shards])
        return is_kept.take(pairs.entries["shard"].astype(np.intp))

    def fold(self, held_out: str) -> Fold:
        """Return one fold.

        Args:
            held_out: The name of the fold, which is usually that of its held-out cell.

        Returns:
            The fold, with its three splits.

        Raises:
            CompbenchError: If the dataset has no such fold.
        """
        name = self.fold_name(held_out)
        *labelled, test = self._splits
        train, validation = (pairs.select(self.training_mask(name, pairs)) for pairs in labelled)
        return Fold(name, train, validation, test, tuple(self.grid.cells[cell] for cell in self.fold_cells[name]))

    @property
    def folds(self) -> list[Fold]:
        """Every fold of the dataset. A complete submission has predictions for each."""
        return [self.fold(name) for name in self.fold_cells]

    def read_file(self, name: str) -> bytes:
        """Read one of the dataset's files that is not a shard, and verify its checksum.

        Args:
            name: The file's path in the dataset's folder, such as "test_groups.json".

        Returns:
            The file's content.

        Raises:
            CompbenchError: If the file is missing or differs from what the manifest records.
        """
        if (content := read_checked(self.folder / name, self.manifest.files.get(name))) is None:
            raise self._damaged_file_error(self.folder / name)
        return content

    def iter_test_json(self) -> Iterator[bytes]:
        """Yield the undecoded `json` column of each test pair. Unlike `pairs`, this does not import OpenCV."""
        for entry in self._test_index:
            yield read_columns(self._shard_paths[entry["shard"]], entry, ["json"])[0]

    def _repr_html_(self) -> str:
        """Show the dataset in a notebook, as a summary and the contact sheet of its edits."""
        manifest = self.manifest
        facts: dict[str, object] = {
            "supports": ", ".join(manifest.supports),
            "operations": ", ".join(manifest.operations),
            **{str(split): f"{manifest.scenes[split]:,} scenes, {manifest.pairs[split]:,} pairs" for split in SPLITS},
            "folds": len(self.fold_cells),
            "images": f"{manifest.size} × {manifest.size}",
            "fingerprint": self.fingerprint[:12],
            "folder": self.folder,
        }
        rows = "".join(f"<tr><th>{name}</th><td>{html.escape(str(value))}</td></tr>" for name, value in facts.items())
        description = html.escape(str(manifest.recipe.get("description", "")))
        page = f"<p><strong>{self.name}</strong> {description}</p><table>{rows}</table>"
        if preview := read_checked(self.folder / "preview.png", manifest.files.get("preview.png")):
            source = f"data:image/png;base64,{base64.b64encode(preview).decode()}"
            page += f'<img src="{source}" alt="A source image and its edits, for each support" style="max-width:100%">'
        return page

    @cached_property
    def _shard_paths(self) -> tuple[Path, ...]:
        return tuple(self.folder / shard.path for shard in self.manifest.shards)

    @cached_property
    def _splits(self) -> list[Pairs]:
        return [self.pairs(split) for split in SPLITS]

    @cached_property
    def _test_index(self) -> Index:
        return self._read_index("test")

    def _read_index(self, split: Split) -> Index:
        index: Index = np.load(io.BytesIO(self.read_file(index_file(split))))
        return index

    def _damaged_file_error(self, path: Path) -> CompbenchError:
        advice = "Restore it, or run the `compbench generate` command that made it again, with --overwrite."
        if self.manifest.is_private:
            advice = (
                "Get it from the host again. If you are the host, run the `compbench generate` command that made it "
                "again, with --overwrite: that rebuilds it from its answer key, so submissions stay valid."
            )
        return CompbenchError(f"{path} is missing or is not what the manifest records. {advice}")


def open_dataset(folder: PathLike, key: PathLike | None = None) -> Dataset:
    """Open a dataset that `compbench generate` made.

    Args:
        folder: Its folder, such as `data/mujoco`, or its address on the Hub, `hf://datasets/OWNER/NAME`.
        key: The answer key of a private test, or a folder of keys. The default is `answer-keys` beside the dataset.

    Returns:
        The dataset. Only its manifest has been read so far.

    Raises:
        CompbenchError: If the folder is not a finished dataset, or the download fails.

    Example:
        >>> dataset = compbench.open_dataset("data/mujoco")
        >>> dataset.grid.supports
        ('floor', 'wall', 'object')
        >>> fold = dataset.fold("object-invert")
        >>> fold.train, fold.validation, fold.test
        (<96 pairs>, <16 pairs>, <54 pairs>)
    """
    folder = local_folder(folder)
    return Dataset(folder.absolute(), read_manifest(folder), None if key is None else Path(key).absolute())
