"""A backbone made from a user's own function or module."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from compbench.baselines.encoders.backbone import Backbone, LoadOptions
from compbench.baselines.encoders.eval_mode import eval_mode
from compbench.baselines.encoders.layout import as_tokens, check_order, probe_images
from compbench.baselines.encoders.repository import Repository
from compbench.baselines.encoders.weights import Checkpoint, count_parameters, weights_digest
from compbench.baselines.hardware import Precision
from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError
from compbench.utils.plugins import import_object

EncoderFunction = Callable[[Tensor], Any]
"""Takes RGB floats from 0 to 1 of shape (images, 3, size, size), and returns tokens, a map, or several of those."""

MAX_NOISE = 0.03
"""How much an image's tokens may vary between calls, as a fraction of their change when a quadrant is redrawn."""


class CustomBackbone(Backbone):
    """A user's function or module. It may do anything, so its output is checked and its features are never cached."""

    is_thread_safe = False

    def __init__(self, name: str, function: EncoderFunction, checkpoint: Checkpoint | None) -> None:
        if not callable(function) or isinstance(function, type):
            raise CompbenchError(f"{name} must be a function or a model that takes a batch of images.")
        if isinstance(function, nn.parallel.DistributedDataParallel | nn.DataParallel):
            function = function.module  # The wrapper would wait for ranks that are not evaluating.
        if checkpoint and isinstance(function, nn.Module):
            function, self.takes_weights = checkpoint.load_into(function), True
        owner = getattr(function, "__self__", function)
        self.name, self.function = name, function
        self.module = owner if isinstance(owner, nn.Module) else None

    def place(self, device: torch.device | None, precision: Precision | None) -> None:
        devices = (parameter.device for parameter in self.module.parameters()) if self.module is not None else ()
        super().place(device or next((each for each in devices if each.type != "cpu"), None), precision)

    def provenance(self) -> dict[str, Any]:
        if self.module is None:
            return {}
        return {"weights_sha256": weights_digest(self.module), "parameters": count_parameters(self.module)}

    def prepare(self, size: int) -> None:
        """Count the layers, and check on synthetic images that the tokens are deterministic and in order."""
        probes = probe_images(size)
        first = [tokens.to("cpu", torch.float64, copy=True) for tokens in self._call(probes)]
        # Repeat the first three images beside different ones, to detect dependence on the rest of the batch too.
        second = self._call([*probes[:3], *(probe // 4 for probe in probes[3:])])
        self.n_layers = len(first) - 1
        for layer, (tokens, again) in enumerate(zip(first, second, strict=False)):
            name = f"layer {layer} of {self.name}" if self.n_layers else self.name
            change = (tokens[1:4] - tokens[0]).norm()
            if tokens.shape != again.shape or (tokens - again.cpu())[:3].norm() > MAX_NOISE * change:
                raise CompbenchError(
                    f"{name} returned different tokens for the same image. Turn off dropout, random masking or "
                    "shuffling of patches (as in MAE), augmentation, and anything that uses statistics of the batch."
                )
            check_order(tokens, name)

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        outputs = self._call(images)
        if len(outputs) != self.n_layers + 1:
            raise CompbenchError(
                f"{self.name} returned {self.n_layers + 1} layers in one call, and {len(outputs)} in another."
            )
        return [outputs[layer].clone() for layer in layers]  # The function may write to the same memory again.

    def _call(self, images: Sequence[Image]) -> list[Tensor]:
        with eval_mode(self.module, self.device), self.autocast():
            output = self.function(self.as_batch(images))
        if isinstance(output, Mapping):
            output = list(output.values())
        outputs = output if isinstance(output, list | tuple) and output else [output]
        return [self._tokens(each, len(images)) for each in outputs]

    def _tokens(self, output: object, n_images: int) -> Tensor:
        """Check the shape of one layer's output, and convert it to (images, patches, channels)."""
        if isinstance(output, Tensor | np.ndarray) and output.ndim in (3, 4) and 0 not in output.shape:
            is_grid = output.ndim == 3 or output.shape[2] in (output.shape[1], output.shape[3])
            if is_grid and len(output) == n_images:
                return as_tokens(torch.as_tensor(output.copy() if isinstance(output, np.ndarray) else output).detach())
        found = f"shape {tuple(output.shape)}" if hasattr(output, "shape") else f"a {type(output).__name__}"
        raise CompbenchError(
            f"for {n_images} images, {self.name} returned {found}. It must return patch tokens of shape (images, "
            "patches, channels), a square feature map of shape (images, channels, rows, columns), or a list of those."
        )


def load(repository: Repository, options: LoadOptions) -> CustomBackbone:
    """Import the function or module that `module:attribute` names."""
    return CustomBackbone(repository.name, import_object(repository.name), options.checkpoint)
