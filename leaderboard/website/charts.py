"""The leaderboard's charts.

Every point has a label. On a page, the label links to the entry's own page.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from compbench.benchmark.scoring.by_slot import Result
from compbench.leaderboard.ranking.boards import SuiteBoard
from compbench.leaderboard.ranking.entries import BaseEntry, Entry
from compbench.leaderboard.website.drawing import (
    COLOURS,
    SERIES,
    WIDTH_INCHES,
    NotebookFigure,
    chart_style,
    series_style,
    shortened,
)
from compbench.utils.errors import CompbenchError

LABEL_LENGTH, METHOD_LABEL_LENGTH, LEGEND_LENGTH = 28, 34, 56  # In characters.
LABEL_SPACING = 0.065  # As a fraction of the chart's height.
SCORE_PADDING = 0.02
ROW_INCHES, PANEL_INCHES = 0.24, 3.2
MAX_LAUNDERING_ROWS = 20
MIN_LAUNDERING_GAP = 0.01
SCORE_AXIS = "score, with 95% interval"

Link = Callable[[BaseEntry], str]
"""A function that returns the URL of an entry's page."""


def layer_curves(entries: Sequence[BaseEntry]) -> dict[str, list[BaseEntry]]:
    """Return the groups of entries that differ only in their layer, by name and in layer order.

    A group with a single layer is left out.
    """
    by_name: defaultdict[tuple[bool, str], dict[int, BaseEntry]] = defaultdict(dict)
    for entry in entries:
        if entry.encoder and entry.layer is not None:
            from_metadata = " + ".join(filter(None, [entry.encoder, entry.readout]))
            name = entry.method_without_layer if entry.has_chosen_layer else from_metadata
            # A readout that picks its own layers may read several, so its entry is kept off a layer sweep's curve.
            by_name[entry.has_chosen_layer, name][entry.layer] = entry
    curves = {name: curve for (_, name), curve in sorted(by_name.items()) if len(curve) > 1}
    return {name: [curve[layer] for layer in sorted(curve)] for name, curve in curves.items()}


@chart_style()
def layer_panels(boards: Mapping[str, Sequence[BaseEntry]]) -> Figure:
    """Plot score against layer, with a panel for each board that has a layer curve."""
    panels = {name: curves for name, entries in boards.items() if (curves := layer_curves(entries))}
    if not panels:
        raise CompbenchError("no encoder has complete results at several layers. Run it with `--layer all`.")
    names = sorted({name for curves in panels.values() for name in curves})
    figure = NotebookFigure((WIDTH_INCHES + PANEL_INCHES * (len(panels) - 1), 3 + ROW_INCHES * len(names)))
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    lines = {}
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for name, entries in curves.items():
            layers, (colour, marker) = [entry.layer for entry in entries], series_style(names.index(name))
            (lines[name],) = axes.plot(layers, [entry.score for entry in entries], color=colour, marker=marker, ms=4)
            low, high = zip(*(entry.interval for entry in entries), strict=True)
            axes.fill_between(layers, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="layer")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    all_axes[0].set_ylabel(SCORE_AXIS)
    labels = [shortened(name, LEGEND_LENGTH) for name in names]
    figure.legend([lines[name] for name in names], labels, loc="outside lower left")
    return figure


@chart_style()
def size_chart(suite: SuiteBoard, link: Link) -> Figure | None:
    """Plot the encoders' scores against their sizes, with a horizontal line for the best control.

    Returns None unless at least two encoders state their size.
    """
    sizes = {entry.method: entry.parameters for entry in suite.encoders if entry.parameters}
    if len(sizes) < 2:
        return None
    # Lines for the weaker controls would stretch the axis to 0, and squeeze the encoders together.
    best_control = [entry.method for entry in suite.controls[:1]]
    shown = [entry for entry in suite.ranked if entry.method in (*sizes, *best_control)]
    figure = Figure((WIDTH_INCHES, max(3.6, 1.6 + ROW_INCHES * len(shown))))
    axes = figure.subplots()
    left, right = min(sizes.values()) / 1.5, max(sizes.values()) * 1.5
    bottom = max(0.0, min(entry.interval[0] for entry in shown) - SCORE_PADDING)
    top = min(1.0, max(entry.interval[1] for entry in shown) + SCORE_PADDING)
    axes.set(xscale="log", xlim=(left, right), ylim=(bottom, top), xlabel="parameters", ylabel=SCORE_AXIS)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right / left < 100 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value / 1e6:,g}M"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(visible=False)
    fractions = _label_heights([(entry.score - bottom) / (top - bottom) for entry in shown])
    for entry, height in zip(shown, np.interp(fractions, (0, 1), (bottom, top)), strict=True):
        colour, x = (COLOURS["faint"], right) if entry.is_control else (SERIES[0], sizes[entry.method])
        if entry.is_control:
            axes.axhline(entry.score, color=colour, linestyle="--", linewidth=0.8)
        else:
            axes.errorbar(x, entry.score, _error_bars([entry]), color=colour, marker="o", ms=5, linewidth=1)
        # The labels stand in a column on the right, where they cannot cover a point or each other.
        beside = axes.get_yaxis_transform()
        ends = np.log(x / left) / np.log(right / left), 1, 1.08
        heights = entry.score, entry.score, height
        axes.plot(ends, heights, transform=beside, color=colour, linewidth=0.5, alpha=0.45, clip_on=False)
        axes.text(1.1, height, _label(entry), transform=beside, va="center", color=colour, url=link(entry))
    return figure


