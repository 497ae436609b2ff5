"""The encoding of a model's predictions on one axis, which are anonymous slots or answers by name."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compbench.utils.errors import CompbenchError, quoted

MAX_SLOTS = 64
MAX_UNKNOWN_ANSWERS = 64
MAX_UNKNOWN_ANSWER_LENGTH = 60

Slot = int | str
DescribePosition = Callable[[int], str]
"""A function that turns a position in a list into its location in the user's input, such as "line 12"."""

_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[+-]?\d{1,2})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"([+-]?\d+),0{1,2}")
# How pandas, numpy, R and spreadsheets write a missing value.
_MISSING = re.compile(r"|[+-]?(nan|inf)|#?n/?a|<na>|null|#[a-z/0]+[!?]")


class AxisPredictions(NamedTuple):
    """One fit's predictions on one axis, stored like a categorical array.

    Attributes:
        names: The distinct slots or answers.
        codes: For each pair, the position of its prediction in `names`.
    """

    names: tuple[Slot, ...]
    codes: NDArray[np.uint8]

    @property
    def partition(self) -> bytes:
        """A key that identifies which pairs share a slot. Renaming the slots does not change it."""
        _, first_pairs, slots = np.unique(self.codes, return_index=True, return_inverse=True)
        return first_pairs.argsort().argsort().astype(np.uint8)[slots].tobytes()


def normalise_value(text: str) -> Slot:
    """Return the canonical form of a value: "1", "1.0" and "1e0" become 1, and " Floor" becomes "floor"."""
    # Case folding can undo a normal form, so Unicode's caseless matching normalises before it and after.
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.strip()).casefold())
    if match := _DECIMAL_COMMA.fullmatch(text):
        text = match[1]
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    return text


def encode_slots(values: Sequence[Any], describe_position: DescribePosition) -> AxisPredictions:
    """Validate and encode a readout's slots, of which there is one for each pair."""
    with contextlib.suppress(TypeError, ValueError):
        integers = np.frombuffer(bytes(values), np.uint8)  # A fast path for the usual case: integers from 0 to 255.
        occurs = np.bincount(integers) > 0
        if occurs.sum() <= MAX_SLOTS:
            codes = (np.cumsum(occurs) - 1).astype(np.uint8)[integers]
            return AxisPredictions(tuple(np.flatnonzero(occurs).tolist()), codes)
    try:
        spellings = set(values)
    except TypeError:
        raise CompbenchError(
            "the values are lists, not slots. Give one integer or string for each pair, such as the argmax."
        ) from None
    slot_of = {}
    for value in spellings:
        try:
            slot_of[value] = _parse_slot(value)
        except ValueError:
            raise _first_slot_error(values, describe_position) from None
    names = tuple(sorted(set(slot_of.values()), key=lambda slot: (isinstance(slot, str), slot)))
    if len(names) > MAX_SLOTS:
        raise CompbenchError(
            f"there are {len(names)} different slots, and the limit is {MAX_SLOTS}. Give class indices or names."
        )
    code_of = {value: names.index(slot) for value, slot in slot_of.items()}
    return AxisPredictions(names, np.frombuffer(bytes(map(code_of.__getitem__, values)), np.uint8))


def encode_answers(values: Sequence[Any], valid_names: Sequence[str]) -> AxisPredictions:
    """Encode answers so that a valid name's code is its position in `valid_names`, and any other is higher.

    An unknown answer is not an error. The most frequent ones are kept, truncated, so that they can be reported.
    """
    texts = ["" if value is None else str(value) for value in values]
    answer_of = {text: _normalise_answer(text, valid_names) for text in set(texts)}
    answers = [answer_of[text] for text in texts]
    unknown = Counter(answer for answer in answers if answer and answer not in valid_names)
    names = (*valid_names, "", *sorted(answer for answer, _ in unknown.most_common(MAX_UNKNOWN_ANSWERS)))
    code_of = {name: code for code, name in enumerate(names)}
    return AxisPredictions(names, np.array([code_of.get(answer, len(valid_names)) for answer in answers], np.uint8))


def _normalise_answer(text: str, valid_names: Sequence[str]) -> str:
    """Return the valid name that a text matches, or else the text in a short, normalised form.

    Letter case and spacing are ignored, and a space may stand for the underscore in a name.
    """
    words = unicodedata.normalize("NFC", text.casefold()).split()
    unknown = " ".join(words).encode(errors="replace").decode()[:MAX_UNKNOWN_ANSWER_LENGTH].strip()
    return next((name for name in ("_".join(words), "".join(words)) if name in valid_names), unknown)


def _parse_slot(value: object) -> Slot:
    if isinstance(value, int):
        return int(value)
    if value is not None and not isinstance(value, float | str):
        raise ValueError(f"is a {type(value).__name__}. A slot is an integer or a string.")
    slot = "" if value is None else normalise_value(str(value))
    if _MISSING.fullmatch(str(slot)):
        raise ValueError(f"is empty ({quoted(value)}). Every pair needs a slot; give the model's best guess.")
    if isinstance(slot, str) and (isinstance(value, float) or _NUMBER.fullmatch(slot)):
        raise ValueError(f"is {quoted(value)}, not a whole number. Give the chosen slot, not a score.")
    return slot


def _first_slot_error(values: Sequence[object], describe_position: DescribePosition) -> CompbenchError:
    for position, value in enumerate(values):
        try:
            _parse_slot(value)
        except ValueError as error:
            return CompbenchError(f"the slot at {describe_position(position)} {error}")
    raise AssertionError("only called when a slot is bad")
