"""This module reads `3dshapes.h5`."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError
from compbench.utils.progress import progress_bar

FILE_NAME = "3dshapes.h5"
MAX_IMAGES = 10_000_000
MAX_SIDE_PX = 256
N_DECOMPRESSION_THREADS = 4


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", rdcc_nbytes=0) as file:  # No chunk is read twice, so a cache would only copy.
            yield file
    except (OSError, RuntimeError, isal_zlib.error) as error:  # type: ignore[misc]  # Its stubs are wrong.
        raise CompbenchError(f"cannot read {path} as an HDF5 file: {error}. Pass {FILE_NAME} with --input.") from None


def read_labels(path: Path) -> NDArray[np.float64]:
    """Check the file's layout, and return the six factors of every image."""
    with _opened(path) as file:
        images, labels = file.get("images"), file.get("labels")
        if not (
            isinstance(images, h5py.Dataset)
            and isinstance(labels, h5py.Dataset)
            and images.dtype == np.uint8
            and images.ndim == 4
            and images.shape[3] == 3
            and labels.dtype.kind in "fiu"
            and labels.shape == (len(images), 6)
        ):
            raise CompbenchError(
                f"{path} is not laid out like {FILE_NAME}, with uint8 `images` of shape (n, 64, 64, 3) "
                "and `labels` of shape (n, 6)."
            )
        if len(images) > MAX_IMAGES or max(images.shape[1:3]) > MAX_SIDE_PX:
            raise CompbenchError(f"{path} exceeds the limit of {MAX_IMAGES:,} images of {MAX_SIDE_PX} pixels a side.")
        values: NDArray[np.float64] = labels[:].astype(np.float64).round(3) + 0.0  # Adding 0.0 removes negative zeros.
    if not np.isfinite(values).all() or (values[:, :3] < 0).any() or (values[:, :3] >= 1).any():
        raise CompbenchError(f"the labels of {path} must be factor values, with hues from 0 to 0.9, not indices.")
    return values


def read_images(path: Path, rows: set[int]) -> dict[int, Image]:
    """Return the images in some rows of the file, by row.

    Each chunk is decompressed only once. In the official file, a chunk is one 4 × 4 tile of one channel of 15,000
    images.
    """
    wanted = np.array(sorted(rows), np.intp)
    with _opened(path) as file, ThreadPoolExecutor(N_DECOMPRESSION_THREADS) as threads:
        stored = file["images"]
        images = np.empty((len(wanted), *stored.shape[1:]), np.uint8)
        shape = stored.chunks or (1, *stored.shape[1:])
        corners = list(itertools.product(*map(range, (0, 0, 0), stored.shape[1:], shape[1:], strict=True)))
        read_chunk = _chunk_reader(stored, shape)

        def copy_tile(first: int, corner: tuple[int, ...]) -> None:
            start, end = np.searchsorted(wanted, [first, first + shape[0]])
            tile = images[start:end, *_box(corner, shape[1:])]
            chunk = read_chunk((first, *corner))[wanted[start:end] - first]
            tile[:] = chunk[_box((0, 0, 0, 0), tile.shape)]  # A chunk at an edge is stored padded.

        firsts = np.unique(wanted - wanted % shape[0]).tolist()
        with progress_bar(f"reading {FILE_NAME}", len(firsts), "blocks") as bar:
            for first in firsts:
                list(threads.map(copy_tile, itertools.repeat(first), corners))
                bar.update()
    return dict(zip(wanted.tolist(), images, strict=True))


def _box(corner: tuple[int, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, start + length) for start, length in zip(corner, shape, strict=True))


def _chunk_reader(stored: h5py.Dataset, shape: tuple[int, ...]) -> Callable[[tuple[int, ...]], NDArray[np.uint8]]:
    """Return a function that reads the chunk that starts at a given index.

    h5py decompresses under a global lock, so plain gzip, which the official file uses, is decompressed here.
    """
    if stored.compression != "gzip" or stored.id.get_create_plist().get_nfilters() > 1:
        return lambda corner: stored[_box(corner, shape)]
    lock = threading.Lock()  # HDF5 itself is not thread-safe.

    def inflate(corner: tuple[int, ...]) -> NDArray[np.uint8]:
        with lock:
            skipped_filters, content = stored.id.read_direct_chunk(corner)
        raw = content if skipped_filters else isal_zlib.decompress(content, bufsize=math.prod(shape))
        return np.frombuffer(raw, np.uint8).reshape(shape)

    return inflate
