"""Interpretation of arguments that several workflows take."""

from collections.abc import Iterable
from typing import Any

from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike


def as_list(given: Any, noun: str) -> list[Any]:
    """Return one value or several as a list without duplicates, and raise an error if there is none.

    A string counts as one value, and so does an iterable module such as `nn.Sequential`.
    """
    is_several = isinstance(given, Iterable) and not (isinstance(given, str) or callable(given))
    values: list[Any] = []
    for value in given if is_several else [given]:
        if value not in values:
            values.append(value)
    if not values:
        raise CompbenchError(f"give at least one {noun}.")
    return values


def has_json_suffix(path: PathLike) -> bool:
    """Return whether a path is named like a submission's file."""
    return str(path).lower().endswith((".json", ".json.gz"))
