"""Pairs to show on a page: examples of the task, and a submission's mistakes."""

import base64
from typing import NamedTuple

import cv2
import numpy as np

from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.images import Image
from compbench.benchmark.scoring import Judged

PICTURE_PX = 192
MISTAKES_PER_FOLD = 6
MAX_EXAMPLE_VALUES = 4
NO_VALUE = "(no value's slot)"


class Example(NamedTuple):
    """One scene and its edits, as data URLs."""

    dataset: str
    source: str
    operations: tuple[str, ...]
    rows: dict[str, list[str]]
    credit: str


class Mistake(NamedTuple):
    id: str
    source: str
    edited: str
    truth: str
    prediction: str
    credit: str


class FoldMistakes(NamedTuple):
    held_out: str
    seed: int
    wrong_held_out: int
    wrong_seen: int
    shown: list[Mistake]


def example_of(dataset: Dataset) -> Example | None:
    """None if the pictures may not be published, or if only the labels are at hand."""
    if dataset.manifest.recipe["source"].get("licenses") == "all":
        return None
    try:
        train = dataset.pairs("train")
    except CompbenchError:
        return None
    scene = train.select(train.scenes == 0)
    edits = {(pair.support, pair.operation): pair.edited for pair in scene}
    operations = dataset.grid.operations[:MAX_EXAMPLE_VALUES]
    rows = {
        name: [data_url(edits[support, operation]) for operation in range(len(operations))]
        for support, name in enumerate(dataset.grid.supports[:MAX_EXAMPLE_VALUES])
    }
    return Example(dataset.name, data_url(scene[0].source), operations, rows, scene.credit(0))


def mistakes_of(judged: Judged) -> list[FoldMistakes]:
    """For each fold's first seed, some of the pairs that it got wrong, those of held-out cells first."""
    dataset = judged.submission.dataset
    grid, cells, test = dataset.grid, dataset.answers.cells, dataset.pairs("test")
    names = (*grid.supports, NO_VALUE), (*grid.operations, NO_VALUE)
    folds: dict[str, FoldMistakes] = {}
    for fit, (readings, _) in zip(judged.submission.fits, judged.details, strict=True):
        if fit.fold in folds:
            continue
        wrong = (np.array(readings) != np.unravel_index(cells, grid.shape)).any(axis=0)
        is_held = np.isin(cells, fit.held_out)
        held, seen = (np.flatnonzero(wrong & part).tolist() for part in (is_held, ~is_held))
        shown = []
        for position in (held + seen)[:MISTAKES_PER_FOLD]:
            pair = test[position]
            said = "-".join(axis[reading[position]] for axis, reading in zip(names, readings, strict=True))
            pictures = data_url(pair.source), data_url(pair.edited)
            shown.append(Mistake(pair.id, *pictures, grid.cells[cells[position]], said, test.credit(position)))
        folds[fit.fold] = FoldMistakes(fit.fold, fit.seed, len(held), len(seen), shown)
    return list(folds.values())


def data_url(image: Image) -> str:
    small = cv2.resize(image, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
