"""The static pages. Each holds its own style, script and pictures, and loads nothing."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path

import jinja2

from compbench import __version__
from compbench.benchmark.files import PathLike, digest, write_whole
from compbench.benchmark.scoring import as_submission, judge
from compbench.benchmark.submission import Submission
from compbench.leaderboard import exports
from compbench.leaderboard.entries import EXPORT_NAME, Entry
from compbench.leaderboard.pictures import example_of, mistakes_of
from compbench.leaderboard.ranking import Leaderboard

TEMPLATES = Path(__file__).with_name("templates")
_EXPORTS = {"json": exports.to_json, "csv": exports.to_csv, "md": exports.to_markdown, "tex": exports.to_latex}
_ENTRY_PAGE = re.compile(r"entry-[0-9a-f]{16}\.html")


def write_site(leaderboard: Leaderboard, out: PathLike = "site") -> Path:
    """Write `index.html`, a page for each entry, and the exports. Give the path of `index.html`."""
    out = Path(out)
    pages = {
        out / _page_of(entry): render_page("entry", result=entry.result, entry=entry, mistakes=None)
        for board in leaderboard.boards
        for entry in board.ranked + board.incomplete
    }
    example = next(filter(None, (example_of(board.dataset) for board in leaderboard.boards)), None)
    pages[out / "index.html"] = render_page("index", leaderboard=leaderboard, example=example)
    for suffix, export in _EXPORTS.items():
        write_whole(out / f"{EXPORT_NAME}.{suffix}", export(leaderboard))
    for path, page in pages.items():
        write_whole(path, page)
    for path in out.glob("entries/*"):
        if path not in pages and _ENTRY_PAGE.fullmatch(path.name):
            path.unlink()  # A withdrawn entry must not stay published.
    return out / "index.html"


def write_report(submission: Submission | PathLike, path: PathLike, data: PathLike = "data") -> Path:
    """Write one submission's page, with pairs that it got wrong."""
    judged = judge(as_submission(submission, data))
    write_whole(Path(path), render_page("entry", result=judged.result(), entry=None, mistakes=mistakes_of(judged)))
    return Path(path)


def _page_of(entry: Entry) -> str:
    """Nothing that a submitter wrote goes into a path."""
    return f"entries/entry-{digest(entry.file)[:16]}.html"


def render_page(name: str, **values: object) -> str:
    return _environment().get_template(f"{name}.html.jinja").render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": "{:z.3f}".format, "page": _page_of, "text": _text}
    environment.tests["web_address"] = lambda value: bool(re.fullmatch(r"https?://[^\s<>\"']+", str(value)))
    script = (TEMPLATES / "board.js").read_text("utf-8")
    environment.globals |= {
        "version": __version__,
        "headings": exports.HEADINGS,
        "style": (TEMPLATES / "style.css").read_text("utf-8"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
