"""Tables as LaTeX that fits the page and needs only booktabs.

Names wrap in whatever width the other columns leave, so no table runs off to the side. A long table is split into
several floats, so none runs off the bottom.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator

from compbench.leaderboard.exports.tables import FEW_REPEATS_MARK, Table

MAX_LINES = 44
MAX_HEADING_LINE = 10
LINE_EM = 43  # The width of the article class's line, which is narrower than most papers', at this font size.
LINE_FILL = 0.7  # The least share of a line that a wrapped name fills.
PADDING_EM = 0.3

_WIDTHS_EM = dict.fromkeys("fijlrt.- ", 0.35) | dict.fromkeys("mw±", 0.82) | dict.fromkeys("MW", 1.0)
_PIECE = re.compile(r"[^ /_.-]{1,10}[ /_.-]?|.")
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
    widths = [max(map(_width_em, [*lines, *cells])) for lines, *cells in zip(header, *body, strict=True)]
    others = sum(widths) - widths[name] + 2 * PADDING_EM * (len(kept) - 1)
    spec = "r" * name + rf"p{{\dimexpr\linewidth-{others:.1f}em}}" + "r" * (len(kept) - name - 1)
    caption = " ".join([f"{_escaped(table.title)}.", r"Scores have 95\% intervals.", *map(_escaped, table.notes)])

    def line(cells: list[str]) -> str:
        texts = [rf"\raggedright {_breakable(text)}" if n == name else _escaped(text) for n, text in enumerate(cells)]
        return " & ".join(texts) + r" \\"

    for number, rows in enumerate(_pages(body, name, LINE_EM - others)):
        yield "\n".join(
            [
                r"\begin{table}",
                rf"\caption{{{caption}{' Continued.' if number else ''}}}",
                rf"\smallskip\centering\scriptsize\setlength{{\tabcolsep}}{{{PADDING_EM}em}}",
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


def _pages(rows: list[list[str]], name: int, name_em: float) -> Iterator[list[list[str]]]:
    page: list[list[str]] = []
    lines = 0
    for row in rows:
        height = math.ceil(_width_em(row[name]) / (LINE_FILL * name_em))
        if page and lines + height > MAX_LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _width_em(text: str) -> float:
    """Estimate the width of text in Computer Modern, erring on the wide side."""
    return sum(_WIDTHS_EM.get(character, 0.75 if character.isupper() else 0.53) for character in text)


def _stacked(lines: list[str]) -> str:
    return _escaped(lines[0]) if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + "}"


def _escaped(text: str) -> str:
    return "".join(_SYMBOLS.get(character, character) for character in text)


def _breakable(text: str) -> str:
    """Let a line break after punctuation, and within a word that is too long for a column."""
    *pieces, last = map(_escaped, _PIECE.findall(text))
    return "".join(piece if piece[-1] in "- " else rf"{piece}\allowbreak{{}}" for piece in pieces) + last
