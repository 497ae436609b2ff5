"""This module imitates a viewpoint shift in 2D, for sources that cannot render one."""

import math
from collections.abc import Sequence
from random import Random

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Mask, as_uint8
from compbench.generators.sources.interface import Frame, UnusableError

ZOOM = (1.1, 1.45)
MAX_ROTATION_DEG = 10
MAX_EXPOSURE_STOPS = 0.5
MAX_WHITE_BALANCE_STOPS = 0.25
GAMMA = 2.2
MIN_KEPT_SHARE = 0.3  # The least share of each region's pixels that a crop must keep.
MAX_DRAWS = 200
DECIMALS = 4


class ImageShift(msgspec.Struct, frozen=True):
    """A crop, zoom and rotation, with a change of exposure and white balance.

    It is applied to the whole image after the edit, so edited and unedited pixels are resampled alike.
    """

    zoom: float
    rotation_deg: float
    """The anticlockwise rotation."""
    centre_x: float
    centre_y: float
    """The centre of the crop, as a fraction of the image's side."""
    exposure_stops: float
    red_stops: float
    blue_stops: float

    @property
    def is_inside(self) -> bool:
        """Whether the crop lies within the image, to the precision that is recorded."""
        offset = max(abs(self.centre_x - 0.5), abs(self.centre_y - 0.5))
        return self.zoom > 0 and offset <= _max_offset(self.zoom, self.rotation_deg) + 10**-DECIMALS

    def apply(self, frame: Frame) -> Frame:
        """Return the shifted image and regions."""
        gains = 2 ** ((self.exposure_stops + np.array([self.red_stops, 0, self.blue_stops])) / GAMMA)
        table = (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
        return Frame(as_uint8(cv2.LUT(self._warp(frame.image, cv2.INTER_LINEAR), table)), self.warp_mask(frame.regions))

    def warp_mask(self, mask: Mask) -> Mask:
        """Crop, zoom and rotate a mask, without blending its values."""
        return self._warp(mask, cv2.INTER_NEAREST)

    def _warp(self, array: NDArray[np.uint8], interpolation: int) -> NDArray[np.uint8]:
        size = len(array)
        centre = np.array([self.centre_x, self.centre_y]) * size - 0.5
        matrix = np.array(cv2.getRotationMatrix2D(centre.tolist(), self.rotation_deg, self.zoom), np.float64)
        matrix[:, 2] += (size - 1) / 2 - centre
        return as_uint8(
            cv2.warpAffine(array, matrix, (size, size), flags=interpolation, borderMode=cv2.BORDER_REPLICATE)
        )


def draw_image_shift(rng: Random, regions: Sequence[Mask], min_share: float) -> ImageShift:
    """Draw a shift whose crop lies inside the image, and keeps enough of every region in view."""
    for _ in range(MAX_DRAWS):
        zoom, rotation_deg = round(rng.uniform(*ZOOM), DECIMALS), _symmetric_uniform(rng, MAX_ROTATION_DEG)
        if (max_offset := _max_offset(zoom, rotation_deg)) < 0:
            continue
        shift = ImageShift(
            zoom,
            rotation_deg,
            centre_x=round(0.5 + _symmetric_uniform(rng, max_offset), DECIMALS),
            centre_y=round(0.5 + _symmetric_uniform(rng, max_offset), DECIMALS),
            exposure_stops=_symmetric_uniform(rng, MAX_EXPOSURE_STOPS),
            red_stops=_symmetric_uniform(rng, MAX_WHITE_BALANCE_STOPS),
            blue_stops=_symmetric_uniform(rng, MAX_WHITE_BALANCE_STOPS),
        )
        kept = (cv2.countNonZero(shift.warp_mask(region)) for region in regions)
        if all(
            count >= min_share * region.size and count / zoom**2 >= MIN_KEPT_SHARE * cv2.countNonZero(region)
            for count, region in zip(kept, regions, strict=True)
        ):
            return shift
    raise UnusableError("no crop keeps all its regions in view")


def _max_offset(zoom: float, rotation_deg: float) -> float:
    """Return how far a centred crop can move before it leaves the image, as a fraction of the image's side."""
    angle = math.radians(rotation_deg)
    return (1 - (abs(math.cos(angle)) + abs(math.sin(angle))) / zoom) / 2


def _symmetric_uniform(rng: Random, limit: float) -> float:
    return round(rng.uniform(-limit, limit), DECIMALS)
