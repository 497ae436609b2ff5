"""`Encoder`: a backbone of any family, with its inputs and outputs checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from compbench.baselines.encoders.backbone import Backbone, HiddenStates
from compbench.baselines.hardware import Precision, isolated_torch_state
from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError


@dataclass(eq=False)
class Encoder:
    """A frozen image encoder, as `load_encoder` returns it.

    Attributes:
        name: The name that submissions record.
        backbone: The model that computes the tokens.
        requested_layer: The layer as the user gave it, which may be negative or None.
    """

    name: str
    backbone: Backbone = field(repr=False)
    requested_layer: int | None = None
    _size: int | None = field(default=None, init=False, repr=False)
    _prepared_sizes: set[int] = field(default_factory=set, init=False, repr=False)

    @property
    def device(self) -> torch.device:
        """The device that the encoder runs on."""
        return self.backbone.device

    @property
    def precision(self) -> Precision:
        """The precision that the encoder runs in."""
        return self.backbone.precision

    @property
    def n_layers(self) -> int:
        """The number of the last layer. For a user's code, it is known only after `prepare`."""
        return self.backbone.n_layers

    @property
    def layer(self) -> int | None:
        """The layer that the user chose, counted from 0, or None if they chose none."""
        return None if self.requested_layer is None else self.resolve_layer(self.requested_layer)

    @property
    def default_layer(self) -> int:
        """The layer that the user chose, or else the last."""
        return self.n_layers if self.layer is None else self.layer

    @property
    def display_name(self) -> str:
        """The name, with the layer if the user chose one."""
        return self.name if self.layer is None else f"{self.name} layer {self.layer}"

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may call `encode` at once."""
        return self.backbone.is_thread_safe and self.device.type != "mps"

    @property
    def identity(self) -> object:
        """Plain values that identify the weights, preprocessing, precision and library versions, but not the layer.

        It is None if these cannot be known, as for a user's code. Such an encoder's features must never be cached.
        """
        identity = self.backbone.identity()
        return None if identity is None else (identity, self.precision)

    @property
    def about(self) -> dict[str, Any]:
        """What a submission records about the encoder. `input_size` is that of the last call to `prepare`."""
        size = {} if self._size is None else {"input_size": self.backbone.input_size(self._size)}
        return self.backbone.provenance() | size | {"precision": self.precision}

    def resolve_layer(self, layer: int) -> int:
        """Check that a layer exists, and count a negative one back from the last."""
        if not self.n_layers and layer not in (0, -1):
            raise CompbenchError(f"{self.name} has no layers to choose from. Leave --layer out.")
        if not -self.n_layers - 1 <= layer <= self.n_layers:
            raise CompbenchError(f"{self.name} has no layer {layer}. Its layers are 0 to {self.n_layers}.")
        return layer % (self.n_layers + 1)

    def prepare(self, size: int) -> None:
        """Set the encoder up for square images of this size, and check its output on a few synthetic images."""
        if size not in self._prepared_sizes:
            with isolated_torch_state(), torch.no_grad():
                self.backbone.prepare(size)
            self._prepared_sizes.add(size)
        self._size = size

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        """Encode images in one forward pass, which stops after the deepest of the layers.

        Args:
            images: Square RGB images of one size, as uint8 arrays.
            layers: The layers to return.

        Returns:
            For each layer, float32 tokens on the CPU, of shape (images, patches, channels). The patches are a square
            grid, row by row.
        """
        self._prepare_for(images)
        layers = [self.resolve_layer(layer) for layer in layers]
        distinct = sorted(set(layers))
        with torch.no_grad():
            outputs = dict(zip(distinct, map(self._checked, self.backbone.encode(images, distinct)), strict=True))
        return [outputs[layer] for layer in layers]

    def hidden_states(self, images: Sequence[Image]) -> HiddenStates:
        """Return the tokens of `default_layer`, with the hidden states of the layers before it."""
        self._prepare_for(images)
        with torch.no_grad():
            tokens, layers, patches = self.backbone.hidden_states(images, self.default_layer)
        patches = None if patches is None else self._checked(patches)
        return HiddenStates(self._checked(tokens), [self._checked(layer) for layer in layers], patches)

    def _prepare_for(self, images: Sequence[Image]) -> None:
        if len(images[0]) != self._size:
            self.prepare(len(images[0]))

    def _checked(self, tokens: Tensor) -> Tensor:
        """Return the tokens as float32 on the CPU, or raise an error if any is not finite."""
        tokens = tokens.detach().to("cpu", torch.float32).contiguous()
        if not all(extreme.isfinite() for extreme in tokens.aminmax()):
            raise CompbenchError(f"the encoder {self.name} returned NaN or infinite values.")
        return tokens
