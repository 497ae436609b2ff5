"""A model's outputs on one axis: anonymous slots, or answers that are taken by name."""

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
MAX_ANSWER_LENGTH = 60

Slot = int | str
Place = Callable[[int], str]
"""Says where the user finds a position of a list: "line 12", "entry 3"."""

_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[+-]?\d{1,2})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"([+-]?\d+),0{1,2}")
# How pandas, numpy, R and spreadsheets write a value that is not there.
_MISSING = re.compile(r"|[+-]?(nan|inf)|#?n/?a|<na>|null|#[a-z/0]+[!?]")


class Slots(NamedTuple):
    """One slot for each pair, as `names[codes[pair]]`."""

    names: tuple[Slot, ...]
    codes: NDArray[np.uint8]

    @property
    def partition(self) -> bytes:
        """Which pairs share a slot. Renaming the slots does not change it."""
        _, first_pairs, slots = np.unique(self.codes, return_index=True, return_inverse=True)
        return first_pairs.argsort().argsort().astype(np.uint8)[slots].tobytes()


def canonical(text: str) -> Slot:
    """Return the one spelling of a value: "1", "1.0" and "1e0" are 1, and " Floor" is "floor"."""
    # Case folding can undo a normal form, so Unicode's caseless matching normalises before it and after.
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.strip()).casefold())
    if whole := _DECIMAL_COMMA.fullmatch(text):
        text = whole[1]
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    return text


def encode_slots(values: Sequence[Any], place: Place) -> Slots:
    with contextlib.suppress(TypeError, ValueError):
        small = np.frombuffer(bytes(values), np.uint8)  # The usual case, at a fifth of the cost.
        occurs = np.bincount(small) > 0
        if occurs.sum() <= MAX_SLOTS:
            return Slots(tuple(np.flatnonzero(occurs).tolist()), (np.cumsum(occurs) - 1).astype(np.uint8)[small])
    try:
        spellings = set(values)
    except TypeError:
        raise CompbenchError(
            "it holds lists, not slots. Give one integer or string for each pair, such as the argmax."
        ) from None
    slots = {}
    for value in spellings:
        try:
            slots[value] = _slot(value)
        except ValueError:
            raise _first_bad_slot(values, place) from None
    names = tuple(sorted(set(slots.values()), key=lambda slot: (isinstance(slot, str), slot)))
    if len(names) > MAX_SLOTS:
        raise CompbenchError(
            f"it has {len(names)} different slots, and the limit is {MAX_SLOTS}. Give class indices or names."
        )
    code_of = {value: names.index(slot) for value, slot in slots.items()}
    return Slots(names, np.frombuffer(bytes(map(code_of.__getitem__, values)), np.uint8))


def encode_names(values: Sequence[Any], known: Sequence[str]) -> Slots:
    """Encode answers so that the codes of the `known` names are their positions, and every other code is higher.

    No answer is an error. The most frequent unknown ones are kept, cut short, so that they can be reported.
    """
    texts = ["" if value is None else str(value) for value in values]
    spelling = {text: _name(text, known) for text in set(texts)}
    answers = [spelling[text] for text in texts]
    unknown = Counter(answer for answer in answers if answer and answer not in known)
    names = (*known, "", *sorted(answer for answer, _ in unknown.most_common(MAX_SLOTS)))
    code_of = {name: code for code, name in enumerate(names)}
    return Slots(names, np.array([code_of.get(answer, len(known)) for answer in answers], np.uint8))


def _name(text: str, known: Sequence[str]) -> str:
    """Letter case and spacing do not count, and a space may stand for the underscore in a name."""
    words = unicodedata.normalize("NFC", text.casefold()).split()
    other = " ".join(words).encode(errors="replace").decode()[:MAX_ANSWER_LENGTH].strip()
    return next((name for name in ("_".join(words), "".join(words)) if name in known), other)


def _slot(value: object) -> Slot:
    if isinstance(value, int):
        return int(value)
    if value is not None and not isinstance(value, float | str):
        raise ValueError(f"is a {type(value).__name__}. A slot is an integer or a string.")
    slot = "" if value is None else canonical(str(value))
    if _MISSING.fullmatch(str(slot)):
        raise ValueError(f"is empty ({quoted(value)}). Every pair needs a slot; give the model's best guess.")
    if isinstance(slot, str) and (isinstance(value, float) or _NUMBER.fullmatch(slot)):
        raise ValueError(f"is {quoted(value)}, not a whole number. Give the chosen slot, not a score.")
    return slot


def _first_bad_slot(values: Sequence[object], place: Place) -> CompbenchError:
    for position, value in enumerate(values):
        try:
            _slot(value)
        except ValueError as error:
            return CompbenchError(f"the slot at {place(position)} {error}")
    raise AssertionError("only called when a slot is bad")
