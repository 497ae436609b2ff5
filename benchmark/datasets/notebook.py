"""Pairs as HTML, for notebooks."""

import base64
from collections.abc import Iterable
from html import escape

import cv2
import numpy as np

from compbench.benchmark.datasets.images import Image, Regions, as_uint8, encode_png, spotlight

MAX_PICTURE_PX = 224
SHOWN_PX = 160


def pair_figure(source: Image, edited: Image, regions: Regions, support: int, captions: Iterable[str]) -> str:
    """A figure of the two images and, if the support is known, its region. Each caption is a line of plain text."""
    pictures = {"source": source, "edited": edited}
    if support >= 0:
        pictures["region"] = spotlight(source, regions, support)
    images = "".join(
        f'<img src="{_data_url(image)}" alt="{name}" title="{name}" width="{SHOWN_PX}" '
        'style="display:inline-block;margin:0 2px 0 0">'
        for name, image in pictures.items()
    )
    caption = "<br>".join(escape(line) for line in captions if line)
    return (
        f'<figure style="display:inline-block;vertical-align:top;margin:4px 12px 4px 0;max-width:{3 * SHOWN_PX + 6}px">'
        f'{images}<figcaption style="overflow-wrap:anywhere">{caption}</figcaption></figure>'
    )


def _data_url(image: Image) -> str:
    if len(image) > MAX_PICTURE_PX:
        image = as_uint8(cv2.resize(image, (MAX_PICTURE_PX, MAX_PICTURE_PX), interpolation=cv2.INTER_AREA))
    return f"data:image/png;base64,{base64.b64encode(encode_png(np.ascontiguousarray(image))).decode()}"
