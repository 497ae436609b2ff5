"""A Sphinx extension that adapts autodoc and napoleon to compbench's docstrings."""

import inspect
import re

from sphinx.application import Sphinx


def _skip_member(app: Sphinx, what: str, name: str, member: object, skip: bool, options: object) -> bool:
    """Keep only compbench's own methods and properties. A class's docstring describes its fields."""
    function = getattr(member, "fget", None) or getattr(member, "func", None) or member
    return skip or not (inspect.isroutine(function) and getattr(function, "__module__", "").startswith("compbench."))


def _protect_colons(app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Give properties and results an empty type, or napoleon would take any text before a colon for their type."""
    for number, line in enumerate(lines):
        if (lines[number - 1] == "Returns:") if number else (what == "property"):
            lines[number] = re.sub(r"^ *", r"\g<0>: ", line, count=1)


def _shorten_types(app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Show the types of attributes without their modules, as autodoc does for parameters."""
    for number, line in enumerate(lines):
        if line.startswith(":vartype "):
            lines[number] = re.sub(r"(?<![\w.~])(?=\w+\.\w)", "~", line)


def setup(app: Sphinx) -> None:
    """Register the extension with Sphinx."""
    app.connect("autodoc-skip-member", _skip_member)
    # napoleon's own handler has the default priority of 500.
    app.connect("autodoc-process-docstring", _protect_colons, priority=400)
    app.connect("autodoc-process-docstring", _shorten_types, priority=600)
