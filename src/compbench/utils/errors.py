"""The one kind of error that users are meant to see."""

import difflib
from collections.abc import Iterable


class CompbenchError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and the mend."""


def quoted(value: object, limit: int = 60) -> str:
    """Show a user's value in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "…"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and what might have been meant."""
    choices = list(known)
    close = difflib.get_close_matches(name[:100].casefold(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(choices[:20]) + (", …" if len(choices) > 20 else "")
    return f"unknown {kind} {quoted(name)}.{hint} Known: {listed}"
