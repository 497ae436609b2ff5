"""A dataset on disk, and its folds."""

import base64
import html
import io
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
from compbench.benchmark.datasets.labels import LABELS_FILE, AnswerKey, Labels, parse_labels, usual_key_file
from compbench.benchmark.datasets.manifest import SPLITS, Manifest, Split, read_manifest
from compbench.benchmark.datasets.samples import Index, index_file
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.files import PathLike, read_checked

if TYPE_CHECKING:
    from compbench.benchmark.datasets.pairs import Pairs


@dataclass(frozen=True)
class Fold:
    """The task with some cells held out: `train` and `validation` lack them, and `test` has every cell."""

    held_out: str
    """The fold's name, which for a single cell is the cell's."""
    train: "Pairs"
    validation: "Pairs"
    test: "Pairs"
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    folder: Path
    manifest: Manifest = field(repr=False)
    key: Path | None = None
    """The answer key of a private test, or a folder that has it. By default, `answer-keys` beside the dataset."""

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @cached_property
    def grid(self) -> Grid:
        return self.manifest.grid

    @cached_property
    def fold_cells(self) -> FoldCells:
        return self.manifest.fold_cells

    @cached_property
    def test_ids(self) -> list[str]:
        return [pair_id.decode() for pair_id in self._test_index["id"].tolist()]

    @cached_property
    def test_positions(self) -> dict[str, int]:
        return {pair_id: position for position, pair_id in enumerate(self.test_ids)}

    @property
    def key_file(self) -> Path:
        usual = usual_key_file(self.folder.resolve(), self.name, self.fingerprint)
        return usual if self.key is None else self.key / usual.name if self.key.is_dir() else self.key

    @property
    def has_test_labels(self) -> bool:
        return not self.manifest.is_private or self.key_file.is_file()

    @cached_property
    def test_labels(self) -> Labels:
        labels = self.answer_key().labels if self.manifest.is_private else self._read_checked(LABELS_FILE).decode()
        answers = parse_labels(self.grid, labels)
        if answers.ids != self.test_ids:
            raise self._damaged(self.folder / index_file("test"))
        return answers

    def answer_key(self) -> AnswerKey:
        if not self.has_test_labels:
            raise CompbenchError(
                f"{self.name} has a private test, and its answer key is not at {self.key_file}. "
                "Only its host can score it; if that is you, put the key there or pass it with --key."
            )
        if (content := read_checked(self.key_file, self.manifest.answer_key_sha256)) is None:
            raise CompbenchError(f"{self.key_file} is not the answer key of {self.folder}, or it has been changed.")
        return msgspec.json.decode(content, type=AnswerKey)

    def pairs(self, split: Split) -> "Pairs":
        """All the pairs of a split, with the cells mixed. `test` is in the order of its shards."""
        from compbench.benchmark.datasets.pairs import Pairs  # Needs OpenCV, which scoring does without.

        if split not in SPLITS:
            raise CompbenchError(f"unknown split {split!r}. Known: {', '.join(SPLITS)}")
        shards = tuple(self.folder / shard.path for shard in self.manifest.shards)
        for path, shard in zip(shards, self.manifest.shards, strict=True):
            if shard.split == split and (not path.is_file() or path.stat().st_size != shard.bytes):
                raise self._damaged(path)
        return Pairs(self.grid, shards, self._test_index if split == "test" else self._index(split))

    def fold_name(self, given: str) -> str:
        if (name := given.strip().casefold()) not in self.fold_cells:
            raise CompbenchError(unknown_name("fold" if self.manifest.folds else "cell", given, self.fold_cells))
        return name

    def trains_on(self, fold: str, pairs: "Pairs") -> NDArray[np.bool_]:
        """Which of these pairs of `train` or `validation` the fold has. As for `load_dataset`, folders decide."""
        parts = self.manifest.parts
        left_out = {parts[cell] for cell in self.fold_cells[fold]}
        kept = np.array([PurePosixPath(shard.path).parent.name not in left_out for shard in self.manifest.shards])
        return kept.take(pairs.entries["shard"].astype(np.intp))

    def fold(self, held_out: str) -> Fold:
        name = self.fold_name(held_out)
        *training, test = self._splits
        train, validation = (pairs.select(self.trains_on(name, pairs)) for pairs in training)
        return Fold(name, train, validation, test, tuple(self.grid.cells[cell] for cell in self.fold_cells[name]))

    @property
    def folds(self) -> list[Fold]:
        return [self.fold(name) for name in self.fold_cells]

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
    def _splits(self) -> list["Pairs"]:
        return [self.pairs(split) for split in SPLITS]

    @cached_property
    def _test_index(self) -> Index:
        return self._index("test")

    def _index(self, split: Split) -> Index:
        index: Index = np.load(io.BytesIO(self._read_checked(index_file(split))))
        return index

    def _read_checked(self, name: str) -> bytes:
        if (content := read_checked(self.folder / name, self.manifest.files.get(name))) is None:
            raise self._damaged(self.folder / name)
        return content

    def _damaged(self, path: Path) -> CompbenchError:
        advice = "Restore it, or run the `compbench generate` command that made it again, with --overwrite."
        if self.manifest.is_private:
            advice = (
                "Get it from the host again. If you are the host, run the `compbench generate` command that made it "
                "again, with --overwrite: that rebuilds it from its answer key, so entries stay valid."
            )
        return CompbenchError(f"{path} is missing or is not what the manifest records. {advice}")


def open_dataset(folder: PathLike, key: PathLike | None = None) -> Dataset:
    """Open a dataset that `compbench generate` made.

    Args:
        folder: Its folder, such as `data/mujoco`, or its address on the Hub, `hf://datasets/OWNER/NAME`.
        key: The answer key of a private test, or a folder of keys. The default is `answer-keys` beside the dataset.
    """
    folder = local_folder(folder)
    return Dataset(folder.absolute(), read_manifest(folder), None if key is None else Path(key).absolute())
