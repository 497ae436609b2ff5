"""Reading pairs, in any order."""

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
from compbench.benchmark.datasets.samples import HIDDEN, Index, Member, indexed_members, read_members

DECODE_THREADS = 4
PAIRS_PER_DECODE = 8
PAIRS_DISPLAYED = 6
HIDDEN_CAPTION = "label hidden"


class Pair(NamedTuple):
    """A source image and one edit of it. torch's default collation makes batches of these.

    In a private test the labels are -1, and `regions` is all 0.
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
        label = HIDDEN_CAPTION if self.support == HIDDEN else f"support {self.support}, operation {self.operation}"
        return pair_figure(self.source, self.edited, self.regions, self.support, [f"{self.id}: {label}"])


@dataclass(frozen=True, eq=False, repr=False)
class Pairs(Sequence[Pair]):
    """A sequence of pairs that are decoded on demand; also a map-style dataset for torch."""

    grid: Grid
    shards: tuple[Path, ...]
    entries: Index

    @property
    def ids(self) -> list[str]:
        return [pair_id.decode() for pair_id in self.entries["id"].tolist()]

    @property
    def scenes(self) -> NDArray[np.intp]:
        """A number for each pair, equal where pairs share a source image."""
        return self.entries["scene"].astype(np.intp)

    @property
    def cells(self) -> NDArray[np.intp]:
        return self.entries["cell"].astype(np.intp)

    @property
    def supports(self) -> NDArray[np.intp]:
        return np.where(self.cells == HIDDEN, HIDDEN, self.cells // len(self.grid.operations))

    @property
    def operations(self) -> NDArray[np.intp]:
        return np.where(self.cells == HIDDEN, HIDDEN, self.cells % len(self.grid.operations))

    def select(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        """The pairs that a slice, a boolean mask or an array of positions picks."""
        return replace(self, entries=self.entries[which])

    def shuffled(self, seed: int) -> Self:
        return self.select(np.random.default_rng(seed).permutation(len(self)))

    def stored(self, position: int, *members: Member) -> list[bytes]:
        """Members of one pair as they are in the shard, not decoded."""
        entry = self.entries[position]
        return read_members(self.shards[entry["shard"]], entry, members)

    def metadata(self, position: int) -> dict[str, Any]:
        """The pair's scene, labels by name, edit parameters and licence."""
        return msgspec.json.decode(self.stored(position, "json")[0], type=dict[str, Any])

    def credit(self, position: int) -> str:
        """The URL and the licence of the pair's photograph, or an empty string if it has no URL."""
        return photograph_credit(self.metadata(position))

    def edited_regions(self, position: int) -> Regions:
        """The regions of the edited image, numbered like `Pair.regions`. In a private test they are all 0."""
        if self.entries[position]["cell"] == HIDDEN:
            return self[position].regions
        if "edited_regions.png" in indexed_members(self.entries):
            return decode_regions(self.stored(position, "edited_regions.png")[0])
        regions = decode_regions(self.stored(position, "regions.png")[0])
        metadata = self.metadata(position)
        if metadata["edit"] == "geometry":  # Formats 1 and 2 store only the outline of an object after its edit.
            label = self.grid.supports.index(metadata["support"]) + 1
            regions[regions == label] = 0
            regions[outline_mask(metadata["outline"], len(regions)) > regions] = label
        return regions

    def one_of_each_scene(self) -> NDArray[np.intp]:
        """A position for each scene, in order, with the cells taking turns."""
        _, ranks, counts = np.unique(self.scenes, return_inverse=True, return_counts=True)
        picks = np.cumsum(counts) - counts + np.arange(len(counts)) % counts
        return np.lexsort((self.cells, ranks))[picks]

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<{len(self)} pairs>"

    def _repr_html_(self) -> str:
        figures = []
        for position in range(min(len(self), PAIRS_DISPLAYED)):
            pair, metadata = self[position], self.metadata(position)
            label = HIDDEN_CAPTION if pair.support == HIDDEN else self.grid.cells[self.entries[position]["cell"]]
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
        source, edited, regions = self.stored(position, "source.png", "edited.png", "regions.png")
        common = entry["id"].decode(), decode_image(source), decode_image(edited)
        if entry["cell"] == HIDDEN:
            return Pair(*common, np.zeros(common[1].shape[:2], np.uint8), HIDDEN, HIDDEN)
        return Pair(*common, decode_regions(regions), *self.grid.axes_of(int(entry["cell"])))

    def __iter__(self) -> Iterator[Pair]:
        """Decode a little ahead on threads, as OpenCV releases the GIL."""
        ahead: deque[Future[list[Pair]]] = deque()
        with ThreadPoolExecutor(DECODE_THREADS) as threads:
            for start in range(0, len(self), PAIRS_PER_DECODE):
                ahead.append(threads.submit(self._decode_from, start))
                if len(ahead) > 2 * DECODE_THREADS:
                    yield from ahead.popleft().result()
            for batch in ahead:
                yield from batch.result()

    def _decode_from(self, start: int) -> list[Pair]:
        return [self[position] for position in range(start, min(start + PAIRS_PER_DECODE, len(self)))]


def photograph_credit(metadata: Mapping[str, Any]) -> str:
    return f"{metadata['url']}, {metadata['license']}" if metadata.get("url") else ""


def describe_nuisance(metadata: Mapping[str, Any]) -> str:
    """Say what changes in a pair besides the edit that its label names, such as "also lamp-move"."""
    parts = ["new view"] if "shift" in metadata else []
    if isinstance(distractor := metadata.get("distractor"), dict):
        parts.append(f"also {distractor.get('region')}-{distractor.get('operation')}")
    return ", ".join(parts)
