"""Writing of the leaderboard's static site, and of a single submission's report."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from itertools import chain
from pathlib import Path

from compbench.benchmark.scoring.score import score_submission
from compbench.benchmark.submissions.reading import as_submission
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.leaderboard.exports.formats import EXPORTS
from compbench.leaderboard.ranking.boards import Board
from compbench.leaderboard.ranking.entries import Entry
from compbench.leaderboard.ranking.mistakes import find_mistakes
from compbench.leaderboard.ranking.rank import Leaderboard
from compbench.leaderboard.website.pages import ENTRY_PAGE, TEMPLATES, page_of, render_page
from compbench.leaderboard.website.pictures import publishable_pairs
from compbench.utils.files import PathLike
from compbench.utils.stamps import check_page, write_page

INDEX_PAGE, METHODS_PAGE = "index.html", "methods.html"
REPORT_MISTAKES_PER_FOLD = 6
ZERO_SHOT_REPORT_MISTAKES = 24  # Zero-shot answers have no folds.


def check_site(out: PathLike, overwrite: bool) -> None:
    """Raise an error if `write_site` would replace a file that compbench did not write, or that was edited since."""
    check_page(Path(out, INDEX_PAGE), overwrite, list(EXPORTS))
    for page in _other_pages(Path(out)):
        check_page(page, overwrite)


def write_site(
    leaderboard: Leaderboard, out: PathLike = "site", *, docs: str | None = None, overwrite: bool = False
) -> Path:
    """Write a leaderboard as a static website, with exports as CSV, JSON, Markdown and LaTeX.

    Writing to the same folder again updates the site, and deletes the pages of entries that are gone.

    Args:
        leaderboard: The result of `rank`.
        out: The folder to write the site in.
        docs: The URL of the root of the built docs site, absolute or relative to `out`. If given, the pages link to it.
        overwrite: Whether to replace files that compbench did not write, or that were edited since.

    Returns:
        The path of `index.html`.

    Raises:
        CompbenchError: If such a file is in the way and `overwrite` is false.

    Example:
        >>> compbench.write_site(compbench.rank("submissions"), "site").as_posix()
        'site/index.html'
    """
    out = Path(out)
    check_site(out, overwrite)
    top_pages = _top_pages(leaderboard, docs)
    exports = {name: export(leaderboard) for name, export in EXPORTS.items()}
    index = write_page(out / INDEX_PAGE, top_pages.pop(INDEX_PAGE), overwrite, exports)
    pages = chain(top_pages.items(), _entry_pages(leaderboard))
    written = {write_page(out / name, page, overwrite) for name, page in pages}
    for withdrawn in set(_other_pages(out)) - written:
        withdrawn.unlink()
    return index


def write_report(
    submission: Submission | PathLike, path: PathLike, data: PathLike = "data", *, overwrite: bool = False
) -> Path:
    """Write a standalone HTML report on one submission, with its metrics and test pairs that it got wrong.

    The report shows test labels, so do not publish one for a private test.

    Args:
        submission: A submission, or the path of its file.
        path: The HTML file to write.
        data: The folder in which to find the dataset, if `submission` is a path.
        overwrite: Whether to replace a file that compbench did not write, or that was edited since.

    Returns:
        The path of the report.

    Example:
        >>> compbench.write_report("preds.json", "report.html").name
        'report.html'
    """
    check_page(Path(path), overwrite)
    scored = score_submission(as_submission(submission, data))
    dataset, kind = scored.submission.dataset, scored.submission.kind
    page = render_page(
        _entry_template(kind),
        entry=None,
        result=scored.result(),
        is_private=dataset.manifest.is_private,
        mistakes=find_mistakes(scored, ZERO_SHOT_REPORT_MISTAKES if kind == "zero-shot" else REPORT_MISTAKES_PER_FOLD),
        test=dataset.pairs("test"),
    )
    return write_page(Path(path), page, overwrite)


def _top_pages(leaderboard: Leaderboard, docs: str | None) -> dict[str, str]:
    """Render the ranking of encoders and the page of all methods, or a single page if no suite ranks encoders."""
    encoder_suites = [suite for suite in leaderboard.suites if suite.encoders]
    pages = {INDEX_PAGE: "Encoders", METHODS_PAGE: "Readouts and layers"} if encoder_suites else {INDEX_PAGE: "Boards"}
    in_suites = [board for suite in leaderboard.suites for board in suite.boards]
    one_for_each_dataset: dict[str, Board] = {}
    for board in (*in_suites, *leaderboard.boards):
        one_for_each_dataset.setdefault(board.dataset.fingerprint, board)
    values = {
        "leaderboard": leaderboard,
        "encoder_suites": encoder_suites,
        "example_boards": one_for_each_dataset.values(),
        "pages": pages,
        "docs": docs and docs.rstrip("/"),
        "glossary": _glossary(leaderboard),
        "citation": tomllib.loads((files("compbench.data_cards") / "common.toml").read_text("utf-8"))["citation"],
    }
    return {page: render_page(page.removesuffix(".html"), page=page, **values) for page in pages}


def _entry_pages(leaderboard: Leaderboard) -> Iterator[tuple[str, str]]:
    """Yield the path and the HTML of each entry's page."""
    by_method: defaultdict[str, list[tuple[str, Entry]]] = defaultdict(list)
    for board in leaderboard.boards:
        for entry in board.ranked + board.incomplete:
            by_method[entry.method].append((board.name, entry))
    for board in leaderboard.boards:
        test = publishable_pairs(board.dataset, "test")
        for entry in board.ranked + board.incomplete:
            values = {"result": entry.result, "is_private": entry.is_private, "mistakes": entry.mistakes, "test": test}
            yield (
                page_of(entry),
                render_page(_entry_template(entry.kind), entry=entry, siblings=by_method[entry.method], **values),
            )


def _entry_template(kind: Kind) -> str:
    return "entry" if kind == "trained" else "answers"


def _glossary(leaderboard: Leaderboard) -> dict[str, str]:
    """Return descriptions of the built-in readouts and encoders on the boards, and of controls that state one."""
    definitions = tomllib.loads((TEMPLATES / "glossary.toml").read_text("utf-8"))
    entries = [entry for board in leaderboard.boards for entry in board.ranked + board.incomplete]
    used = {"readouts": {entry.readout for entry in entries}, "encoders": {entry.encoder for entry in entries}}
    built_in = {name: meaning for kind in used for name, meaning in definitions[kind].items() if name in used[kind]}
    described = {entry.method: entry.description for entry in entries if entry.is_control and entry.description}
    return built_in | {name: meaning for name, meaning in described.items() if name not in built_in}


def _other_pages(out: Path) -> list[Path]:
    """Return the pages besides `index.html` that an earlier site has left in the folder."""
    return [*out.glob(METHODS_PAGE), *(path for path in out.glob("entries/*") if ENTRY_PAGE.fullmatch(path.name))]
