"""A user's own function or module."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from compbench.baselines.encoders.backbone import Backbone
from compbench.baselines.hardware import Precision
from compbench.benchmark.errors import CompbenchError

EncoderFunction = Callable[[Tensor], Any]


class Custom(Backbone):
    is_thread_safe = False

    def __init__(self, name: str, function: EncoderFunction) -> None:
        if not callable(function) or isinstance(function, type):
            raise CompbenchError(f"{name} must be a function or a model that takes a batch of images.")
        self.name, self.function = name, function

    def place(self, device: torch.device, precision: Precision | None) -> None:
        super().place(device, precision)
        if isinstance(self.function, torch.nn.Module):
            self.function.eval().to(device)

    def features(self, images: Tensor, layers: Sequence[int]) -> list[Tensor]:
        output = self.function(images)
        if not isinstance(output, Tensor | np.ndarray) or output.ndim != 3 or len(output) != len(images):
            found = f"shape {tuple(output.shape)}" if hasattr(output, "shape") else f"a {type(output).__name__}"
            raise CompbenchError(f"for {len(images)} images, the encoder {self.name} gave {found}.")
        return [torch.as_tensor(output)]
