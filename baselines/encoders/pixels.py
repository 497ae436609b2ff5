"""The `pixels` control, which has no model."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from compbench.baselines.encoders.backbone import Backbone, map_to_tokens
from compbench.baselines.encoders.network import TOKENS_VERSION

GRID, PATCH = 14, 8


class Pixels(Backbone):
    """The image at 112 × 112, cut into 14 × 14 patches."""

    name = "pixels"

    def features(self, images: Tensor, layers: Sequence[int]) -> list[Tensor]:
        small = nn.functional.interpolate(images.cpu(), GRID * PATCH, mode="area")  # MPS lacks area interpolation.
        return [map_to_tokens(nn.functional.pixel_unshuffle(2 * small - 1, PATCH))]

    def input_size(self, size: int) -> int:
        return GRID * PATCH

    def identity(self) -> object:
        return TOKENS_VERSION, self.name

    def provenance(self) -> dict[str, Any]:
        return {"parameters": 0, "control": True}
