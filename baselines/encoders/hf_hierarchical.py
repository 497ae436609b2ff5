"""Hugging Face's CNNs and hierarchical transformers, whose stages make the grid coarser step by step."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn

from compbench.baselines.encoders.hf_vit import TransformersNetwork
from compbench.baselines.encoders.hooks import find_blocks, hook_blocks, read_layers
from compbench.baselines.encoders.layout import as_tokens, is_square
from compbench.baselines.encoders.network import UNSUPPORTED_HINT, Normalisation
from compbench.utils.errors import CompbenchError

_FINAL_NORMS = {
    **dict.fromkeys(["swin", "swinv2", "focalnet"], "layernorm"),
    "dinov3_convnext": "layer_norm",
    "bit": "norm",
}
"""The attribute that holds each model type's final norm. Others have none, or apply it only after pooling."""


class Hierarchical(TransformersNetwork):
    """A model whose layers are its stages. Each is read before any downsampling that follows its blocks."""

    def __init__(self, name: str, model: Any, normalisation: Normalisation, side: int) -> None:
        super().__init__(name, model, normalisation, side)
        stages = find_blocks(model)
        if stages is None:
            raise CompbenchError(f"cannot find the stages of {name} ({self.config.model_type}). {UNSUPPORTED_HINT}")
        self.n_layers, self.side = len(stages), side
        # Some models have no stem of their own, and embed the pixels in their first stage.
        first = self.stem()
        hook_blocks([_output_of(stage) for stage in stages], first if first in set(stages.modules()) else None)

    def input_size(self, size: int) -> int:
        return self.side

    def final_norm(self, tokens: Tensor) -> Tensor:
        norm = getattr(self.model, _FINAL_NORMS.get(self.config.model_type, ""), None)
        if norm is None:
            return tokens
        normed: Tensor = norm(tokens.mT).mT if isinstance(norm, nn.GroupNorm) else norm(tokens)
        return normed

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        states = [as_tokens(state) for state in read_layers(partial(self.model, pixel_values=pixels), layers)]
        if not all(is_square(state.shape[1]) for state in states):
            raise CompbenchError(f"the stages of {self.name} do not return square feature maps. {UNSUPPORTED_HINT}")
        return states


def _output_of(stage: nn.Module) -> nn.Module:
    """Return the module whose output is the stage's feature map."""
    if isinstance(stage, nn.ModuleList):
        return stage[-1]
    blocks = find_blocks(stage)
    ends_by_downsampling = list(dict(stage.named_children()))[-1:] == ["downsample"]
    return blocks[-1] if blocks and ends_by_downsampling else stage
