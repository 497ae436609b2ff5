"""Encoding datasets: each distinct image once, and all the layers that are wanted in one forward pass."""

import itertools
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch

from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.cache import CacheLabel, Lease, make_room, no_room_error
from compbench.baselines.features.split_features import Features, Scaling
from compbench.baselines.features.split_images import SplitImages
from compbench.baselines.features.token_store import Records, TokenStore
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import Image
from compbench.benchmark.datasets.manifest import SPLITS, Split
from compbench.utils.errors import CompbenchError
from compbench.utils.files import DISK_FULL_ERRNOS, digest
from compbench.utils.progress import progress_bar

CACHE_VERSION = 3
CPU_BATCH, ACCELERATOR_BATCH = 4, 64
MAX_THREADS = 8
SCALING_SCENES = 8
EAGER_SPLITS: tuple[Split, ...] = ("train", "test")  # `validation` is encoded only if a readout reads it.


class FeatureExtractor:
    """Encodes datasets with one encoder. Datasets that have images in common share their tokens.

    Only an encoder whose identity is certain uses the cache. The tokens of any other last as long as the extractor.

    Args:
        encoder: The frozen encoder.
        layers: The layers to keep.
        batch_size: Images in each forward pass. By default, 4 on a CPU and 64 on an accelerator.
    """

    def __init__(self, encoder: Encoder, layers: Iterable[int], batch_size: int | None = None) -> None:
        if batch_size is not None and batch_size < 1:
            raise CompbenchError(f"the batch size must be at least 1, not {batch_size}.")
        self.encoder, self.layers = encoder, sorted(set(layers))
        self.batch_size = batch_size or (CPU_BATCH if encoder.device.type == "cpu" else ACCELERATOR_BATCH)
        self.is_cached = encoder.identity is not None
        self._splits: dict[tuple[Path, Split], SplitImages] = {}
        self._stores: dict[int, dict[int, TokenStore]] = {}
        self._leases: list[Lease] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Release the cache entries, and bring the cache back within its limit."""
        for lease in self._leases:
            lease.release()
        if self._leases:
            make_room(0)

    def reserve(self, datasets: Iterable[Dataset]) -> None:
        """Make sure, before any work is done, that there is room for the tokens of all these datasets."""
        self._make_room([(dataset, split) for dataset in datasets for split in EAGER_SPLITS])

    def encode(self, dataset: Dataset) -> None:
        """Encode the training and test images whose tokens are missing at any of the layers."""
        for split in EAGER_SPLITS:
            self._encode_split(dataset, split)

    def features(self, dataset: Dataset, layer: int) -> dict[Split, Features]:
        """Return the features of each split at one of the layers, after encoding any that are missing."""
        self.encode(dataset)
        store, train = self._stores_of(dataset)[layer], self._split(dataset, "train")
        # Source images have no label and belong to every fold, so no held-out cell can affect the scaling.
        rows = train.source_rows[np.unique(train.pairs.scenes, return_index=True)[1][:SCALING_SCENES]]
        scaling = Scaling.of(store.read([train.keys[row] for row in rows]).unpack())
        return {
            split: Features(
                self._split(dataset, split),
                store,
                scaling,
                self.encoder.device,
                partial(self._encode_split, dataset, split),
            )
            for split in SPLITS
        }

    def _split(self, dataset: Dataset, split: Split) -> SplitImages:
        if (dataset.folder, split) not in self._splits:
            self._splits[dataset.folder, split] = SplitImages(dataset.pairs(split))
        return self._splits[dataset.folder, split]

    def _stores_of(self, dataset: Dataset) -> dict[int, TokenStore]:
        """Return each layer's store for the dataset's image size. One image is encoded to find the tokens' shapes."""
        size = dataset.manifest.size
        if size not in self._stores:
            outputs = self.encoder.encode([self._split(dataset, "train").load(0)], self.layers)
            self._stores[size] = {
                layer: TokenStore((tokens.shape[1], tokens.shape[2]), self._lease(layer, size))
                for layer, tokens in zip(self.layers, outputs, strict=True)
            }
        return self._stores[size]

    def _lease(self, layer: int, size: int) -> Lease | None:
        if not self.is_cached:
            return None
        model, precision = digest(self.encoder.identity), self.encoder.precision
        label = CacheLabel(self.encoder.name, precision, layer, size, model[:8])
        self._leases.append(Lease(digest(CACHE_VERSION, model, precision, layer, size), label))
        return self._leases[-1]

    def _make_room(self, splits: Sequence[tuple[Dataset, Split]]) -> None:
        wanted: dict[TokenStore, set[bytes]] = {}
        for dataset, split in splits:
            for store in self._stores_of(dataset).values():
                wanted.setdefault(store, set()).update(self._split(dataset, split).keys)
        needed = sum(store.bytes_missing(keys) for store, keys in wanted.items())
        if not needed:
            return
        if self.is_cached:
            make_room(needed)
        elif needed > (free := shutil.disk_usage(tempfile.gettempdir()).free):
            raise no_room_error(needed, free, Path(tempfile.gettempdir()), "TMPDIR")

    def _encode_split(self, dataset: Dataset, split: Split) -> None:
        images, stores = self._split(dataset, split), self._stores_of(dataset)
        missing = {
            row: missing_layers
            for row, key in enumerate(images.keys)
            if (missing_layers := tuple(layer for layer, store in stores.items() if key not in store))
        }
        if not missing:
            return
        self._make_room([(dataset, split)])
        self.encoder.prepare(dataset.manifest.size)
        layers, rows = sorted(set(itertools.chain(*missing.values()))), list(missing)
        batches = list(itertools.batched(rows, self.batch_size, strict=False))

        def load(batch: Sequence[int]) -> list[Image]:
            return [images.load(row) for row in batch]

        def encode(batch: Sequence[int], loaded: list[Image]) -> list[Records]:
            outputs = dict(zip(layers, self.encoder.encode(loaded, layers), strict=True))
            if any(tokens.shape[1:] != stores[layer].token_shape for layer, tokens in outputs.items()):
                raise CompbenchError(f"the encoder {self.encoder.name} returned tokens of more than one shape.")
            keys = [images.keys[row] for row in batch]
            return [stores[layer].records(keys, tokens) for layer, tokens in outputs.items()]

        title = f"encoding {dataset.name} {split}"
        with progress_bar(title, len(rows), "images") as bar, closing(self._pipeline(load, encode, batches)) as encoded:
            for records in encoded:
                for layer, each in zip(layers, records, strict=True):
                    self._append(stores[layer], each)
                bar.update(len(records[0]))

    def _pipeline[T, U](
        self, load: Callable[[T], list[Image]], encode: Callable[[T, list[Image]], U], batches: Sequence[T]
    ) -> Generator[U]:
        """Load and encode the batches in order, using other threads where that is safe."""
        n_cores = torch.get_num_threads()
        n_threads = min(n_cores, MAX_THREADS)
        if not (self.encoder.is_thread_safe and self.encoder.device.type == "cpu"):
            # Only decoding leaves this thread: MPS, and users' code, may crash when called from two.
            with ThreadPoolExecutor(n_threads) as pool:
                yield from map(encode, batches, _map_ahead(pool, load, batches, n_threads), strict=True)
            return
        # Small batches side by side keep a CPU busier than one batch spread over its cores.
        try:
            with ThreadPoolExecutor(
                n_threads, initializer=torch.set_num_threads, initargs=(n_cores // n_threads,)
            ) as pool:
                yield from _map_ahead(pool, lambda batch: encode(batch, load(batch)), batches, 2 * n_threads)
        finally:
            torch.set_num_threads(n_cores)

    def _append(self, store: TokenStore, records: Records) -> None:
        try:
            store.append(records)
        except OSError as error:
            if error.errno not in DISK_FULL_ERRNOS:
                raise
            folder, variable = (
                (store.folder, "COMPBENCH_CACHE") if self.is_cached else (tempfile.gettempdir(), "TMPDIR")
            )
            raise CompbenchError(f"{folder} is out of room. Set {variable} to a folder on a larger disk.") from None


def extract_features(dataset: Dataset, encoder: Encoder) -> dict[Split, Features]:
    """Return the features of each split at the encoder's chosen layer, or else at its last."""
    encoder.prepare(dataset.manifest.size)
    return FeatureExtractor(encoder, [encoder.default_layer]).features(dataset, encoder.default_layer)


def _map_ahead[T, U](
    pool: ThreadPoolExecutor, function: Callable[[T], U], items: Iterable[T], ahead: int
) -> Iterator[U]:
    """Like `pool.map`, but with at most `ahead` results waiting in memory."""
    pending: deque[Future[U]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
