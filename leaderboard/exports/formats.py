"""Exports of the leaderboard as text, JSON, CSV, Markdown and LaTeX.

Each format escapes the text that submitters wrote, so that it cannot act as markup or as a formula.
"""

import csv
import io
from collections.abc import Callable, Sequence

from compbench.leaderboard.exports import records
from compbench.leaderboard.exports.latex import latex_document
from compbench.leaderboard.exports.tables import RANK_NOTE, all_tables
from compbench.leaderboard.ranking.entries import Entry
from compbench.leaderboard.ranking.folders import EXPORT_NAME
from compbench.leaderboard.ranking.rank import Leaderboard
from compbench.utils.files import pretty_json
from compbench.utils.formatting import markdown_text, text_table

JSON_FORMAT_VERSION = 2
CSV_DECIMALS = 6


def to_text(leaderboard: Leaderboard) -> str:
    """Return all the tables as plain text for the terminal."""
    tables = all_tables(leaderboard.suites, leaderboard.boards)
    parts = ["\n".join([table.title, text_table(table.text_rows(), table.align), *table.notes]) for table in tables]
    return "\n\n".join([*parts, RANK_NOTE])


def to_json(leaderboard: Leaderboard) -> str:
    """Return the content of `leaderboard.json`: every suite and board, with each entry's full result."""

    def fields(entry: Entry) -> dict[str, object]:
        # The result's `seeds`, which lists the seeds of each fold, replaces the record's count.
        return {**records.base_record(entry), "file": entry.file, "sha256": entry.sha256, **entry.result.to_dict()}

    boards = [
        {
            "dataset": board.dataset.name,
            "fingerprint": board.dataset.fingerprint,
            "kind": board.kind,
            "ranked": list(map(fields, board.ranked)),
            "incomplete": list(map(fields, board.incomplete)),
        }
        for board in leaderboard.boards
    ]
    suites = [
        {
            "suite": suite.name,
            "kind": suite.kind,
            "datasets": {board.dataset.name: board.dataset.fingerprint for board in suite.boards},
            "encoders": list(map(records.base_record, suite.encoders)),
            "ranked": list(map(records.base_record, suite.ranked)),
        }
        for suite in leaderboard.suites
    ]
    return pretty_json({"format": JSON_FORMAT_VERSION, "suites": suites, "boards": boards}).decode()


def to_csv(leaderboard: Leaderboard) -> str:
    """Return the content of `leaderboard.csv`, which has a row for each entry and dataset."""
    return _csv(records.entry_columns(leaderboard.boards), records.entry_records(leaderboard.boards))


def to_suites_csv(leaderboard: Leaderboard) -> str:
    """Return the content of `leaderboard-suites.csv`, which has a row for each method and suite."""
    return _csv(records.suite_columns(leaderboard.suites), records.suite_records(leaderboard.suites))


def to_markdown(leaderboard: Leaderboard) -> str:
    """Return all the tables as Markdown, each under its own heading."""
    parts = []
    for table in all_tables(leaderboard.suites, leaderboard.boards):
        header, *body = table.text_rows()
        name_column = [column.kind for column in table.columns].index("name")
        for row in body:
            row[name_column] = markdown_text(row[name_column])
        rule = ["---" if side == "<" else "--:" for side in table.align]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (map(markdown_text, header), rule, *body))
        parts += [f"## {markdown_text(table.title)}", lines, *table.notes]
    return "\n\n".join([*parts, RANK_NOTE]) + "\n"


def to_latex(leaderboard: Leaderboard) -> str:
    """Return all the tables as LaTeX floats, to include in a paper."""
    return latex_document(all_tables(leaderboard.suites, leaderboard.boards))


EXPORTS: dict[str, Callable[[Leaderboard], str]] = {
    f"{EXPORT_NAME}.json": to_json,
    f"{EXPORT_NAME}.csv": to_csv,
    f"{EXPORT_NAME}-suites.csv": to_suites_csv,
    f"{EXPORT_NAME}.md": to_markdown,
    f"{EXPORT_NAME}.tex": to_latex,
}


def _csv(columns: Sequence[str], rows: Sequence[records.Record]) -> str:
    writer = csv.DictWriter(text := io.StringIO(), columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _csv_value(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_value(value: str | float | None) -> str | float | None:
    if isinstance(value, str):  # The apostrophe keeps a spreadsheet from running the text as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return round(value, CSV_DECIMALS) if isinstance(value, float) else value
