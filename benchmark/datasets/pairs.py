"""Random access to the pairs of a dataset."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.images import Image, Regions, decode_image, decode_regions, outline_mask
from compbench.benchmark.datasets.notebook import pair_figure
from compbench.benchmark.datasets.storage import HIDDEN_LABEL, Column, Index, indexed_columns, read_columns

N_DECODE_THREADS = 4
DECODE_BATCH_SIZE = 8
MAX_PAIRS_DISPLAYED = 6
HIDDEN_CAPTION = "label hidden"


class Pair(NamedTuple):
    """A pair is a source image and one edit of it, with the labels of that edit.

    PyTorch's default collation turns a list of pairs into a `Pair` of batches. In a private test the labels are -1, and
    `regions` is all 0.

    Attributes:
        id: The id that submissions refer to the pair by.
        source: The image before the edit, as a `uint8` RGB array of shape (height, width, 3).
        edited: The image after the edit, of the same shape.
        regions: A map of the source image, of shape (height, width), with k + 1 on support k and 0 elsewhere.
        support: The index of the support that was edited.
        operation: The index of the operation that was applied.
    """

    id: str
    source: Image
    edited: Image
    regions: Regions
    support: int
    operation: int

    def _repr_html_(self) -> str | None:
        if not isinstance(self.id, str):  # torch has collated a batch.
            return None
        label = (
            HIDDEN_CAPTION if self.support == HIDDEN_LABEL else f"support {self.support}, operation {self.operation}"
        )
        return pair_figure(self.source, self.edited, self.regions, self.support, [f"{self.id}: {label}"])


@dataclass(frozen=True, eq=False, repr=False)
class Pairs(Sequence[Pair]):
    """A sequence of `Pair` objects that are decoded on demand.

    It is also a map-style dataset for PyTorch. Get one from `Dataset.pairs` or from a `Fold`. An integer index gives a
    `Pair`, and a slice gives another `Pairs`. The properties read no images.

    Attributes:
        grid: The dataset's grid of supports and operations.
        shards: The paths of the dataset's shards.
        entries: The index entry of each pair, which says where it is stored.

    Example:
        >>> pairs = compbench.open_dataset("data/mujoco").pairs("test")
        >>> pairs[0].edited.shape
        (64, 64, 3)
        >>> pairs.select(pairs.supports == 0)
        <18 pairs>
    """

    grid: Grid
    shards: tuple[Path, ...]
    entries: Index

    @property
    def ids(self) -> list[str]:
        """The id of each pair."""
        return [pair_id.decode() for pair_id in self.entries["id"].tolist()]

    @property
    def scenes(self) -> NDArray[np.intp]:
        """The scene number of each pair. Pairs with the same number share a source image."""
        return self.entries["scene"].astype(np.intp)

    @property
    def cells(self) -> NDArray[np.intp]:
        """The cell index of each pair, or -1 in a private test."""
        return self.entries["cell"].astype(np.intp)

    @property
    def supports(self) -> NDArray[np.intp]:
        """The support index of each pair, or -1 in a private test."""
        return np.where(self.cells == HIDDEN_LABEL, HIDDEN_LABEL, self.cells // len(self.grid.operations))

    @property
    def operations(self) -> NDArray[np.intp]:
        """The operation index of each pair, or -1 in a private test."""
        return np.where(self.cells == HIDDEN_LABEL, HIDDEN_LABEL, self.cells % len(self.grid.operations))

    def select(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        """Select some of the pairs.

        Args:
            which: A slice, a boolean mask or an array of positions.

        Returns:
            The selected pairs.
        """
        return replace(self, entries=self.entries[which])

    def shuffled(self, seed: int) -> Self:
        """Put the pairs in a random order.

        Args:
            seed: The seed of the permutation.

        Returns:
            A shuffled copy.
        """
        return self.select(np.random.default_rng(seed).permutation(len(self)))

    def read_bytes(self, position: int, *columns: Column) -> list[bytes]:
        """Read columns of one pair as they are stored in the shard, without decoding them.

        Args:
            position: The position of the pair in this sequence.
            *columns: The names of the columns, such as "source.png" or "json".

        Returns:
            The bytes of each column.
        """
        entry = self.entries[position]
        return read_columns(self.shards[entry["shard"]], entry, columns)

    def metadata(self, position: int) -> dict[str, Any]:
        """Read the metadata of one pair.

        Args:
            position: The position of the pair in this sequence.

        Returns:
            The pair's `json` column, which has its scene, its labels by name, its edit's parameters and its licence.
        """
        return msgspec.json.decode(self.read_bytes(position, "json")[0], type=dict[str, Any])

    def credit(self, position: int) -> str:
        """Return the attribution for one pair's photograph.

        Args:
            position: The position of the pair in this sequence.

        Returns:
            The photograph's URL and licence, or an empty string if the pair has no URL.
        """
        return photograph_credit(self.metadata(position))

    def edited_regions(self, position: int) -> Regions:
        """Read the regions of one pair's edited image.

        Args:
            position: The position of the pair in this sequence.

        Returns:
            A map that is numbered like `Pair.regions`. In a private test it is all 0.
        """
        if self.entries[position]["cell"] == HIDDEN_LABEL:
            return self[position].regions
        if "edited_regions.png" in indexed_columns(self.entries):
            return decode_regions(self.read_bytes(position, "edited_regions.png")[0])
        regions = decode_regions(self.read_bytes(position, "regions.png")[0])
        metadata = self.metadata(position)
        if metadata["edit"] == "geometry":  # Formats 1 and 2 store only the outline of an object after its edit.
            region_value = self.grid.supports.index(metadata["support"]) + 1
            regions[regions == region_value] = 0
            regions[outline_mask(metadata["outline"], len(regions)) > regions] = region_value
        return regions

    def one_per_scene(self) -> NDArray[np.intp]:
        """Return the position of one pair of each scene, in scene order, cycling through the cells."""
        _, scene_numbers, counts = np.unique(self.scenes, return_inverse=True, return_counts=True)
        picks = np.cumsum(counts) - counts + np.arange(len(counts)) % counts
        return np.lexsort((self.cells, scene_numbers))[picks]

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<{len(self)} pairs>"

    def _repr_html_(self) -> str:
        figures = []
        for position in range(min(len(self), MAX_PAIRS_DISPLAYED)):
            pair, metadata = self[position], self.metadata(position)
            label = HIDDEN_CAPTION if pair.support == HIDDEN_LABEL else self.grid.cells[self.entries[position]["cell"]]
            captions = f"{pair.id}: {label}", describe_nuisance(metadata), photograph_credit(metadata)
            figures.append(pair_figure(pair.source, pair.edited, pair.regions, pair.support, captions))
        shown = f"; the first {len(figures)} are shown" if len(figures) < len(self) else ""
        summary = f"{len(self):,} pairs of {len(np.unique(self.scenes)):,} scenes{shown}."
        return f"<div><p>{summary}</p>{''.join(figures)}</div>"

    @overload
    def __getitem__(self, position: int) -> Pair: ...
    @overload
    def __getitem__(self, position: slice) -> Self: ...
    def __getitem__(self, position: int | slice) -> Pair | Self:
        if isinstance(position, slice):
            return self.select(position)
        entry = self.entries[position]
        source, edited, regions = self.read_bytes(position, "source.png", "edited.png", "regions.png")
        pair_id, images = entry["id"].decode(), (decode_image(source), decode_image(edited))
        if entry["cell"] == HIDDEN_LABEL:
            return Pair(pair_id, *images, np.zeros(images[0].shape[:2], np.uint8), HIDDEN_LABEL, HIDDEN_LABEL)
        return Pair(pair_id, *images, decode_regions(regions), *self.grid.axes_of(int(entry["cell"])))

    def __iter__(self) -> Iterator[Pair]:
        """Yield the pairs in order, decoding ahead on threads. OpenCV releases the GIL, so they run in parallel."""
        pending: deque[Future[list[Pair]]] = deque()
        with ThreadPoolExecutor(N_DECODE_THREADS) as threads:
            for start in range(0, len(self), DECODE_BATCH_SIZE):
                pending.append(threads.submit(self._decode_batch, start))
                if len(pending) > 2 * N_DECODE_THREADS:
                    yield from pending.popleft().result()
            for batch in pending:
                yield from batch.result()

    def _decode_batch(self, start: int) -> list[Pair]:
        return [self[position] for position in range(start, min(start + DECODE_BATCH_SIZE, len(self)))]


def photograph_credit(metadata: Mapping[str, Any]) -> str:
    """Return the URL and licence in a pair's metadata, or an empty string if it has no URL."""
    return f"{metadata['url']}, {metadata['license']}" if metadata.get("url") else ""


def describe_nuisance(metadata: Mapping[str, Any]) -> str:
    """Describe what changes in a pair besides its labelled edit, for example "new view, also lamp-move"."""
    parts = ["new view"] if "shift" in metadata else []
    if isinstance(distractor := metadata.get("distractor"), dict):
        parts.append(f"also {distractor.get('region')}-{distractor.get('operation')}")
    return ", ".join(parts)
