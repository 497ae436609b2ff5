"""HTML figures of pairs, for display in notebooks."""

import base64
from collections.abc import Iterable
from html import escape

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image, Regions, as_uint8, encode_png, highlight_region

MAX_EMBEDDED_PX = 224
DISPLAY_PX = 160

_FIGURE_PX = 3 * (DISPLAY_PX + 2)  # Three panels, each with its margin.


def pair_figure(source: Image, edited: Image, regions: Regions, support: int, captions: Iterable[str]) -> str:
    """Return an HTML figure of a pair's two images and, unless its label is hidden, its support's region.

    Each caption is one line of plain text.
    """
    panels = {"source": source, "edited": edited}
    if support >= 0:
        panels["region"] = highlight_region(source, regions, support)
    images = "".join(
        f'<img src="{_data_url(image)}" alt="{name}" title="{name}" width="{DISPLAY_PX}" '
        'style="display:inline-block;margin:0 2px 0 0">'
        for name, image in panels.items()
    )
    caption = "<br>".join(escape(line) for line in captions if line)
    return (
        f'<figure style="display:inline-block;vertical-align:top;margin:4px 12px 4px 0;max-width:{_FIGURE_PX}px">'
        f'{images}<figcaption style="overflow-wrap:anywhere">{caption}</figcaption></figure>'
    )


def _data_url(image: Image) -> str:
    if len(image) > MAX_EMBEDDED_PX:
        image = as_uint8(cv2.resize(image, (MAX_EMBEDDED_PX, MAX_EMBEDDED_PX), interpolation=cv2.INTER_AREA))
    return f"data:image/png;base64,{base64.b64encode(encode_png(np.ascontiguousarray(image))).decode()}"
