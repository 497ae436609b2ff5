"""The `leaderboard` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compbench
from compbench.cli import options


def leaderboard(
    folder: Annotated[Path, Argument(help="The folder of submissions. Its subfolders are searched too.")],
    data: options.Data = Path("data"),
    out: Annotated[Path, Option(help="The folder to write the site and the exports in.")] = Path("site"),
    key: options.Key = None,
    suite: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The TOML file of a suite to score besides the built-in ones. It can be repeated."),
    ] = None,
    docs: Annotated[
        str | None,
        Option(metavar="URL", help="Link to the built docs site, whose root is at this URL, absolute or from OUT."),
    ] = None,
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Rank a folder of submissions, and write a website.

    Prints the rankings, and writes them as a static site with exports as CSV, JSON, Markdown and LaTeX.
    """
    from compbench.leaderboard.exports.formats import to_text
    from compbench.leaderboard.website.site import check_site

    check_site(out, overwrite)
    ranking = compbench.rank(folder, data, key=key, suites=suite or ())
    page = compbench.write_site(ranking, out, docs=docs, overwrite=overwrite)
    print(f"{to_text(ranking)}\n\nPage: {page}")
