"""The leaderboard as JSON, CSV, Markdown and LaTeX. What submitters wrote stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from compbench.benchmark.files import pretty_json
from compbench.benchmark.markup import markdown_text
from compbench.benchmark.metrics import METRICS
from compbench.leaderboard.entries import Entry
from compbench.leaderboard.ranking import Leaderboard

FORMAT = 1
HEADINGS = {"injective": "Injective", "many_to_one": "Many-to-one", "laundering_gap": "Laundering gap", "seen": "Seen"}

_LATEX_NAMES = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_TEXT_COLUMNS = 2


class _Table(NamedTuple):
    title: str
    rows: list[list[str]]
    """The first is the header. After the rank come `_TEXT_COLUMNS` of text, and then figures."""


def to_json(leaderboard: Leaderboard) -> str:
    def fields(entry: Entry) -> dict[str, object]:
        head = {"rank": entry.rank, "method": entry.result.method, "supervision": entry.supervision}
        return head | {"file": entry.file, "sha256": entry.sha256} | entry.result.to_dict()

    boards = [
        {
            "dataset": board.dataset.name,
            "fingerprint": board.dataset.fingerprint,
            "ranked": [fields(entry) for entry in board.ranked],
            "incomplete": [fields(entry) for entry in board.incomplete],
        }
        for board in leaderboard.boards
    ]
    overall = [
        {"rank": each.rank, "method": each.method, "score": each.score, "interval": each.interval}
        for each in leaderboard.overall
    ]
    return pretty_json({"format": FORMAT, "boards": boards, "overall": overall}).decode()


def to_csv(leaderboard: Leaderboard) -> str:
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    figures = [f"{metric}{suffix}" for metric in METRICS for suffix in ("", "_low", "_high")]
    table.writerow(["dataset", "fingerprint", "rank", "complete", "method", "supervision", *figures, "file"])
    for board in leaderboard.boards:
        for entry in board.ranked + board.incomplete:
            result = entry.result
            values = [round(value, 6) for name in METRICS for value in (getattr(result, name), *result.intervals[name])]
            head = [result.dataset, result.fingerprint, entry.rank, result.complete]
            table.writerow([*head, _no_formula(result.method), entry.supervision, *values, _no_formula(entry.file)])
    return text.getvalue()


def to_markdown(leaderboard: Leaderboard) -> str:
    parts = []
    for title, rows in _tables(leaderboard, markdown_text, "±"):
        rule = ["--:", *["---"] * _TEXT_COLUMNS, *["--:"] * (len(rows[0]) - 1 - _TEXT_COLUMNS)]
        parts.append(f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:])))
    return "\n".join(parts)


def to_latex(leaderboard: Leaderboard) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for title, rows in _tables(leaderboard, _latex_text, r"$\pm$"):
        columns = "r" + "l" * _TEXT_COLUMNS + "r" * (len(rows[0]) - 1 - _TEXT_COLUMNS)
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{title}. Scores have 95\% intervals.}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def _tables(leaderboard: Leaderboard, escape: Callable[[str], str], plus_minus: str) -> Iterator[_Table]:
    def score(value: float, interval: tuple[float, float]) -> str:
        return f"{value:.3f} {plus_minus} {max(interval[1] - value, value - interval[0]):.3f}"

    def row(entry: Entry) -> list[str]:
        result = entry.result
        head = [str(entry.rank or "-"), escape(result.method), entry.supervision]
        return [
            *head,
            score(result.score, result.intervals["score"]),
            *(f"{getattr(result, m):z.3f}" for m in HEADINGS),
        ]

    titles = [escape(f"{board.dataset.name} ({board.dataset.fingerprint[:12]})") for board in leaderboard.boards]
    header = ["Rank", "Method", "Supervision", "Score"]
    if leaderboard.overall:
        rows = [
            [str(each.rank), escape(each.method), each.supervision, score(each.score, each.interval)]
            + [f"{entry.result.score:.3f}" for entry in each.entries]
            for each in leaderboard.overall
        ]
        yield _Table("Overall", [header + titles, *rows])
    for board, title in zip(leaderboard.boards, titles, strict=True):
        for heading, entries in ((title, board.ranked), (f"{title}: incomplete, so not ranked", board.incomplete)):
            if entries:
                yield _Table(heading, [[*header, *HEADINGS.values()], *map(row, entries)])


def _no_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _latex_text(text: str) -> str:
    return re.sub(r"[\\~^<>|&%$#_{}]", lambda found: f"\\{_LATEX_NAMES.get(found[0], found[0])}{{}}", text)
