"""Images for the pages, as data URLs: examples of the task, and the pairs that a submission got wrong."""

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
    id: str
    cell: str
    source: str
    edited: str
    nuisance: str
    """What else changed, such as a distractor object or the camera."""
    credit: str
    """Whose photograph it is, which must be shown with it. It is empty for a rendered image."""


def publishable_pairs(dataset: Dataset, split: Split) -> Pairs | None:
    """Return a split's pairs, unless their licences forbid publishing edits or this copy has only the labels."""
    if dataset.manifest.recipe["source"].get("licenses") == "all":
        return None
    try:
        return dataset.pairs(split)
    except CompbenchError:
        return None


def example_pairs(dataset: Dataset) -> list[PairPicture]:
    """Pick training pairs along the grid's diagonal, so that both the support and the operation vary."""
    if (train := publishable_pairs(dataset, "train")) is None:
        return []
    supports, operations = dataset.grid.shape
    pictures = []
    for step in range(min(EXAMPLES_PER_DATASET, max(supports, operations))):
        pairs = train.select(train.cells == step % supports * operations + step % operations)
        # Datasets that share their scenes then show the same ones.
        position = int(pairs.scenes.argsort()[step % len(pairs)])
        pictures.append(picture_of(pairs, position, dataset.grid.cells[pairs.cells[position]]))
    return pictures


def picture_of(pairs: Pairs, position: int, cell: str) -> PairPicture:
    pair, nuisance = pairs[position], describe_nuisance(pairs.metadata(position))
    return PairPicture(pair.id, cell, data_url(pair.source), data_url(pair.edited), nuisance, pairs.credit(position))


def data_url(image: Image) -> str:
    small = cv2.resize(image, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
