"""The static pages. Each holds its own style, script and images, and loads nothing."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path

import jinja2

from compbench import __version__
from compbench.benchmark.files import PathLike, digest
from compbench.benchmark.markup import format_interval
from compbench.benchmark.metrics import DEFINITIONS
from compbench.benchmark.scoring import as_submission, score_fits
from compbench.benchmark.stamps import check_page, write_page
from compbench.benchmark.submission import Submission
from compbench.leaderboard import pictures, tables
from compbench.leaderboard.entries import DECIMALS, Entry
from compbench.leaderboard.exports import EXPORTS
from compbench.leaderboard.mistakes import find_mistakes
from compbench.leaderboard.ranking import Leaderboard

TEMPLATES = Path(__file__).with_name("templates")
INDEX_PAGE = "index.html"
REPORT_MISTAKES_PER_FOLD = 6

_ENTRY_PAGE = re.compile(r"entry-[0-9a-f]{16}\.html")


def check_site(out: PathLike, overwrite: bool) -> None:
    """Refuse a folder in which `write_site` would destroy a file that compbench did not write, or that was edited."""
    check_page(Path(out, INDEX_PAGE), overwrite, list(EXPORTS))
    for page in _entry_pages(Path(out)):
        check_page(page, overwrite)


def write_site(leaderboard: Leaderboard, out: PathLike = "site", *, overwrite: bool = False) -> Path:
    """Write the leaderboard as a static site with its exports, and return the path of `index.html`.

    Args:
        leaderboard: The result of `rank`.
        out: The folder of the site.
        overwrite: Replace files even if compbench did not write them, or they were edited since.
    """
    out = Path(out)
    check_site(out, overwrite)
    pages = set()
    for board in leaderboard.boards:
        test = pictures.publishable_pairs(board.dataset, "test")
        for entry in board.ranked + board.incomplete:
            page = render_page(
                "entry", result=entry.result, entry=entry, mistakes=entry.mistakes, test=test, decimals=entry.decimals
            )
            pages.add(write_page(out / _page_of(entry), page, overwrite))
    exports = {name: export(leaderboard) for name, export in EXPORTS.items()}
    index = write_page(out / INDEX_PAGE, render_page("index", leaderboard=leaderboard), overwrite, exports)
    for withdrawn in set(_entry_pages(out)) - pages:
        withdrawn.unlink()
    return index


def write_report(
    submission: Submission | PathLike, path: PathLike, data: PathLike = "data", *, overwrite: bool = False
) -> Path:
    """Write one submission's page, with pairs that it got wrong. It shows test labels even if they are private.

    Args:
        submission: A submission, or its file.
        path: Where the page goes.
        data: The folder that holds the dataset of a file.
        overwrite: Replace the file at `path` even if compbench did not write it, or it was edited since.
    """
    check_page(Path(path), overwrite)
    scored = score_fits(as_submission(submission, data))
    mistakes, test = find_mistakes(scored, REPORT_MISTAKES_PER_FOLD), scored.submission.dataset.pairs("test")
    page = render_page("entry", result=scored.result(), entry=None, mistakes=mistakes, test=test, decimals=DECIMALS)
    return write_page(Path(path), page, overwrite)


def render_page(name: str, **values: object) -> str:
    return _environment().get_template(f"{name}.html.jinja").render(values)


def _page_of(entry: Entry) -> str:
    """Name an entry's page by a digest, so that nothing that a submitter wrote goes into a path."""
    return f"entries/entry-{digest(entry.result.fingerprint, entry.method, entry.file, entry.rank is None)[:16]}.html"


def _entry_pages(out: Path) -> list[Path]:
    return [path for path in out.glob("entries/*") if _ENTRY_PAGE.fullmatch(path.name)]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _figure, "interval": format_interval, "page": _page_of, "text": _text}
    environment.tests["web_address"] = lambda value: bool(re.fullmatch(r"https?://[^\s<>\"']+", str(value)))
    script = (TEMPLATES / "board.js").read_text("utf-8")
    environment.globals |= {
        "version": __version__,
        "definitions": DEFINITIONS,
        "tables": tables,
        "pictures": pictures,
        "style": (TEMPLATES / "style.css").read_text("utf-8"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _figure(value: float, decimals: int = DECIMALS) -> str:
    return f"{value:z.{decimals}f}"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