@chart_style()
def dataset_chart(suite: SuiteBoard, link: Link) -> Figure | None:
    """Plot each encoder's and control's scores on the suite's datasets, or return None if it has only one."""
    if len(suite.boards) < 2:
        return None
    entries = [*suite.encoders, *suite.controls]
    figure, axes = _labelled_rows(entries, list(map(_label, entries)), link, len(suite.boards))
    for number, board in enumerate(suite.boards):
        on_dataset, (colour, marker) = [entry.entries[number] for entry in entries], series_style(number)
        rows = np.arange(len(entries)) + 0.6 * (number + 0.5) / len(suite.boards) - 0.3
        scores, label = [part.score for part in on_dataset], shortened(board.dataset.name, LEGEND_LENGTH)
        axes.errorbar(
            scores, rows, xerr=_error_bars(on_dataset), fmt=marker, color=colour, ms=4, linewidth=1, label=label
        )
    axes.set_xlabel(SCORE_AXIS)
    figure.legend(loc="outside lower right")
    return figure


@chart_style()
def laundering_chart(entries: Sequence[Entry], link: Link) -> Figure | None:
    """Plot injective and many-to-one accuracy for the entries with the largest laundering gaps.

    Returns None if every gap is negligible.
    """
    trained = [(entry, entry.result) for entry in entries if isinstance(entry.result, Result)]
    by_gap = sorted(trained, key=lambda each: -each[1].laundering_gap)[:MAX_LAUNDERING_ROWS]
    shown = [entry for entry, result in by_gap if result.laundering_gap >= MIN_LAUNDERING_GAP]
    results = [result for _, result in by_gap[: len(shown)]]
    if not shown:
        return None
    figure, axes = _labelled_rows(shown, [shortened(entry.method, METHOD_LABEL_LENGTH) for entry in shown], link, 1)
    injective, many_to_one = [result.injective for result in results], [result.many_to_one for result in results]
    axes.hlines(range(len(shown)), injective, many_to_one, color=COLOURS["faint"], linewidth=1)
    axes.plot(injective, range(len(shown)), "o", ms=5, clip_on=False, label="injective")
    axes.plot(many_to_one, range(len(shown)), "D", ms=4, clip_on=False, label="many-to-one")
    axes.set_xlabel("accuracy on held-out cells")
    figure.legend(loc="outside lower right", ncols=2)
    return figure


def _labelled_rows(
    entries: Sequence[BaseEntry], labels: Sequence[str], link: Link, n_series: int
) -> tuple[Figure, Axes]:
    """Create a chart with a labelled row for each entry, the first at the top, and an x axis from 0 to 1."""
    figure = Figure((WIDTH_INCHES, 0.9 + 0.2 * n_series + len(entries) * max(ROW_INCHES, 0.1 * n_series)))
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(len(entries) - 0.5, -0.5))
    axes.set_yticks(range(len(entries)), labels)
    axes.set_yticks(np.arange(len(entries)) - 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(visible=False, axis="y")
    axes.grid(axis="y", which="minor")
    for label, entry in zip(axes.get_yticklabels(), entries, strict=True):
        label.set(url=link(entry), color=COLOURS["faint"] if entry.is_control else SERIES[0])
    return figure, axes


def _label(entry: BaseEntry) -> str:
    return shortened(entry.method if entry.is_control or not entry.encoder else entry.encoder, LABEL_LENGTH)


def _error_bars(entries: Sequence[BaseEntry]) -> list[list[float]]:
    """Return the distances from the scores down to and up to the ends of their intervals."""
    return [[abs(entry.interval[end] - entry.score) for entry in entries] for end in (0, 1)]


def _label_heights(heights: Sequence[float]) -> list[float]:
    """Spread descending heights between 0 and 1 apart, until there is room for a line of text at each."""
    gap = min(LABEL_SPACING, 1 / len(heights))
    steps = gap * np.arange(len(heights))
    # Once the gaps are removed, the heights need only descend. Pushing labels down enforces that, and so does pushing
    # them up. The mean of the two keeps each cluster of labels centred on its points.
    closed = np.array(heights) + steps
    falling = (np.minimum.accumulate(closed) + np.maximum.accumulate(closed[::-1])[::-1]) / 2
    return list(falling.clip(steps[-1], 1) - steps)
