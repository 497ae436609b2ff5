"""Patch tokens on disk, in half precision. Each distinct image is encoded once."""

import errno
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.cache import LABEL_FILE, Label, features_folder, folder_lock
from compbench.baselines.encoders.encoder import Encoder
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import digest, pretty_json, write_whole
from compbench.benchmark.images import Image, decode_image
from compbench.benchmark.manifest import SPLITS, Split
from compbench.benchmark.pairs import Pairs
from compbench.benchmark.progress import progress_bar
from compbench.benchmark.samples import Member

CACHE_VERSION = 1
CPU_BATCH, ACCELERATOR_BATCH = 4, 64
MAX_STREAMS = 8
BATCHES_PER_ROUND = 8
PROBE_IMAGES = 4

_StoredImage = tuple[int, Member]
"""A pair's position, and which of its two images."""


@dataclass(frozen=True, eq=False)
class Features:
    """The tokens of one split. The file has a row for each image, and is read as needed, never held whole."""

    path: Path
    token_shape: tuple[int, int]
    source_rows: NDArray[np.intp]
    edited_rows: NDArray[np.intp]
    """Both by the pair's position in the split."""

    def read(self, rows: NDArray[np.intp]) -> Tensor:
        tokens = np.empty((rows.size, *self.token_shape), np.float16)
        with self.path.open("rb") as file:
            for row, target in zip(rows.ravel().tolist(), tokens, strict=True):
                file.seek(row * target.nbytes)
                if file.readinto(target.data) != target.nbytes:
                    raise CompbenchError(f"{self.path} was cut short while in use. Run the command again.")
        return torch.from_numpy(tokens).view(*rows.shape, *self.token_shape)


def extract_features(dataset: Dataset, encoder: Encoder) -> dict[Split, Features]:
    """Encode whatever the cache lacks."""
    splits = {split: dataset.pairs(split) for split in SPLITS}
    samples = [_load(splits["train"], (position, "edited.png")) for position in range(PROBE_IMAGES)]
    probe = encoder.encode(samples)
    # A user's function may close over anything, so what it does to a few images stands in for its weights.
    behaviour = None if encoder.is_ours else hashlib.sha256(probe.numpy().data).hexdigest()
    shards = [shard.sha256 for shard in dataset.manifest.shards]
    key = digest(CACHE_VERSION, encoder.identity, behaviour, encoder.precision, shards)
    folder = features_folder() / key[:32]
    label = Label(dataset.name, encoder.name, encoder.precision, (probe.shape[1], probe.shape[2]))
    features_folder().mkdir(parents=True, exist_ok=True)
    with folder_lock(folder):
        write_whole(folder / LABEL_FILE, pretty_json(label))
        return {split: _extract(pairs, encoder, folder / f"{split}.f16", label) for split, pairs in splits.items()}


def _extract(pairs: Pairs, encoder: Encoder, path: Path, label: Label) -> Features:
    """Rows are appended in a fixed order, so the file's length says where to go on."""
    images: list[_StoredImage] = []
    source_rows, edited_rows = np.empty((2, len(pairs)), np.intp)
    scenes = pairs.scenes
    for _, positions in itertools.groupby(np.lexsort((pairs.cells, scenes)).tolist(), scenes.__getitem__):
        scene = list(positions)
        source_rows[scene] = len(images)
        edited_rows[scene] = len(images) + 1 + np.arange(len(scene))
        images.append((scene[0], "source.png"))
        images.extend((position, "edited.png") for position in scene)

    row_bytes = 2 * math.prod(label.token_shape)
    done = path.stat().st_size // row_bytes if path.exists() else 0
    if done < len(images):
        try:
            with path.open("ab") as file, progress_bar(f"encoding {path.stem}", len(images) - done, "images") as bar:
                file.truncate(done * row_bytes)
                for tokens in _encode(pairs, images[done:], encoder):
                    if tokens.shape[1:] != label.token_shape:
                        raise CompbenchError(f"the encoder {encoder.name} gives tokens of more than one shape.")
                    file.write(tokens.numpy().data)
                    bar.update(len(tokens))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise CompbenchError(
                f"{path.parent} is out of room. Run `compbench cache --clear`, or set COMPBENCH_CACHE to a larger disk."
            ) from None
    return Features(path, label.token_shape, source_rows, edited_rows)


def _load(pairs: Pairs, image: _StoredImage) -> Image:
    return decode_image(pairs.stored(*image)[0])


def _encode(pairs: Pairs, images: Sequence[_StoredImage], encoder: Encoder) -> Iterator[Tensor]:
    size = CPU_BATCH if encoder.device.type == "cpu" else ACCELERATOR_BATCH

    def encode_from(start: int) -> Tensor:
        return encoder.encode([_load(pairs, image) for image in images[start : start + size]])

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
