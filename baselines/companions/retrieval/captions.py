"""The prompts that caption a pair. None of them names a support, an operation or a label."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from compbench.benchmark.datasets.images import Image

Level = Literal["plain", "structured", "random-references", "similar-references"]
LEVELS: tuple[Level, ...] = get_args(Level)
N_REFERENCES = 4

ReplyFunction = Callable[[Sequence[Image], str], str]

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
    """Join a pair's two images into one picture, with a white gap between them."""
    return np.hstack([source, np.full((len(source), len(source) // 32, 3), 255, np.uint8), edited])


def caption(reply: ReplyFunction, picture: Image, references: Sequence[Image], level: Level) -> str:
    """Return a one-sentence caption of the change in a picture.

    Except at the "plain" level, the model names three regions, describes them, and then summarises its description.
    At the two levels with references, it chooses regions that distinguish the picture from the reference pictures.
    """
    if level == "plain":
        return reply([picture], _PLAIN)
    if level == "structured":
        regions = reply([picture], _NAME_REGIONS)
    else:
        regions = reply([*references, picture], _NAME_DISTINCT_REGIONS)
    return reply([], _SUMMARISE.format(reply([picture], _DESCRIBE.format(regions))))
