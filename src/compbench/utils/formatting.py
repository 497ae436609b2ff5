"""Formatting of values and tables as plain text, Markdown and HTML. Users' text is always escaped."""

import html
import re
from collections.abc import Sequence


def format_interval(interval: tuple[float, float], decimals: int = 3) -> str:
    """Format a confidence interval, for example as "0.412 to 0.468"."""
    return f"{interval[0]:z.{decimals}f} to {interval[1]:z.{decimals}f}"


def format_gigabytes(size: int) -> str:
    """Format a number of bytes, for example as "1.25 GB"."""
    return f"{size / 1e9:,.2f} GB"


def markdown_text(text: str) -> str:
    """Escape text for Markdown, as one line that cannot start emphasis, HTML, a link or a table cell."""
    return re.sub(r"[\\`*_\[\]<>|&#!~$@]|:(?=//)|(?<=www)\.|^[-+=]", r"\\\g<0>", " ".join(text.split()))


def text_table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Format rows as a table for the terminal. `align` has "<" (left) or ">" (right) for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)) for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def html_table(caption: str, rows: Sequence[Sequence[str]], align: str) -> str:
    """Format rows as a table for a notebook. The first row is the header, and `align` is as for `text_table`."""
    sides = ["left" if side == "<" else "right" for side in align]

    def line(row: Sequence[str], tag: str) -> str:
        cells = zip(row, sides, strict=True)
        return "".join(f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>' for cell, side in cells)

    head = f'<caption style="text-align: left; font-weight: bold">{html.escape(caption)}</caption>'
    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows[1:])
    # The classes keep Jupyter's MathJax from reading dollar signs in a name as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}{head}<thead><tr>{line(rows[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
