"""Showing values as plain text, Markdown and HTML, in which a user's text stays text."""

import html
import re
from collections.abc import Sequence


def format_interval(interval: tuple[float, float], decimals: int = 3) -> str:
    return f"{interval[0]:z.{decimals}f} to {interval[1]:z.{decimals}f}"


def markdown_text(text: str) -> str:
    """Escape text into one line in which no emphasis, HTML, link or table cell can start."""
    return re.sub(r"[\\`*_\[\]<>|&#!~$@]|:(?=//)|(?<=www)\.|^[-+=]", r"\\\g<0>", " ".join(text.split()))


def text_table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Lay rows out for the terminal. `align` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)) for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def html_table(caption: str, rows: Sequence[Sequence[str]], align: str) -> str:
    """Lay rows out for a notebook. The first row is the header, and `align` is as for `text_table`."""
    sides = ["left" if side == "<" else "right" for side in align]

    def line(row: Sequence[str], tag: str) -> str:
        cells = zip(row, sides, strict=True)
        return "".join(f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>' for cell, side in cells)

    head = f'<caption style="text-align: left; font-weight: bold">{html.escape(caption)}</caption>'
    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows[1:])
    # The classes keep Jupyter's MathJax from reading dollar signs in a name as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}{head}<thead><tr>{line(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
