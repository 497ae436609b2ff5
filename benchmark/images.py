"""The PNG codec for the arrays that a pair is made of."""

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.errors import CompbenchError

Image = NDArray[np.uint8]
"""RGB, of shape (height, width, 3)."""

Regions = NDArray[np.uint8]
"""Of shape (height, width): 0 for no support, and k + 1 for support k."""

Mask = NDArray[np.uint8]
"""Of shape (height, width), non-zero inside. OpenCV takes no boolean arrays."""


def as_uint8(array: object) -> NDArray[np.uint8]:
    """Give OpenCV's loosely typed results their real type, without a copy."""
    return np.asarray(array, np.uint8)


def region_mask(regions: Regions, support: int) -> Mask:
    mask: Mask = (regions == support + 1).view(np.uint8)
    return mask


def encode_png(array: Image | Regions) -> bytes:
    stored = cv2.cvtColor(array, cv2.COLOR_RGB2BGR) if array.ndim == 3 else array
    return cv2.imencode(".png", stored)[1].tobytes()


def decode_image(png: bytes) -> Image:
    return _decode(png, cv2.IMREAD_COLOR_RGB)


def decode_regions(png: bytes) -> Regions:
    return _decode(png, cv2.IMREAD_GRAYSCALE)


def _decode(png: bytes, flags: int) -> NDArray[np.uint8]:
    array = cv2.imdecode(np.frombuffer(png, np.uint8), flags) if png else None
    if array is None:
        raise CompbenchError("an image in the dataset is damaged. Run `compbench verify` on the folder.")
    return as_uint8(array)
