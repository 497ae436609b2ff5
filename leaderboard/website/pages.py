"""Rendering of the Jinja templates.

A page embeds its own style, script and images, so it makes no network request.
"""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from compbench import __version__
from compbench.benchmark.scoring import by_name
from compbench.benchmark.scoring.metrics import DEFINITIONS
from compbench.leaderboard.exports import tables
from compbench.leaderboard.ranking.entries import DECIMALS, BaseEntry, Entry, SuiteEntry
from compbench.leaderboard.website import charts, pictures
from compbench.leaderboard.website.drawing import inline_svg
from compbench.utils.files import digest
from compbench.utils.formatting import format_interval

TEMPLATES = Path(__file__).with_name("templates")
PAPER_URL = "https://arxiv.org/abs/2608.06174"
ENTRY_PAGE = re.compile(r"entry-[0-9a-f]{16}\.html")


def render_page(name: str, **values: object) -> str:
    """Return the HTML of the template `<name>.html.jinja`, filled in with `values`."""
    return _environment().get_template(f"{name}.html.jinja").render(values)


def page_of(entry: BaseEntry) -> str:
    """Return the path of an entry's page within the site. For an entry on a suite, it is its first dataset's page."""
    if isinstance(entry, SuiteEntry):
        entry = entry.entries[0]
    assert isinstance(entry, Entry)
    # The name is a digest, so that nothing that a submitter wrote goes into a path.
    result = entry.result
    name = digest(entry.file, entry.method, entry.kind, result.fingerprint, result.seeds, result.test_pairs)
    return f"entries/entry-{name[:16]}.html"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "breakable": _breakable,
        "interval": format_interval,
        "number": _number,
        "page": page_of,
        "svg": inline_svg,
        "text": _text,
    }
    environment.tests["web_address"] = lambda value: bool(re.fullmatch(r"https?://[^\s<>\"']+", str(value)))
    script = (TEMPLATES / "board.js").read_text("utf-8")
    environment.globals |= {
        "version": __version__,
        "paper_url": PAPER_URL,
        "definitions": DEFINITIONS,
        "named_definitions": by_name.DEFINITIONS,
        "charts": charts,
        "pictures": pictures,
        "tables": tables,
        "page_of": page_of,
        "style": (TEMPLATES / "style.css").read_text("utf-8"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _breakable(name: str) -> Markup:
    """Let a long model name wrap after its slashes and underscores, and not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_])", name))


def _number(value: float, decimals: int = DECIMALS) -> str:
    return f"{value:z.{decimals}f}"


def _text(value: object) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
