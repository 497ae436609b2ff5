"""The arrays that a pair is made of, and their PNG codec."""

import struct

import cv2
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from compbench.utils.errors import CompbenchError

Image = NDArray[np.uint8]
"""RGB, of shape (height, width, 3)."""

Regions = NDArray[np.uint8]
"""Of shape (height, width): 0 for no support, and k + 1 for support k."""

Mask = NDArray[np.uint8]
"""Of shape (height, width), non-zero inside. OpenCV takes no boolean arrays."""

Outline = list[list[float]]
"""The x and y of each corner of a convex polygon, in pixels. It is empty for nothing."""

_SUBPIXEL_BITS = 4
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_COLOUR_TYPES = {1: 0, 3: 2}  # By the number of channels.
_PNG_SUB_FILTER = 1  # Each byte less the same channel of the pixel to its left.
_DEFLATE_LEVEL = 3  # At 1 and 2, ISA-L hashes a stack address, so now and then a run gives other bytes.


def as_uint8(array: object) -> NDArray[np.uint8]:
    """Give OpenCV's loosely typed results their real type, without a copy."""
    return np.asarray(array, np.uint8)


def region_mask(regions: Regions, support: int) -> Mask:
    mask: Mask = (regions == support + 1).view(np.uint8)
    return mask


def outline_mask(outline: Outline, size: int) -> Mask:
    mask = np.zeros((size, size), np.uint8)
    if outline:
        corners = (np.array(outline) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.fillConvexPoly(mask, corners, 1, shift=_SUBPIXEL_BITS)
    return mask


def spotlight(image: Image, regions: Regions, support: int) -> Image:
    """Show a support's region. It is lighter than anything outside it, so that it shows in dark photographs too."""
    dimmed = image.mean(axis=2, keepdims=True) * 0.25
    return np.where((regions == support + 1)[..., None], 128 + image // 2, dimmed).astype(np.uint8)


def encode_png(array: Image | Regions) -> bytes:
    """Deflating is much of the cost of a pair, and ISA-L does it faster than zlib."""
    height, width = array.shape[:2]
    channels, rows = array.size // (height * width), array.reshape(height, -1)
    filtered = np.empty((height, 1 + width * channels), np.uint8)
    filtered[:, 0], filtered[:, 1:] = _PNG_SUB_FILTER, rows
    filtered[:, 1 + channels :] -= rows[:, :-channels]
    header = struct.pack(">IIBB3x", width, height, 8, _PNG_COLOUR_TYPES[channels])
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data, _DEFLATE_LEVEL), b"IEND"
    return _PNG_SIGNATURE + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + isal_zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def decode_image(png: bytes) -> Image:
    return _decode(png, cv2.IMREAD_COLOR_RGB)


def decode_regions(png: bytes) -> Regions:
    return _decode(png, cv2.IMREAD_GRAYSCALE)


def _decode(png: bytes, flags: int) -> NDArray[np.uint8]:
    array = cv2.imdecode(np.frombuffer(png, np.uint8), flags) if png else None
    if array is None:
        raise CompbenchError("an image in the dataset is damaged. Run `compbench verify` on the folder.")
    return as_uint8(array)
