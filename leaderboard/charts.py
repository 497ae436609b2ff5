"""The leaderboard's charts, drawn with matplotlib."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from compbench.benchmark.errors import CompbenchError
from compbench.leaderboard.entries import BaseEntry

WIDTH_INCHES = 4.8
MAX_LABEL_LENGTH = 40
MARKERS = "osD^vP"
# Each colour has a CSS variable of this name, which replaces it on a page, so that charts follow the dark theme.
COLOURS = {
    "ink": "#1b1f24",
    "faint": "#59636e",
    "rule": "#d9dee4",
    "series-1": "#0b5cad",
    "series-2": "#b35900",
    "series-3": "#1a7f4b",
    "series-4": "#7a3fb0",
    "series-5": "#b3261e",
    "series-6": "#0b7285",
}
SERIES = [colour for name, colour in COLOURS.items() if name.startswith("series")]


class NotebookFigure(Figure):
    """A figure that displays in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw in our style, whatever the user's matplotlib settings are, and restore those afterwards."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(
            {
                "axes.axisbelow": True,
                "axes.edgecolor": COLOURS["faint"],
                "axes.grid": True,
                "axes.labelcolor": COLOURS["ink"],
                "axes.prop_cycle": cycler(color=SERIES),
                "axes.spines.right": False,
                "axes.spines.top": False,
                "figure.constrained_layout.use": True,
                "font.size": 10,
                "grid.color": COLOURS["rule"],
                "legend.frameon": False,
                "svg.fonttype": "none",
                "svg.hashsalt": "compbench",  # The same chart then gives the same bytes.
                "text.color": COLOURS["ink"],
                "text.parse_math": False,  # A name with dollar signs stays text.
                "xtick.color": COLOURS["faint"],
                "ytick.color": COLOURS["faint"],
            }
        )
        yield


def layer_curves(entries: Sequence[BaseEntry]) -> dict[str, list[BaseEntry]]:
    """Group entries by encoder and readout, in layer order, keeping the groups that have several layers."""
    found: defaultdict[str, dict[int, BaseEntry]] = defaultdict(dict)
    for entry in sorted(entries, key=lambda entry: entry.has_chosen_layer):
        if entry.encoder and entry.layer is not None:
            found[" + ".join(filter(None, [entry.encoder, entry.readout]))][entry.layer] = entry
    return {name: [curve[layer] for layer in sorted(curve)] for name, curve in sorted(found.items()) if len(curve) > 1}


@chart_style()
def layer_panels(boards: Mapping[str, Sequence[BaseEntry]]) -> Figure:
    """Plot score against layer, with a panel for each board that has a layer curve."""
    panels = {name: curves for name, entries in boards.items() if (curves := layer_curves(entries))}
    if not panels:
        raise CompbenchError("no encoder has complete results at several layers. Run it with `--layer all`.")
    names = sorted({name for curves in panels.values() for name in curves})
    figure = NotebookFigure((WIDTH_INCHES + 3.2 * (len(panels) - 1), 3.2 + 0.22 * len(names)))
    all_axes: Sequence[Axes] = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    lines = {}
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for name, entries in curves.items():
            layers, number = [entry.layer or 0 for entry in entries], names.index(name)
            colour, marker = SERIES[number % len(SERIES)], MARKERS[(number + number // len(SERIES)) % len(MARKERS)]
            (lines[name],) = axes.plot(layers, [entry.score for entry in entries], color=colour, marker=marker, ms=4)
            low, high = zip(*(entry.interval for entry in entries), strict=True)
            axes.fill_between(layers, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="layer")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    all_axes[0].set_ylabel("score, with 95% interval")
    figure.legend([lines[name] for name in names], list(map(shortened, names)), loc="outside lower left")
    return figure


def shortened(name: str, length: int = MAX_LABEL_LENGTH) -> str:
    """Drop a Hub name's owner, and then the middle of a name that is still too long for a chart."""
    name = re.sub(r"^[\w.:-]+/(?=.)", "", name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[-(length - length // 2 - 1) :]}"
