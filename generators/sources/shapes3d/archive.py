"""Reading `3dshapes.h5`."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.images import Image
from compbench.benchmark.progress import progress_bar

FILE_NAME = "3dshapes.h5"
MAX_IMAGES = 10_000_000
MAX_SIDE_PX = 256


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", rdcc_nbytes=0) as file:  # No chunk is read twice, so a cache would only copy.
            yield file
    except OSError as error:
        raise CompbenchError(f"cannot read {path} as an HDF5 file: {error}. Pass {FILE_NAME} with --input.") from None


def read_labels(path: Path) -> NDArray[np.float64]:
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
            raise CompbenchError(f"{path} is past the limit of {MAX_IMAGES:,} images of {MAX_SIDE_PX} pixels a side.")
        values: NDArray[np.float64] = labels[:].astype(np.float64).round(3) + 0.0  # No negative zeros.
    if not np.isfinite(values).all() or (values[:, :3] < 0).any() or (values[:, :3] >= 1).any():
        raise CompbenchError(f"the labels of {path} must be factor values, with hues from 0 to 0.9, not indices.")
    return values


def read_images(path: Path, rows: set[int]) -> dict[int, Image]:
    """Inflate each chunk once. In the official file a chunk is one 4 × 4 tile of one channel of 15,000 images."""
    wanted = np.array(sorted(rows), np.intp)
    with _opened(path) as file:
        stored = file["images"]
        images = np.empty((len(wanted), *stored.shape[1:]), np.uint8)
        block_rows, *tile = stored.chunks or (1, *stored.shape[1:])
        spans = [
            [slice(start, start + step) for start in range(0, length, step)]
            for length, step in zip(stored.shape[1:], tile, strict=True)
        ]
        blocks = np.unique(wanted // block_rows).tolist()
        with progress_bar(f"reading {FILE_NAME}", len(blocks), "blocks") as bar:
            for block in blocks:
                first = block * block_rows
                start, end = np.searchsorted(wanted, [first, first + block_rows])
                within = wanted[start:end] - first
                for part in itertools.product(*spans):
                    images[start:end, *part] = stored[first : first + block_rows, *part][within]
                bar.update()
    return dict(zip(wanted.tolist(), images, strict=True))
