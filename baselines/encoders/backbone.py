"""The interface that every family of encoders implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from compbench.baselines.encoders.weights import Checkpoint
from compbench.baselines.hardware import Precision, choose_device
from compbench.benchmark.datasets.images import Image


class LoadOptions(NamedTuple):
    """The user's options that a family's `load` function needs."""

    checkpoint: Checkpoint | None
    trust_remote_code: bool


class HiddenStates(NamedTuple):
    """The intermediate values that `diagnose` reads, each of shape (images, patches, channels).

    Attributes:
        tokens: The tokens of the chosen layer, as a readout would get them.
        layers: Every layer up to the chosen one, without the final norm where that can be left out.
        patch_embeddings: A ViT's patch embeddings, before positions are added.
    """

    tokens: Tensor
    layers: list[Tensor]
    patch_embeddings: Tensor | None = None


class Backbone(ABC):
    """A model that turns images into patch tokens. Each family of encoders has a subclass.

    Layer 0 is the embeddings or the stem, and layer N is the output of block or stage N. The last layer, `n_layers`,
    includes the model's final norm, and no other layer does.
    """

    name: str
    n_layers: int = 0
    is_thread_safe = True
    takes_weights = False
    device = torch.device("cpu")
    precision: Precision = "float32"

    @abstractmethod
    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        """Return (images, patches, channels) for each layer, computing nothing beyond the deepest of them.

        Args:
            images: Square RGB images of one size.
            layers: Distinct layers, in increasing order.
        """

    def place(self, device: torch.device | None, precision: Precision | None) -> None:
        """Set the device and the precision. The backbone chooses a default for either that is None."""
        self.device, self.precision = device or choose_device(None), precision or "float32"

    def prepare(self, size: int) -> None:  # noqa: B027
        """Do any one-time set-up and checks for images of this size."""

    def input_size(self, size: int) -> int:
        """Return the side, in pixels, at which the model sees an image of this size."""
        return size

    def identity(self) -> object:
        """Return plain values that change whenever the tokens would, or None if that cannot be guaranteed."""
        return None

    def provenance(self) -> dict[str, Any]:
        """Return what is known of the model's `revision`, `weights_sha256` and number of `parameters`."""
        return {}

    def hidden_states(self, images: Sequence[Image], layer: int) -> HiddenStates:
        """Return a layer's tokens, with the hidden states of the layers before it."""
        layers = self.encode(images, range(layer + 1))
        return HiddenStates(layers[-1], layers)

    def as_batch(self, images: Sequence[Image]) -> Tensor:
        """Return RGB floats from 0 to 1, of shape (images, 3, size, size), on the device."""
        return torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).contiguous().float() / 255

    def autocast(self) -> torch.autocast:
        """Return the autocast context for the backbone's precision."""
        # Autocast keeps the residual stream in float32, which preserves the small differences that edits make.
        return torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16", cache_enabled=False)
