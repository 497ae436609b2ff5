"""The leaderboard as a static page and as JSON."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from compbench import __version__
from compbench.benchmark.files import PathLike, pretty_json, write_whole
from compbench.leaderboard.ranking import EXPORT_FILE, Board, Entry

FORMAT = 1


def write_site(boards: Sequence[Board], out: PathLike = "site") -> Path:
    """Write `index.html`, which needs no other file and no network, and `leaderboard.json`. Give the page's path."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = "{:z.3f}".format
    page = Path(out) / "index.html"
    write_whole(page, environment.get_template("index.html.jinja").render(boards=boards, version=__version__))
    export = [
        {
            "dataset": board.dataset,
            "fingerprint": board.fingerprint,
            "ranked": [_flat(entry) for entry in board.ranked],
            "incomplete": [_flat(entry) for entry in board.incomplete],
        }
        for board in boards
    ]
    write_whole(page.with_name(EXPORT_FILE), pretty_json({"format": FORMAT, "boards": export}))
    return page


def _flat(entry: Entry) -> dict[str, object]:
    return {"rank": entry.rank, "method": entry.result.method, "file": entry.file, **entry.result.to_dict()}
