"""The array types that make up a pair, and their PNG encoding."""

import struct

import cv2
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from compbench.utils.errors import CompbenchError

Image = NDArray[np.uint8]
"""An RGB image of shape (height, width, 3)."""

Regions = NDArray[np.uint8]
"""A segmentation map of shape (height, width), with k + 1 on support k and 0 elsewhere."""

Mask = NDArray[np.uint8]
"""A mask of shape (height, width) that is non-zero inside. It is not boolean, because OpenCV rejects that type."""

Outline = list[list[float]]
"""A convex polygon, as the x and y of each corner in pixels. It is empty if the object is not visible."""

_SUBPIXEL_BITS = 4
_DIMMED_BRIGHTNESS = 0.25
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_COLOUR_TYPES = {1: 0, 3: 2}  # By the number of channels.
_PNG_SUB_FILTER = 1  # Stores each byte minus the same channel of the pixel to its left.
_DEFLATE_LEVEL = 3  # At 1 and 2, ISA-L hashes a stack address, so its output is not reproducible.


def as_uint8(array: object) -> NDArray[np.uint8]:
    """Return an array as `uint8`, without a copy if it is one already. This also types OpenCV's results."""
    return np.asarray(array, np.uint8)


def region_mask(regions: Regions, support: int) -> Mask:
    """Return the mask of one support's region."""
    mask: Mask = (regions == support + 1).view(np.uint8)
    return mask


def outline_mask(outline: Outline, size: int) -> Mask:
    """Return the mask of a filled outline in an image of `size` × `size` pixels."""
    mask = np.zeros((size, size), np.uint8)
    if outline:
        corners = (np.array(outline) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.fillConvexPoly(mask, corners, 1, shift=_SUBPIXEL_BITS)
    return mask


def highlight_region(image: Image, regions: Regions, support: int) -> Image:
    """Return an image in which a support's region is brightened and the rest is dark grey.

    The region is lighter than anything outside it, so that it shows in dark photographs too.
    """
    dimmed = image.mean(axis=2, keepdims=True) * _DIMMED_BRIGHTNESS
    return np.where((regions == support + 1)[..., None], 128 + image // 2, dimmed).astype(np.uint8)


def encode_png(array: Image | Regions) -> bytes:
    """Encode an RGB or single-channel array as a PNG.

    Compression is much of the cost of generating a pair, so this uses ISA-L, which is faster than zlib.
    """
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
    """Decode a PNG as an RGB image."""
    return _decode(png, cv2.IMREAD_COLOR_RGB)


def decode_regions(png: bytes) -> Regions:
    """Decode a single-channel PNG as a segmentation map."""
    return _decode(png, cv2.IMREAD_GRAYSCALE)


def _decode(png: bytes, flags: int) -> NDArray[np.uint8]:
    array = cv2.imdecode(np.frombuffer(png, np.uint8), flags) if png else None
    if array is None:
        raise CompbenchError("an image in the dataset is damaged. Run `compbench verify` on the folder.")
    return as_uint8(array)
