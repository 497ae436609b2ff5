"""Patch tokens on disk, in half precision. Each distinct image is encoded once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.cache import KEY_BYTES, Label, Store, features_folder
from compbench.baselines.encoders.encoder import Encoder
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import NO_ROOM, content_checksum, digest
from compbench.benchmark.images import Image, decode_image
from compbench.benchmark.manifest import SPLITS, Split
from compbench.benchmark.pairs import Pairs
from compbench.benchmark.progress import progress_bar
from compbench.benchmark.samples import Member

CACHE_VERSION = 2
CPU_BATCH, ACCELERATOR_BATCH = 4, 64
MAX_STREAMS = 8
BATCHES_PER_ROUND = 8
PROBE_IMAGES = 4


class _StoredImage(NamedTuple):
    pairs: Pairs
    position: int
    member: Member

    def key(self) -> bytes:
        return bytes.fromhex(content_checksum(self._png()))[:KEY_BYTES]

    def load(self) -> Image:
        return decode_image(self._png())

    def _png(self) -> bytes:
        return self.pairs.stored(self.position, self.member)[0]


@dataclass(frozen=True, eq=False)
class Features:
    """The tokens of one split. The file has a row for each image, and is read as needed, never held whole."""

    path: Path
    token_shape: tuple[int, int]
    scenes: NDArray[np.intp]
    source_rows: NDArray[np.intp]
    edited_rows: NDArray[np.intp]
    """All three by the pair's position in the split."""
    images: Callable[[int], tuple[Image, Image]]

    def read(self, rows: NDArray[np.intp]) -> Tensor:
        tokens = np.empty((rows.size, *self.token_shape), np.float16)
        with self.path.open("rb") as file:
            for row, target in zip(rows.ravel().tolist(), tokens, strict=True):
                file.seek(row * target.nbytes)
                if file.readinto(target.data) != target.nbytes:
                    raise CompbenchError(f"{self.path} was cut short while in use. Run the command again.")
        return torch.from_numpy(tokens).view(*rows.shape, *self.token_shape)


def extract_features(dataset: Dataset, encoder: Encoder) -> dict[Split, Features]:
    """Encode whatever the cache lacks. Datasets that have images in common share their tokens."""
    splits = {split: dataset.pairs(split) for split in SPLITS}
    store = _store_of(encoder, splits["train"])
    images: dict[bytes, _StoredImage] = {}
    keys = {split: _note_images(pairs, images) for split, pairs in splits.items()}
    if images.keys() - store.rows().keys():
        with store.locked():
            present = store.rows()
            _add(store, {key: image for key, image in images.items() if key not in present}, encoder)
    rows = store.rows()
    return {
        split: Features(
            store.tokens_file,
            store.label.token_shape,
            pairs.scenes,
            np.array([rows[source] for source, _ in keys[split]]),
            np.array([rows[edited] for _, edited in keys[split]]),
            partial(_both_images, pairs),
        )
        for split, pairs in splits.items()
    }


def _both_images(pairs: Pairs, position: int) -> tuple[Image, Image]:
    return _StoredImage(pairs, position, "source.png").load(), _StoredImage(pairs, position, "edited.png").load()


def _store_of(encoder: Encoder, train: Pairs) -> Store:
    samples = [_StoredImage(train, position % len(train), "edited.png").load() for position in range(PROBE_IMAGES)]
    probe = encoder.encode(samples)
    # A user's function may close over anything, so what it does to a few images stands in for its weights.
    behaviour = None if encoder.is_ours else content_checksum(probe.numpy().data)
    key = digest(CACHE_VERSION, encoder.identity, behaviour, encoder.precision, samples[0].shape)
    return Store(features_folder() / key[:32], Label(encoder.name, encoder.precision, (probe.shape[1], probe.shape[2])))


def _note_images(pairs: Pairs, images: dict[bytes, _StoredImage]) -> list[tuple[bytes, bytes]]:
    """Give each pair's two keys. Images are noted scene by scene, which is how training reads them."""

    def noted(position: int, member: Member) -> bytes:
        image = _StoredImage(pairs, position, member)
        images.setdefault(key := image.key(), image)
        return key

    keys: dict[int, tuple[bytes, bytes]] = {}
    scenes = pairs.scenes
    for _, positions in itertools.groupby(np.argsort(scenes, kind="stable").tolist(), scenes.__getitem__):
        scene = list(positions)
        source = noted(scene[0], "source.png")
        keys |= {position: (source, noted(position, "edited.png")) for position in scene}
    return [keys[position] for position in range(len(pairs))]


def _add(store: Store, images: dict[bytes, _StoredImage], encoder: Encoder) -> None:
    def batches() -> Iterator[tuple[list[bytes], memoryview]]:
        keys = iter(images)
        with progress_bar("encoding", len(images), "images") as bar:
            for tokens in _encode(list(images.values()), encoder):
                if tokens.shape[1:] != store.label.token_shape:
                    raise CompbenchError(f"the encoder {encoder.name} gives tokens of more than one shape.")
                yield list(itertools.islice(keys, len(tokens))), tokens.numpy().data
                bar.update(len(tokens))

    try:
        store.extend(batches())
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise CompbenchError(
            f"{store.folder} is out of room. Run `compbench cache --clear`, or set COMPBENCH_CACHE to a larger disk."
        ) from None


def _encode(images: Sequence[_StoredImage], encoder: Encoder) -> Iterator[Tensor]:
    size = CPU_BATCH if encoder.device.type == "cpu" else ACCELERATOR_BATCH

    def encode_from(start: int) -> Tensor:
        return encoder.encode([image.load() for image in images[start : start + size]])

    starts = range(0, len(images), size)
    if not encoder.is_ours:
        yield from map(encode_from, starts)
        return
    with _streams(encoder.device) as (threads, count):
        for first in range(0, len(starts), count * BATCHES_PER_ROUND):
            yield from threads.map(encode_from, starts[first : first + count * BATCHES_PER_ROUND])


@contextmanager
def _streams(device: torch.device) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Small batches side by side keep a CPU busier than one batch spread over its cores, and hide decoding on a GPU."""
    cores = torch.get_num_threads()
    count = min(cores, MAX_STREAMS if device.type == "cpu" else 2)
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,)) as threads:
            yield threads, count
    finally:
        torch.set_num_threads(cores)
