"""The style that all charts share, and their conversion to inline SVG."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

WIDTH_INCHES = 4.8  # Narrow enough to be read on a phone.
MARKERS = "osD^vP"
# On a page, each colour is replaced by the CSS variable of the same name, so that charts follow the dark theme.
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

_CSS_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}


class NotebookFigure(Figure):
    """A figure that displays in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


@contextmanager
def chart_style() -> Iterator[None]:
    """Apply compbench's chart style, and restore the user's matplotlib settings afterwards."""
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
                "font.size": 9.5,
                "grid.color": COLOURS["rule"],
                "legend.frameon": False,
                "svg.fonttype": "none",
                "text.color": COLOURS["ink"],
                "text.parse_math": False,  # A name with dollar signs stays text.
                "xtick.color": COLOURS["faint"],
                "ytick.color": COLOURS["faint"],
            }
        )
        yield


def series_style(number: int) -> tuple[str, str]:
    """Return the colour and the marker of a series. Markers differ too, for readers who cannot tell colours apart."""
    return SERIES[number % len(SERIES)], MARKERS[(number + number // len(SERIES)) % len(MARKERS)]


def shortened(name: str, length: int) -> str:
    """Shorten a name for a chart: drop a Hub name's owner, and cut out the middle if it is still too long."""
    name = re.sub(r"^[\w.:-]+/(?=.)", "", name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[length // 2 + 1 - length :]}"


@chart_style()
def inline_svg(figure: Figure, label: str) -> str:
    """Return a figure as an `<svg>` element that scales with the page.

    Args:
        figure: The figure.
        label: A description for screen readers. It must be unique on the page, as element ids are derived from it.
    """
    with mpl.rc_context({"svg.hashsalt": label}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, with its own fonts.
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream := io.BytesIO(), format="svg", transparent=True, metadata=metadata)
    root = ElementTree.fromstring(stream.getvalue())
    for element in root.iter():  # HTML needs no namespaces.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items() if name != "target"}
        if element.tag == "g":
            element.attrib.pop("id", None)
        if style := element.get("style"):
            element.set("style", re.sub("#[0-9a-f]{6}", lambda match: _CSS_VARIABLES.get(match[0], match[0]), style))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "group", "aria-label": label}
    return ElementTree.tostring(root, encoding="unicode")
