"""Arguments that take one value or several."""

from collections.abc import Iterable
from typing import Any

from compbench.utils.errors import CompbenchError


def several(given: Any, kind: str) -> list[Any]:
    """One value or several, as a list without repeats. A string, and a module such as `Sequential`, is one value."""
    is_several = isinstance(given, Iterable) and not (isinstance(given, str) or callable(given))
    values: list[Any] = []
    for value in given if is_several else [given]:
        if value not in values:
            values.append(value)
    if not values:
        raise CompbenchError(f"give at least one {kind}.")
    return values
