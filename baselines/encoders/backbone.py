"""The interface that every family of encoders implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compbench.baselines.hardware import Precision
from compbench.benchmark.images import Image


class Backbone(ABC):
    """Turns images into patch tokens.

    Layer 0 is the embeddings or the stem, and layer N is the output of block or stage N. The last layer, `n_layers`,
    includes the model's final norm, and no other layer does.
    """

    name: str
    n_layers: int = 0
    is_thread_safe = True
    device = torch.device("cpu")
    precision: Precision = "float32"

    @abstractmethod
    def features(self, images: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """Return (images, patches, channels) for each layer, computing nothing beyond the deepest of them.

        Args:
            images: RGB floats from 0 to 1, of shape (images, 3, size, size), on the device.
            layers: Distinct layers, in increasing order.
        """

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        """Return the `features` of stored images."""
        with self.autocast():
            return self.features(self.as_batch(images), layers)

    def place(self, device: torch.device, precision: Precision | None) -> None:
        """Set where and how the backbone runs. Without a precision, it chooses its own."""
        self.device, self.precision = device, precision or "float32"

    def prepare(self, size: int) -> None:  # noqa: B027
        """Do whatever has to be done once before images of this size are encoded."""

    def input_size(self, size: int) -> int:
        """Return the side, in pixels, at which the model sees an image of this size."""
        return size

    def identity(self) -> object:
        """Return plain values that change whenever the tokens would, or None if that cannot be guaranteed."""
        return None

    def provenance(self) -> dict[str, Any]:
        """Return what is known of the model's `revision`, `weights_sha256` and number of `parameters`."""
        return {}

    def patch_embeddings(self, images: Sequence[Image]) -> Tensor | None:
        """Return a ViT's embeddings of the patches before positions are added, or None for other models."""
        return None

    def hidden_states(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        """Return the layers as `encode` does, but without the final norm where it can be left out."""
        return self.encode(images, layers)

    def as_batch(self, images: Sequence[Image]) -> Tensor:
        return torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).contiguous().float() / 255

    def autocast(self) -> torch.autocast:
        # Autocast keeps the sums between layers in float32, and with them the small differences that edits make.
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16", cache_enabled=False)


def map_to_tokens(feature_map: Tensor) -> Tensor:
    """Turn (images, channels, height, width) into (images, patches, channels), row by row."""
    return feature_map.flatten(2).mT
