"""The vision towers of Qwen's vision-language models, which take a flat list of patches in an order of their own."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from transformers.vision_utils import get_vision_window_index

from compbench.baselines.encoders.hf_vit import VisionTransformer
from compbench.baselines.encoders.hooks import read_layers


class QwenTower(VisionTransformer):
    """A Qwen vision tower. Its tokens are read from the blocks, before neighbours are merged for the language model."""

    def input_size(self, size: int) -> int:
        step: int = self.patch * self.config.spatial_merge_size
        return step * max(1, round(size / step))

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        n_images, side, merge = len(pixels), pixels.shape[-1] // self.patch, self.config.spatial_merge_size
        # The patches that will be merged are adjacent, and an image is repeated to make the shortest video.
        order = torch.arange(n_images * side**2, device=pixels.device).view(-1, merge, side // merge, merge)
        order = order.transpose(1, 2).flatten()
        patches = (
            pixels.reshape(n_images, 3, side, self.patch, side, self.patch).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        )
        patches = patches[order, :, None].expand(-1, -1, self.config.temporal_patch_size, -1, -1).flatten(1)
        grids = torch.tensor([[1, side, side]] * n_images, device=pixels.device)

        states = read_layers(partial(self.model, patches, grids), layers)
        if hasattr(self.model, "window_size"):  # Qwen2.5-VL sorts the groups again, by attention window.
            windows, _ = get_vision_window_index(grids, merge, self.model.window_size, self.patch)
            order = order.view(-1, merge**2)[windows].flatten()
        return [state[order.argsort()].view(n_images, side**2, -1) for state in states]
