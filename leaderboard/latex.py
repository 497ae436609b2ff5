"""Tables as LaTeX that fits the page and needs only booktabs.

Names wrap in whatever width the other columns leave, so no table runs off to the side. A long table is split into
several floats, so none runs off the bottom.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator

from compbench.leaderboard.tables import FEW_REPEATS_MARK, Table

MAX_LINES = 44
CHARACTERS_PER_LINE = 20  # How much of a name one line holds on the narrowest page, with the most columns.
MAX_HEADING_LINE = 10
CHARACTER_EM = 0.52
PADDING_EM = 0.3

_PIECE = re.compile(r"(?:[^\W_]{1,10}(?![^\W_])|.)[-/_. ]?")  # A short word or one character, and any separator.
_SYMBOLS = {symbol: rf"\{symbol}{{}}" for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "–": "--",
    FEW_REPEATS_MARK: r"\dag{}",
}


def latex_document(tables: Iterable[Table]) -> str:
    floats = [text for table in tables for text in _floats(table)]
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *floats]) + "\n"


def _floats(table: Table) -> Iterator[str]:
    kept = [number for number, column in enumerate(table.columns) if not column.is_optional]
    name = [table.columns[number].kind for number in kept].index("name")
    headings, *body = ([row[number] for number in kept] for row in table.text_rows())
    if len({row.entry.supervision for row in table.rows if row.entry.rank}) > 1:  # Its own column does not fit.
        for cells, row in zip(body, table.rows, strict=True):
            cells[name] += f" ({row.entry.supervision})"

    header = [textwrap.wrap(text, MAX_HEADING_LINE) for text in headings]
    lengths = [max(map(len, [*lines, *cells])) for lines, *cells in zip(header, *body, strict=True)]
    others = CHARACTER_EM * (sum(lengths) - lengths[name]) + 2 * PADDING_EM * (len(kept) - 1)
    spec = "r" * name + rf"p{{\dimexpr\linewidth-{others:.1f}em}}" + "r" * (len(kept) - name - 1)
    caption = " ".join([f"{_breakable(table.title)}.", r"Scores have 95\% intervals.", *map(_escaped, table.notes)])

    def line(cells: list[str]) -> str:
        texts = [rf"\raggedright {_breakable(text)}" if n == name else _escaped(text) for n, text in enumerate(cells)]
        return " & ".join(texts) + r" \\"

    for number, rows in enumerate(_pages(body, name)):
        yield "\n".join(
            [
                r"\begin{table}",
                rf"\caption{{{caption}{' Continued.' if number else ''}}}",
                rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{PADDING_EM}em}}",
                rf"\begin{{tabular}}{{@{{}}{spec}@{{}}}}",
                r"\toprule",
                " & ".join(map(_stacked, header)) + r" \\",
                r"\midrule",
                *map(line, rows),
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{table}",
            ]
        )


def _pages(rows: list[list[str]], name: int) -> Iterator[list[list[str]]]:
    page: list[list[str]] = []
    lines = 0
    for row in rows:
        height = math.ceil(len(row[name]) / CHARACTERS_PER_LINE)
        if page and lines + height > MAX_LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _stacked(lines: list[str]) -> str:
    return _escaped(lines[0]) if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + "}"


def _escaped(text: str) -> str:
    return "".join(_SYMBOLS.get(character, character) for character in text)


def _breakable(text: str) -> str:
    """Let a line break after punctuation, and anywhere in a word that is too long for a column."""
    *pieces, last = map(_escaped, _PIECE.findall(text))
    return "".join(piece if piece[-1] in "- " else rf"{piece}\allowbreak{{}}" for piece in pieces) + last
