"""The steps from a pair to its caption. No prompt names a support, an operation or a label."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from compbench.benchmark.datasets.images import Image

Level = Literal["plain", "structured", "random-references", "similar-references"]
LEVELS: tuple[Level, ...] = get_args(Level)
REFERENCES = 4

Answerer = Callable[[Sequence[Image], str], str]

_SETTING = "The picture shows a scene on the left, and the same scene after one change on the right."
_PLAIN = f"{_SETTING} Say in one sentence what changed, and how."
_NAME_REGIONS = f"{_SETTING} Name the three regions that matter most to the change."
_NAME_DISTINCT_REGIONS = (
    "Each picture shows a scene on the left, and the same scene after one change on the right. "
    "Name the three regions that best tell the change in the last picture from the changes in the others."
)
_DESCRIBE = f"{_SETTING} Describe how each of these regions looks on each side: {{}}"
_SUMMARISE = "These are notes on a scene before and after a change: {}\nSay in one sentence what changed, and how."


def side_by_side(source: Image, edited: Image) -> Image:
    return np.hstack([source, np.full((len(source), len(source) // 32, 3), 255, np.uint8), edited])


def caption(answer: Answerer, picture: Image, references: Sequence[Image], level: Level) -> str:
    if level == "plain":
        return answer([picture], _PLAIN)
    if level == "structured":
        regions = answer([picture], _NAME_REGIONS)
    else:
        regions = answer([*references, picture], _NAME_DISTINCT_REGIONS)
    return answer([], _SUMMARISE.format(answer([picture], _DESCRIBE.format(regions))))
