"""What the feature cache needs of an encoder."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from compbench.baselines.hardware import Precision
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.images import Image

Tokeniser = Callable[[Tensor], Any]
"""Takes RGB floats from 0 to 1 of shape (images, 3, size, size); gives (images, patches, channels)."""


T = TypeVar("T")


class Insides(NamedTuple):
    """Each is (images, patches, channels)."""

    tokens: Tensor
    patch_embeddings: Tensor | None
    """Before positions are added."""
    layers: list[Tensor]
    """From the embeddings up to the layer that is read, before any final norm."""


@dataclass(frozen=True)
class Encoder:
    name: str
    tokeniser: Tokeniser
    identity: object
    """Plain values that change whenever the tokens would: weights, layer and preprocessing."""
    device: torch.device
    precision: Precision
    is_ours: bool
    """False for a user's code, which may not be thread-safe, and may hold weights that `identity` cannot see."""
    inspector: Callable[[Tensor], Insides] | None = None

    def encode(self, images: list[Image]) -> Tensor:
        """Give half-precision tokens on the CPU."""
        return self._checked(self._call(self.tokeniser, images), images)

    def look_inside(self, images: list[Image]) -> Insides:
        """Of a function that is not a Hugging Face model, only the output can be seen."""
        if self.inspector is None:
            return Insides(tokens := self.encode(images), None, [tokens])
        insides = self._call(self.inspector, images)
        return insides._replace(tokens=self._checked(insides.tokens, images))

    def _call(self, function: Callable[[Tensor], T], images: list[Image]) -> T:
        batch = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).contiguous() / 255
        # Autocast keeps the sums between layers in float32, and with them the small differences that edits make.
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"):
            return function(batch)

    def _checked(self, output: Any, images: list[Image]) -> Tensor:
        if not isinstance(output, Tensor | np.ndarray) or output.ndim != 3 or len(output) != len(images):
            found = f"shape {tuple(output.shape)}" if hasattr(output, "shape") else f"a {type(output).__name__}"
            raise CompbenchError(
                f"for {len(images)} images, the encoder {self.name} gave {found}. It must give patch tokens of shape "
                "(images, patches, channels); from a feature map, that is `map.flatten(2).transpose(1, 2)`."
            )
        tokens = torch.as_tensor(output).detach().to("cpu", torch.float16).contiguous()
        if not tokens.isfinite().all():
            raise CompbenchError(
                f"the encoder {self.name} gave NaN, or values beyond half precision's 65,504. "
                "Take another layer, or scale its output down."
            )
        return tokens


def public_name(model: str) -> str:
    """A local path stays out of a submission."""
    return Path(model).resolve().name if Path(model).is_dir() else model


def weights_digest(module: torch.nn.Module) -> str:
    hashed = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        hashed.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        hashed.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()
