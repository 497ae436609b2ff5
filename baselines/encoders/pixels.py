"""The `pixels` control, which has no model."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from compbench.baselines.encoders.backbone import Backbone, LoadOptions
from compbench.baselines.encoders.layout import as_tokens
from compbench.baselines.encoders.network import TOKENS_VERSION
from compbench.baselines.encoders.repository import Repository
from compbench.benchmark.datasets.images import Image

GRID_SIDE, PATCH_PX = 14, 8


class Pixels(Backbone):
    """A backbone whose tokens are the raw pixels: the image is resized to 112 × 112 and cut into 14 × 14 patches."""

    name = "pixels"

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        batch = self.as_batch(images).cpu()  # MPS lacks area interpolation.
        small = nn.functional.interpolate(batch, GRID_SIDE * PATCH_PX, mode="area")
        return [as_tokens(nn.functional.pixel_unshuffle(2 * small - 1, PATCH_PX))]

    def input_size(self, size: int) -> int:
        return GRID_SIDE * PATCH_PX

    def identity(self) -> object:
        return TOKENS_VERSION, self.name

    def provenance(self) -> dict[str, Any]:
        return {"parameters": 0, "control": True}


def load(repository: Repository, options: LoadOptions) -> Pixels:
    """Return the `pixels` backbone."""
    return Pixels()
