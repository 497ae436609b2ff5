"""This module decodes a photograph in the orientation that its masks were drawn in."""

import io
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps

from compbench.benchmark.datasets.images import Image, as_uint8
from compbench.generators.sources.interface import UnusableError

MAX_PIXELS = 150_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
UNREADABLE = "its image file is damaged or of an unknown format"
TOO_LARGE = f"its image has more than {MAX_PIXELS:,} pixels"

_FLIPPED, _TURNED = (2, 3, 4), (5, 6, 7, 8)  # EXIF orientations.

warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)  # MAX_PIXELS is the limit here.


class Decoded(NamedTuple):
    """A decoded photograph, with the height and width that its masks refer to."""

    image: Image
    annotated_shape: tuple[int, int]


def is_image(path: Path) -> bool:
    """Return whether a file exists and has the header of an image."""
    try:
        PIL.Image.open(path, formats=FORMATS).close()
    except PIL.Image.DecompressionBombError:
        return True
    except OSError:
        return False
    return True


def decode_photograph(content: bytes, stated: tuple[int | None, int | None], size: int | None) -> Decoded:
    """Decode a photograph as RGB.

    Args:
        content: The bytes of the image file.
        stated: The width and height that the annotations state.
        size: The side of the square to resize the whole image to, or None to keep its size.

    Raises:
        UnusableError: The image is damaged, too large, or does not match the stated size.
    """
    try:
        with PIL.Image.open(io.BytesIO(content), formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise UnusableError(TOO_LARGE)
            turn = _needs_turning(file, stated)
            shape = file.size if turn else file.size[::-1]
            if size is not None:
                file.draft(None, (2 * size, 2 * size))  # A large JPEG is quicker to decode at a lower scale.
            image = _rgb(PIL.ImageOps.exif_transpose(file) if turn else file)
    except PIL.Image.DecompressionBombError:
        raise UnusableError(TOO_LARGE) from None
    except OSError, SyntaxError, ValueError:
        raise UnusableError(UNREADABLE) from None
    if size is not None:
        shrinking = min(image.shape[:2]) >= size
        image = as_uint8(
            cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        )
    return Decoded(image, (shape[0], shape[1]))


def _needs_turning(file: PIL.Image.Image, stated: tuple[int | None, int | None]) -> bool:
    """Return whether the EXIF orientation must be applied for the image to match its masks.

    Some annotation tools apply it and some do not, and only the stated size can tell which.
    """
    orientation = file.getexif().get(PIL.ExifTags.Base.Orientation)
    frames = {False: file.size}
    if orientation in (*_FLIPPED, *_TURNED):
        frames[True] = file.size[::-1] if orientation in _TURNED else file.size
    fitting = [turn for turn, frame in frames.items() if not all(stated) or frame == stated]
    if not fitting:
        raise UnusableError("its image is not of the size that the annotations state")
    if len(fitting) > 1:
        raise UnusableError("its image has an EXIF rotation, and the masks may or may not follow it")
    return fitting[0]


def _rgb(image: PIL.Image.Image) -> Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale.
        image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
