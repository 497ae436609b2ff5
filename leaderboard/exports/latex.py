"""Tables as LaTeX that fits the page and needs only booktabs.

Method names wrap in the width that the other columns leave, so no table is too wide. A long table is split into
several floats, so none is too tall.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator

from compbench.leaderboard.exports.tables import FEW_REPEATS_MARK, Table

MAX_LINES_PER_FLOAT = 44
MAX_HEADING_CHARACTERS = 10  # A longer heading wraps.
TEXT_WIDTH_EM = 43  # The article class's text width, which is narrower than most papers', at the tables' font size.
MIN_LINE_FILL = 0.7  # The smallest fraction of a line that a wrapped name fills.
PADDING_EM = 0.3

_UPPER_CASE_EM, _DEFAULT_EM = 0.75, 0.53
_WIDTHS_EM = dict.fromkeys("fijlrt.- ", 0.35) | dict.fromkeys("mw±", 0.82) | dict.fromkeys("MW", 1.0)
_UNBREAKABLE_PIECE = re.compile(r"[^ /_.-]{1,10}[ /_.-]?|.")
_ESCAPES = {symbol: rf"\{symbol}{{}}" for symbol in "&%$#_{}"} | {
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
    """Return the tables as a sequence of LaTeX floats."""
    floats = [text for table in tables for text in _floats(table)]
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *floats]) + "\n"


def _floats(table: Table) -> Iterator[str]:
    """Yield one table as LaTeX floats, without its optional columns."""
    kept = [index for index, column in enumerate(table.columns) if not column.is_optional]
    name_column = [table.columns[index].kind for index in kept].index("name")
    headings, *body = ([row[index] for index in kept] for row in table.text_rows())
    # There is no room for a supervision column, so it follows the name where the entries differ in it.
    if len({row.entry.supervision for row in table.rows if row.entry.rank}) > 1:
        for cells, row in zip(body, table.rows, strict=True):
            cells[name_column] += f" ({row.entry.supervision})"

    header = [textwrap.wrap(text, MAX_HEADING_CHARACTERS) for text in headings]
    widths = [max(map(_width_em, [*lines, *cells])) for lines, *cells in zip(header, *body, strict=True)]
    others_em = sum(widths) - widths[name_column] + 2 * PADDING_EM * (len(kept) - 1)
    spec = "r" * name_column + rf"p{{\dimexpr\linewidth-{others_em:.1f}em}}" + "r" * (len(kept) - name_column - 1)
    caption = " ".join([f"{_escaped(table.title)}.", r"Scores have 95\% intervals.", *map(_escaped, table.notes)])

    def line(cells: list[str]) -> str:
        texts = list(map(_escaped, cells))
        texts[name_column] = rf"\raggedright {_breakable(cells[name_column])}"
        return " & ".join(texts) + r" \\"

    for number, rows in enumerate(_split_rows(body, name_column, TEXT_WIDTH_EM - others_em)):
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


def _split_rows(rows: list[list[str]], name_column: int, name_em: float) -> Iterator[list[list[str]]]:
    """Split rows into groups that each fit in one float, allowing for names that wrap."""
    group: list[list[str]] = []
    n_lines = 0
    for row in rows:
        height = math.ceil(_width_em(row[name_column]) / (MIN_LINE_FILL * name_em))
        if group and n_lines + height > MAX_LINES_PER_FLOAT:
            yield group
            group, n_lines = [], 0
        group.append(row)
        n_lines += height
    yield group


def _width_em(text: str) -> float:
    """Estimate the width of text in Computer Modern, erring on the wide side."""
    return sum(_WIDTHS_EM.get(character, _UPPER_CASE_EM if character.isupper() else _DEFAULT_EM) for character in text)


def _stacked(lines: list[str]) -> str:
    """Return a heading whose lines are set above one another."""
    return _escaped(lines[0]) if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(map(_escaped, lines)) + "}"


def _escaped(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in text)


def _breakable(text: str) -> str:
    """Let a line break after punctuation, and within a word that is too long for a column."""
    *pieces, last = map(_escaped, _UNBREAKABLE_PIECE.findall(text))
    return "".join(piece if piece[-1] in "- " else rf"{piece}\allowbreak{{}}" for piece in pieces) + last
