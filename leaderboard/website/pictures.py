"""Thumbnails of image pairs, encoded as data URLs for embedding in a page."""

import base64
from typing import NamedTuple

import cv2

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import Image
from compbench.benchmark.datasets.manifest import Split
from compbench.benchmark.datasets.pairs import Pairs, describe_nuisance
from compbench.utils.errors import CompbenchError

PICTURE_PX = 192
JPEG_QUALITY = 85
EXAMPLES_PER_DATASET = 4


class PairPicture(NamedTuple):
    """An image pair, ready to show on a page.

    Attributes:
        id: The pair's id.
        cell: The name of the pair's cell.
        source: The source image, as a data URL.
        edited: The edited image, as a data URL.
        nuisance: A description of what else changed, such as a distractor object or the camera.
        credit: The attribution that must be shown with a photograph. It is empty for a rendered image.
    """

    id: str
    cell: str
    source: str
    edited: str
    nuisance: str
    credit: str


def publishable_pairs(dataset: Dataset, split: Split) -> Pairs | None:
    """Return a split's pairs, or None if their licences forbid publishing edits or this copy has no images."""
    if dataset.manifest.recipe["source"].get("licenses") == "all":
        return None
    try:
        return dataset.pairs(split)
    except CompbenchError:
        return None


def example_pairs(dataset: Dataset) -> list[PairPicture]:
    """Return a few training pairs from the grid's diagonal, so that both the support and the operation vary."""
    if (train := publishable_pairs(dataset, "train")) is None:
        return []
    n_supports, n_operations = dataset.grid.shape
    pictures = []
    for step in range(min(EXAMPLES_PER_DATASET, max(n_supports, n_operations))):
        pairs = train.select(train.cells == step % n_supports * n_operations + step % n_operations)
        # Choosing by scene makes datasets that share their scenes show the same ones.
        position = int(pairs.scenes.argsort()[step % len(pairs)])
        pictures.append(picture_of(pairs, position, dataset.grid.cells[pairs.cells[position]]))
    return pictures


def picture_of(pairs: Pairs, position: int, cell: str) -> PairPicture:
    """Return the thumbnails and the caption of the pair at `position`."""
    pair, nuisance = pairs[position], describe_nuisance(pairs.metadata(position))
    return PairPicture(pair.id, cell, data_url(pair.source), data_url(pair.edited), nuisance, pairs.credit(position))


def data_url(image: Image) -> str:
    """Return an RGB image as a JPEG thumbnail in a data URL."""
    small = cv2.resize(image, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
