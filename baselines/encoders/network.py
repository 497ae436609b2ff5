"""What the backbones that wrap a library's model have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from compbench.baselines.encoders.backbone import Backbone, map_to_tokens
from compbench.baselines.encoders.weights import count_parameters, weights_digest
from compbench.baselines.hardware import Precision, fastest_precision
from compbench.benchmark.images import Image

TOKENS_VERSION = 1
"""Raise this when a change to this package alters any encoder's tokens, so that cached ones are not reused."""


class Normalisation(NamedTuple):
    """The mean and standard deviation of each colour channel."""

    mean: Sequence[float]
    std: Sequence[float]


CENTRED = Normalisation([0.5, 0.5, 0.5], [0.5, 0.5, 0.5])


class Network(Backbone):
    """A model that compbench loaded itself, so it may be modified and its identity is known.

    Whole images are resized to `input_size` and normalised. They are never cropped.
    """

    libraries: ClassVar[tuple[str, ...]]
    """The packages whose code computes the tokens, apart from torch."""
    revision: str | None = None
    runs_remote_code = False
    is_control = False

    def __init__(self, name: str, model: nn.Module, normalisation: Normalisation, settings: object) -> None:
        """`settings` are plain values that, with the weights, determine what the model computes."""
        self.name, self.normalisation, self.settings = name, normalisation, settings
        self.model: Any = model.eval().requires_grad_(False)
        self.weights_sha256 = weights_digest(model)
        self._mean, self._std = (torch.tensor(values, dtype=torch.float32).view(-1, 1, 1) for values in normalisation)

    @abstractmethod
    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """Return each layer's tokens without the final norm, from images that are resized and normalised."""

    @abstractmethod
    def final_norm(self, tokens: Tensor) -> Tensor:
        """Apply the norm that follows the last block, if the model has one that acts on each token."""

    def stem(self) -> nn.Module:
        """Return the part of the model that reads the pixels, which always runs in float32."""
        return self._first_projection()

    def features(self, images: Tensor, layers: Sequence[int]) -> list[Tensor]:
        tokens = self.forward(self.preprocess(images), layers)
        if layers[-1] == self.n_layers:
            tokens[-1] = self.final_norm(tokens[-1].float())
        return tokens

    def preprocess(self, images: Tensor) -> Tensor:
        side = self.input_size(images.shape[-1])
        if side != images.shape[-1]:
            images = nn.functional.interpolate(images, (side, side), mode="bicubic", antialias=True).clamp(0, 1)
        return (images - self._mean) / self._std

    def place(self, device: torch.device, precision: Precision | None) -> None:
        super().place(device, precision or fastest_precision(device))
        self._mean, self._std = self._mean.to(device), self._std.to(device)
        if self.precision == "bfloat16":
            stem = self.stem()
            stem.forward = partial(_in_float32, stem.forward, device)
            # Autocast would otherwise convert these weights again for every batch.
            for module in set(self.model.modules()) - set(stem.modules()):
                if type(module) in (nn.Linear, nn.Conv2d):
                    module.to(torch.bfloat16)
        self.model.to(device)

    def identity(self) -> object:
        if self.runs_remote_code:
            return None
        versions = {library: version(library) for library in ("torch", *self.libraries)}
        return TOKENS_VERSION, versions, self.settings, self.weights_sha256, self.normalisation

    def provenance(self) -> dict[str, Any]:
        about = {"weights_sha256": self.weights_sha256, "parameters": count_parameters(self.model)}
        revision = {"revision": self.revision} if self.revision else {}
        return revision | about | ({"control": True} if self.is_control else {})

    def hidden_states(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        with self.autocast():
            return self.forward(self.preprocess(self.as_batch(images)), layers)

    def patch_embeddings(self, images: Sequence[Image]) -> Tensor | None:
        outputs: list[Tensor] = []
        with self._first_projection().register_forward_hook(lambda _module, _inputs, output: outputs.append(output)):
            (embedded,) = self.hidden_states(images, [0])
        projected = map_to_tokens(outputs[0]) if outputs[0].ndim == 4 else outputs[0]
        return projected if projected.shape[:2] == embedded.shape[:2] else None

    def _first_projection(self) -> nn.Module:
        return next(module for module in self.model.modules() if isinstance(module, nn.Conv2d | nn.Conv3d | nn.Linear))


def _in_float32(forward: Callable[..., Any], device: torch.device, *args: Any, **kwargs: Any) -> Any:
    """bfloat16 cannot tell all 256 levels of a pixel apart, which on smooth renders quadruples the tokens' error."""
    with torch.autocast(device.type, enabled=False):
        return forward(*args, **kwargs)
