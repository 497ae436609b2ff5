"""A Sphinx extension that adds the navigation, the API reference and the command reference.

The pages hold only plain Markdown, so that they read well on GitHub. This adds the Sphinx directives as they are read.
"""

import inspect
import re
from typing import Any

import typer.main
from sphinx.application import Sphinx

import compbench
from compbench.cli import app as command_line

COMMANDS_MARKER = "<!-- The site's build inserts the commands here. -->"


def add_navigation(page: str) -> str:
    """Return the index page with a sidebar group for each of its sections, listing the pages that the section links."""
    for caption, section in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", page, re.MULTILINE):
        pages = "\n".join(re.findall(r"^\| \[.+?\]\((.+?)\.md\)", section, re.MULTILINE))
        page += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"
    return page


def add_docstrings(page: str) -> str:
    """Return the API page with each list item that names a public object replaced by the object's documentation."""

    def directive(item: re.Match[str]) -> str:
        kind = "class" if inspect.isclass(getattr(compbench, item[1])) else "function"
        return f"```{{eval-rst}}\n.. auto{kind}:: compbench.{item[1]}\n```\n"

    return re.sub(r"^- `compbench\.(\w+)`$", directive, page, flags=re.MULTILINE)


def add_commands(page: str) -> str:
    """Return the command-line page with a section for each command, made from its `--help` text."""
    group: Any = typer.main.get_command(command_line)
    sections = (_command_section(f"compbench {name}", command) for name, command in group.commands.items())
    return page.replace(COMMANDS_MARKER, "\n\n".join(sections))


def _command_section(name: str, command: Any) -> str:
    context = command.context_class(command, info_name=name)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    definitions = (f"`{term}`\n: {_as_markdown(meaning)}" for term, meaning in records)
    summary = _as_markdown(inspect.cleandoc(command.help))
    return "\n\n".join([f"## {name}", summary, f"```text\n{usage}\n```", *definitions])


def _as_markdown(text: str) -> str:
    """Mark options as code, and escape the characters that Markdown would interpret outside code."""
    text = re.sub(r"(`[^`]*`)|--[a-z-]+", lambda found: found[1] or f"`{found[0]}`", text)
    return re.sub(r"(`[^`]*`)|[\\<*_\[]", lambda found: found[1] or f"\\{found[0]}", text)


EXPANSIONS = {"index": add_navigation, "reference/api": add_docstrings, "reference/cli": add_commands}


def _expand_page(app: Sphinx, name: str, source: list[str]) -> None:
    if name in EXPANSIONS:
        source[0] = EXPANSIONS[name](source[0])


def setup(app: Sphinx) -> None:
    """Register the extension with Sphinx."""
    app.connect("source-read", _expand_page)
