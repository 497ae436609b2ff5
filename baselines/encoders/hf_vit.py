"""Hugging Face's vision transformers, which keep one grid of patches through all their blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from compbench.baselines.encoders.hooks import find_blocks, hook_blocks, read_layers
from compbench.baselines.encoders.layout import MAX_EXTRA_TOKENS, as_tokens
from compbench.baselines.encoders.network import UNSUPPORTED_HINT, Network, Normalisation, square_side
from compbench.utils.errors import CompbenchError

ANY_RESOLUTION = {"dinov2", "dinov2_with_registers", "dinov3_vit", "siglip2_vision_model", "pixtral"}
"""These model types were trained at several resolutions, so they get images at about the dataset's own size."""
_FINAL_NORMS = ("layernorm", "post_layernorm", "layernorm_post", "norm", "rms_norm")


class TransformersNetwork(Network):
    """The base class for models of the transformers library, whose identity includes their configuration."""

    libraries = ("transformers",)

    def __init__(self, name: str, model: Any, normalisation: Normalisation, *settings: object) -> None:
        config = {key: str(value) for key, value in model.config.to_dict().items() if not key.startswith("_")}
        super().__init__(name, model, normalisation, (config, *settings))
        self.config = model.config


class VisionTransformer(TransformersNetwork):
    """A ViT, whose class and register tokens are dropped."""

    tolerates_bfloat16 = True

    def __init__(self, name: str, model: Any, normalisation: Normalisation) -> None:
        super().__init__(name, model, normalisation)
        self.n_layers, self.patch = self.config.num_hidden_layers, square_side(self.config.patch_size, name)
        blocks = find_blocks(model, self.n_layers)
        if blocks is None:
            raise CompbenchError(f"cannot find the {self.n_layers} blocks of {name}. {UNSUPPORTED_HINT}")
        hook_blocks(list(blocks))
        if self.config.model_type == "vit_mae":
            self.config.mask_ratio = 0.0
        if self.config.model_type in ("dinov2", "dinov2_with_registers"):
            model.embeddings.interpolate_pos_encoding = _cached_by_size(model.embeddings.interpolate_pos_encoding)

    def input_size(self, size: int) -> int:
        if self.config.model_type in ANY_RESOLUTION:
            return self.patch * max(1, round(size / self.patch))
        return square_side(self.config.image_size, self.name)

    def stem(self) -> nn.Module:
        return getattr(self.model, "embeddings", None) or super().stem()

    def final_norm(self, tokens: Tensor) -> Tensor:
        norm = next((getattr(self.model, name) for name in _FINAL_NORMS if hasattr(self.model, name)), None)
        return tokens if norm is None else norm(tokens)

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        side = pixels.shape[-1] // self.patch
        states = read_layers(partial(self.model, **self._inputs(pixels, side)), layers)
        # Pixtral joins the images of a batch into one sequence.
        states = [tokens.reshape(len(pixels), -1, tokens.shape[-1]) for tokens in map(as_tokens, states)]
        if not all(0 <= state.shape[1] - side**2 <= 1 + MAX_EXTRA_TOKENS for state in states):
            raise CompbenchError(f"{self.name} does not have one token for each patch. {UNSUPPORTED_HINT}")
        return [state[:, -(side**2) :] for state in states]

    def _inputs(self, pixels: Tensor, side: int) -> dict[str, Tensor]:
        n_images = len(pixels)
        if self.config.model_type == "siglip2_vision_model":  # NaFlex takes its images cut into patches.
            patches = pixels.reshape(n_images, 3, side, self.patch, side, self.patch).permute(0, 2, 4, 3, 5, 1)
            return {
                "pixel_values": patches.reshape(n_images, side**2, -1),
                "pixel_attention_mask": pixels.new_ones(n_images, side**2, dtype=torch.long),
                "spatial_shapes": pixels.new_full((n_images, 2), side, dtype=torch.long),
            }
        if self.config.model_type == "vit_mae":  # It orders its patches by this noise.
            return {"pixel_values": pixels, "noise": torch.arange(side**2, device=pixels.device).expand(n_images, -1)}
        return {"pixel_values": pixels}


def _cached_by_size(interpolate: Callable[[Tensor, int, int], Tensor]) -> Callable[[Tensor, int, int], Tensor]:
    """Cache DINOv2's resized position embeddings, which it would otherwise compute for every batch."""
    resized: dict[tuple[int, int], Tensor] = {}

    def cached(embeddings: Tensor, height: int, width: int) -> Tensor:
        if (height, width) not in resized:
            resized[height, width] = interpolate(embeddings, height, width)
        return resized[height, width]

    return cached
