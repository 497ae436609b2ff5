"""The HTML report of an encoder's diagnosis."""

from __future__ import annotations  # Otherwise inspect.signature fails on names imported only for type checking.

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, as_uint8
from compbench.leaderboard.website.drawing import COLOURS, WIDTH_INCHES, chart_style, series_style
from compbench.leaderboard.website.pages import render_page
from compbench.leaderboard.website.pictures import PICTURE_PX, data_url
from compbench.utils.files import PathLike
from compbench.utils.stamps import write_page

if TYPE_CHECKING:
    from matplotlib.axis import Axis

    from compbench.baselines.companions.diagnosis.findings import Diagnosis, Example, Findings

HISTOGRAM_BINS = 48
MIN_HARMFUL_SHARE = 0.05  # Outlier tokens that carry less of the change than this do no harm.
SMALLEST_NORM = 1e-6  # Norms are drawn on a log scale, which has no 0.
_COLOUR_MAP = mpl.colormaps["viridis"].resampled(64)


def write_diagnosis(diagnosis: Diagnosis, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write an encoder's diagnosis as a standalone HTML report, with charts and examples.

    Args:
        diagnosis: The result of `diagnose`.
        path: The HTML file to write.
        overwrite: Whether to replace a file that compbench did not write, or that was edited since.

    Returns:
        The path of the report.
    """
    findings = diagnosis.findings
    cutoff = findings.layers[-1].cutoff
    page = render_page(
        "diagnosis",
        findings=findings,
        verdict=verdict(findings),
        harmful_share=MIN_HARMFUL_SHARE,
        norms_by_layer=_norms_by_layer(findings) if len(findings.layers) > 1 else None,
        histogram=_histogram(diagnosis.norms, cutoff),
        colour_bars=_colour_bars(cutoff),
        examples=[(each, _pictures(each, cutoff)) for each in diagnosis.examples],
    )
    return write_page(Path(path), page, overwrite)


def verdict(findings: Findings) -> str:
    """Return the report's answer to whether outlier tokens hide where the image changed."""
    outliers = findings.energy["outliers"]
    if findings.layers[-1].outlier_share == 0:
        return "No. The layer that is read has no outlier tokens."
    shares = (
        f"Outlier tokens cover {outliers.area:.1%} of the patches and carry {outliers.share.value:.1%} of the change."
    )
    if outliers.share.value < MIN_HARMFUL_SHARE:
        return f"No. {shares}"
    return f"Yes. {shares}" if outliers.share.interval[0] > outliers.area else f"Not clearly. {shares}"


@chart_style()
def _norms_by_layer(findings: Findings) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.4))
    axes = figure.subplots()
    curves = {"highest": "highest", "99th percentile": "percentile_99", "median": "median"}
    for number, (label, field) in enumerate(curves.items()):
        colour, marker = series_style(number)
        norms = [max(getattr(layer, field), SMALLEST_NORM) for layer in findings.layers]
        axes.plot(norms, color=colour, marker=marker, ms=3, label=label)
    axes.plot([layer.cutoff for layer in findings.layers], "--", color=COLOURS["faint"], label="outlier cutoff")
    axes.set(yscale="log", xlabel="layer", ylabel="token norm (log scale)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _use_plain_tick_labels(axes.yaxis)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@chart_style()
def _histogram(norms: NDArray[np.float32], cutoff: float) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.4))
    axes = figure.subplots()
    norms = norms.ravel().clip(min=SMALLEST_NORM)
    edges = np.geomspace(norms.min() / 1.1, max(float(norms.max()), cutoff) * 1.1, HISTOGRAM_BINS + 1)
    axes.hist(norms, edges.tolist(), log=True, label="tokens")
    axes.axvline(cutoff, linestyle="--", color=COLOURS["faint"], label=f"outlier cutoff, {cutoff:.3g}")
    axes.set(xscale="log", xlabel="token norm (log scale)", ylabel="number of tokens (log scale)")
    _use_plain_tick_labels(axes.xaxis)
    _use_plain_tick_labels(axes.yaxis)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@chart_style()
def _colour_bars(cutoff: float) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.5))
    scales = {"token norm, up to the outlier cutoff": cutoff, "‖Δz‖², as a share of the pair's highest": 1.0}
    for axes, (label, highest) in zip(figure.subplots(2), scales.items(), strict=True):
        figure.colorbar(ScalarMappable(Normalize(0, highest), _COLOUR_MAP), axes, orientation="horizontal", label=label)
    return figure


def _use_plain_tick_labels(axis: Axis) -> None:
    """Label a log axis with plain numbers. If its range is short, label ticks between the powers of ten too."""
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.4)))


def _pictures(example: Example, cutoff: float) -> dict[str, str]:
    discovered = np.where(example.discovered[..., None], example.source, example.source // 4)
    images = {
        "source": example.source,
        "token norms": _heat_map(example.norms / cutoff),
        "LOST": discovered,
        "edit": example.edited,
        "‖Δz‖²": _heat_map(example.energy / (example.energy.max() or 1)),
    }
    return {name: data_url(image) for name, image in images.items()}


def _heat_map(shares: NDArray[np.float32]) -> Image:
    """Return a grid of values from 0 to 1 as a colour image."""
    colours = _COLOUR_MAP(shares.clip(0, 1), bytes=True)[..., :3]
    return as_uint8(cv2.resize(colours, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_NEAREST_EXACT))
