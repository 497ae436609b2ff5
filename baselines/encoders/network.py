"""The base class of the backbones that wrap a model of transformers, timm or open_clip."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from compbench.baselines.encoders.backbone import Backbone, HiddenStates
from compbench.baselines.encoders.layout import as_tokens, check_order, probe_images
from compbench.baselines.encoders.weights import count_parameters, weights_digest
from compbench.baselines.hardware import Precision, choose_device, fastest_precision
from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError

TOKENS_VERSION = 1
"""Raise this when a change to this package alters any encoder's tokens, so that cached ones are not reused."""
UNSUPPORTED_HINT = "Use its timm version if it has one, or wrap it in a function and pass that as module:attribute."


class Normalisation(NamedTuple):
    """The mean and standard deviation of each colour channel."""

    mean: Sequence[float]
    std: Sequence[float]


CENTRED = Normalisation([0.5, 0.5, 0.5], [0.5, 0.5, 0.5])
IMAGENET = Normalisation([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
CLIP = Normalisation([0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711])


class Network(Backbone):
    """A model that compbench loaded itself, so it may be modified and its identity is known.

    Whole images are resized to `input_size` and normalised. They are never cropped.

    Args:
        name: The encoder's name.
        model: The model, without its heads.
        normalisation: How its input is normalised.
        settings: Plain values that, with the weights, determine what the model computes.
    """

    libraries: ClassVar[tuple[str, ...]]
    """The packages whose code computes the tokens, apart from torch."""
    revision: str | None = None
    runs_remote_code = False
    is_control = False
    takes_weights = True
    tolerates_bfloat16 = False
    """True for a ViT, whose residual stream stays in float32. In ResNet-50, rounding errors can swamp a small edit."""

    def __init__(self, name: str, model: nn.Module, normalisation: Normalisation, settings: object) -> None:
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

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        with self.autocast():
            tokens = self.forward(self.preprocess(images), layers)
        if layers[-1] == self.n_layers:
            tokens[-1] = self.final_norm(tokens[-1].float())
        return tokens

    def preprocess(self, images: Sequence[Image]) -> Tensor:
        """Return the images resized and normalised, as a batch of shape (images, 3, side, side)."""
        batch = self.as_batch(images)
        side = self.input_size(batch.shape[-1])
        if side != batch.shape[-1]:
            batch = nn.functional.interpolate(batch, (side, side), mode="bicubic", antialias=True).clamp(0, 1)
        return (batch - self._mean) / self._std

    def prepare(self, size: int) -> None:
        """Check that layer 0 has one token for each patch, in order, in case the architecture is an untested one."""
        try:
            check_order(self.encode(probe_images(size), [0])[0], self.name)
        except CompbenchError:
            raise CompbenchError(
                f"{self.name} does not have one token for each patch, in order. {UNSUPPORTED_HINT}"
            ) from None
        except (TypeError, ValueError, RuntimeError) as error:
            raise CompbenchError(f"cannot run {self.name} on a batch of images: {error}. {UNSUPPORTED_HINT}") from error

    def place(self, device: torch.device | None, precision: Precision | None) -> None:
        device = device or choose_device(None)
        super().place(device, precision or (fastest_precision(device) if self.tolerates_bfloat16 else None))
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

    def hidden_states(self, images: Sequence[Image], layer: int) -> HiddenStates:
        projected: list[Tensor] = []
        hook = self._first_projection().register_forward_hook(lambda _module, _args, output: projected.append(output))
        with hook, self.autocast():
            layers = self.forward(self.preprocess(images), range(layer + 1))
        tokens = self.final_norm(layers[-1].float()) if layer == self.n_layers else layers[-1]
        patches = as_tokens(projected[0]) if projected and projected[0].ndim in (3, 4) else None
        is_patchwise = patches is not None and patches.shape[:2] == tokens.shape[:2]
        return HiddenStates(tokens, layers, patches if is_patchwise else None)

    def _first_projection(self) -> nn.Module:
        return next(module for module in self.model.modules() if isinstance(module, nn.Conv2d | nn.Conv3d | nn.Linear))


def square_side(size: int | Sequence[int], name: str) -> int:
    """Return the side of an image or patch size that a configuration gives as one number or two."""
    sides = {size} if isinstance(size, int) else set(size)
    if len(sides) != 1:
        raise CompbenchError(f"{name} does not take square images and patches. {UNSUPPORTED_HINT}")
    return sides.pop()


def _in_float32(forward: Callable[..., Any], device: torch.device, *args: Any, **kwargs: Any) -> Any:
    """Call `forward` without autocast.

    bfloat16 cannot represent all 256 levels of a pixel, which on smooth renders quadruples the error of the tokens.
    """
    with torch.autocast(device.type, enabled=False):
        return forward(*args, **kwargs)
