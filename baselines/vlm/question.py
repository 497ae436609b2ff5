"""The multiple-choice question that a model is asked about each pair, and how its reply is read."""

import itertools
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from compbench.benchmark.datasets.images import Image
from compbench.benchmark.datasets.manifest import Manifest
from compbench.utils.files import digest

QUESTION_VERSION = 1  # Raise it when the wording, the shuffling, the examples or the reading of replies change.
REPLY_OPENING = "Answer:"
PHRASES = {
    "blur": "was blurred",
    "darken": "became darker",
    "desaturate": "became greyer",
    "hue": "changed hue",
    "invert": "had its colours inverted",
    "move": "was moved",
    "pattern": "was covered with stripes",
    "recolour": "changed colour",
    "remove": "was removed",
    "resize": "changed size",
    "turn": "was rotated",
}

_OPENING = "The first image shows a scene, and the second image shows it after an edit."
_DISTRACTOR = "Something that is not among the options was edited too. Ignore it."
_SHIFT = "The second image also has another viewpoint and other lighting. Ignore that."
_CLOSING = f'Reply with "{REPLY_OPENING}" and the letter of the correct option.'

_LETTER = r"([A-Z]{1,2})"
_LONE_LETTER = re.compile(rf"\W*(?:option\W+)?{_LETTER}\W*", re.IGNORECASE)
_LEADING_LETTER = re.compile(rf"^\W*(?:Option )?{_LETTER}[.):]\W", re.MULTILINE)
# "A" and "I" are words too, and "B or C" chooses nothing.
_STATED_LETTER = re.compile(
    rf"(?i:\b(?:answer|(?:correct|right|best) (?:option|choice))(?: is)?\W+(?:option\W+)?|\\boxed\{{(?:\\text\{{)?)"
    rf"(?![AI](?: [a-z]|['\u2019])){_LETTER}\b(?!\W+(?:(?:or|and)\W+)?[B-HJ-Z]\b)"
)


class Message(NamedTuple):
    """One turn of a chat with a vision-language model.

    Attributes:
        role: "user" for a question, or "assistant" for the reply to a few-shot example.
        text: The text of the turn.
        images: The images that come before the text, as RGB uint8 arrays of shape (size, size, 3).
    """

    role: Literal["user", "assistant"]
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Question:
    """The question about one pair. Its options are all the cells of the grid, in an order of its own."""

    manifest: Manifest
    pair_id: str
    seed: int

    @cached_property
    def cells(self) -> list[int]:
        """The cell of each option. Sorting by a hash gives the same order with every version of every library."""
        return sorted(range(len(self.manifest.grid.cells)), key=lambda cell: digest(self.seed, self.pair_id, cell))

    @cached_property
    def letters(self) -> list[str]:
        """The letter of each option: one letter, or two if there are more than 26 options."""
        length = 1 if len(self.cells) <= len(string.ascii_uppercase) else 2
        letters = map("".join, itertools.product(string.ascii_uppercase, repeat=length))
        return list(itertools.islice(letters, len(self.cells)))

    @cached_property
    def options(self) -> list[str]:
        """The text of each option, such as "The chair was moved"."""
        grid, plugins = self.manifest.grid, self.manifest.recipe.get("plugins", {})
        phrases = [
            PHRASES[name] if name in PHRASES and name not in plugins else f'had the edit "{name}"'
            for name in grid.operations
        ]
        axes = map(grid.axes_of, self.cells)
        return [f"The {grid.supports[support]} {phrases[operation]}".replace("_", " ") for support, operation in axes]

    @property
    def text(self) -> str:
        """The whole question, with its lettered options."""
        notes = [_DISTRACTOR] * self.manifest.has_distractors + [_SHIFT] * self.manifest.has_viewpoint_shifts
        options = (f"{letter}. {option}." for letter, option in zip(self.letters, self.options, strict=True))
        return "\n".join([" ".join([_OPENING, *notes, "What changed?"]), *options, _CLOSING])

    def reply_for(self, cell: int) -> str:
        """Return the reply that chooses a cell."""
        return f"{REPLY_OPENING} {self.letters[self.cells.index(cell)]}"

    def read(self, reply: str) -> int | None:
        """Return the cell that a reply chooses, or None unless it clearly chooses one."""
        reply = without_reasoning(reply).replace("*", "")
        lines = reply.splitlines() or [""]
        quoted = [option.casefold() in reply.casefold() for option in self.options]
        candidates = (
            _STATED_LETTER.findall(reply)[-1:],
            [lone[1].upper() for line in (lines[0], lines[-1]) if (lone := _LONE_LETTER.fullmatch(line))],
            _LEADING_LETTER.findall(reply),
            list(itertools.compress(self.letters, quoted)),
        )
        chosen = next(filter(None, (set(found) & set(self.letters) for found in candidates)), set())
        return self.cells[self.letters.index(chosen.pop())] if len(chosen) == 1 else None


def without_reasoning(reply: str) -> str:
    """Drop what a reasoning model wrote between `<think>` tags, even if it was cut short."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()
