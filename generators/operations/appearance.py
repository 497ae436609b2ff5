"""These operations change how a region looks. They work with every source, on pixels and on materials."""

import math
from random import Random
from typing import ClassVar, Self

import cv2
import numpy as np
from msgspec.structs import replace

from compbench.benchmark.datasets.images import Image, Mask, as_uint8
from compbench.generators.operations.operation import Operation

REFERENCE_SIZE_PX = 224  # Lengths below are for this image size, and scale with it.
HUE_TURN_DEG = (60, 120)  # A turn near 180° would look like `invert` on a saturated colour.
STRIPE_PERIOD_PX = (8, 20)
STRIPE_OPACITY = 0.4
BLUR_SIGMA_PX = (3, 6)
DESATURATION = (0.5, 0.8)
DARKENING = (0.35, 0.6)


class Hue(Operation, frozen=True):
    """An operation that rotates the hue."""

    degrees: float
    summary = "rotates the hue by 60° to 120°, in either direction"
    pointwise = True

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        turn = round(rng.uniform(*HUE_TURN_DEG), 1)
        return cls(turn if rng.random() < 0.5 else -turn)

    def apply(self, image: Image, region: Mask) -> Image:
        # In float, hue runs to 360 and a round trip is exact; in uint8 it moves in steps of 2°.
        hsv = np.asarray(cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2HSV), np.float32)
        hsv[..., 0] += self.degrees % 360
        return as_uint8(cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)))

    def weakened(self, strength: float) -> Self:
        return replace(self, degrees=round(strength * self.degrees, 2))


class Invert(Operation, frozen=True):
    """An operation that replaces each colour by its negative."""

    opacity: float = 1.0
    summary = "subtracts each channel from its maximum"
    pointwise = True

    def apply(self, image: Image, region: Mask) -> Image:
        return _blend(image, 255 - image, self.opacity)

    def weakened(self, strength: float) -> Self:
        return replace(self, opacity=strength)


class Pattern(Operation, frozen=True):
    """An operation that overlays stripes.

    Black stripes alternate with white ones, so that they show on any background.
    """

    angle_deg: float
    period_px: float
    phase: float
    opacity: float = STRIPE_OPACITY
    summary = "overlays stripes of random angle, period and phase"

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        period = max(4.0, rng.uniform(*STRIPE_PERIOD_PX) * size / REFERENCE_SIZE_PX)
        return cls(round(rng.uniform(0, 180), 1), round(period, 2), round(rng.random(), 3))

    def apply(self, image: Image, region: Mask) -> Image:
        angle, frequency = math.radians(self.angle_deg), math.tau / self.period_px
        across = np.arange(image.shape[1], dtype=np.float32) * (frequency * math.cos(angle))
        down = np.arange(image.shape[0], dtype=np.float32) * (frequency * math.sin(angle))
        wave = np.sin(across + (down + math.tau * self.phase)[:, None])
        # Clipped to a square wave whose edges are one pixel wide, for anti-aliasing.
        stripes = (wave * (255 / frequency) + 128).clip(0, 255).astype(np.uint8)
        return _blend(image, as_uint8(cv2.cvtColor(stripes, cv2.COLOR_GRAY2RGB)), self.opacity)

    def weakened(self, strength: float) -> Self:
        return replace(self, opacity=round(strength * self.opacity, 4))


class Blur(Operation, frozen=True):
    """An operation that blurs a region, using only the region's own pixels."""

    sigma_px: float
    summary = "blurs with a Gaussian that takes no colour from outside the region"
    needs_texture = True

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*BLUR_SIGMA_PX) * size / REFERENCE_SIZE_PX, 2))

    def apply(self, image: Image, region: Mask) -> Image:
        # Dividing by the blurred mask averages over the region's own pixels only.
        inside = (region > 0).astype(np.float32)
        colours = cv2.GaussianBlur(image * inside[..., None], (0, 0), self.sigma_px)
        weights = cv2.GaussianBlur(inside, (0, 0), self.sigma_px)
        return as_uint8(cv2.convertScaleAbs(colours / np.maximum(weights, 1e-6)[..., None]))

    def weakened(self, strength: float) -> Self:
        return replace(self, sigma_px=strength * self.sigma_px)


class _Fade(Operation, frozen=True):
    """A base for operations that move each colour part of the way to another."""

    amount: float
    amounts: ClassVar[tuple[float, float]]
    pointwise = True

    @classmethod
    def draw(cls, rng: Random, size: int) -> Self:
        return cls(round(rng.uniform(*cls.amounts), 3))

    def weakened(self, strength: float) -> Self:
        return replace(self, amount=round(strength * self.amount, 4))


class Desaturate(_Fade, frozen=True):
    """An operation that lowers the saturation."""

    summary = "removes 50% to 80% of the saturation, and keeps the hue and the value"
    amounts = DESATURATION

    def apply(self, image: Image, region: Mask) -> Image:
        red, green, blue = cv2.split(image)
        value = cv2.max(cv2.max(red, green), blue)
        return _blend(image, as_uint8(cv2.cvtColor(value, cv2.COLOR_GRAY2RGB)), self.amount)


class Darken(_Fade, frozen=True):
    """An operation that lowers the brightness."""

    summary = "removes 35% to 60% of the brightness"
    amounts = DARKENING

    def apply(self, image: Image, region: Mask) -> Image:
        return _blend(image, np.zeros_like(image), self.amount)


def _blend(image: Image, overlay: Image, opacity: float) -> Image:
    return as_uint8(cv2.addWeighted(image, 1 - opacity, overlay, opacity, 0))
