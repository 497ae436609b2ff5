"""The exception that compbench raises for users, and helpers that build its messages."""

import difflib
from collections.abc import Iterable

_MAX_LISTED_CHOICES = 20
_MAX_MATCHED_LENGTH = 100  # Fuzzy matching is slow on long strings.


class CompbenchError(Exception):
    """Raised for bad input or a missing prerequisite.

    The message says where the problem is and how to fix it. The command line prints it without a traceback.
    """


def quoted(value: object, limit: int = 60) -> str:
    """Return the `repr` of a user's value for an error message, truncated to `limit` characters."""
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "…"


def unknown_name_message(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message that `name` is not a known `kind`, with the closest match and the valid choices."""
    choices = list(known)
    close = difflib.get_close_matches(name[:_MAX_MATCHED_LENGTH].casefold(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(choices[:_MAX_LISTED_CHOICES]) + (", …" if len(choices) > _MAX_LISTED_CHOICES else "")
    return f"unknown {kind} {quoted(name)}.{hint} Known: {listed}"
