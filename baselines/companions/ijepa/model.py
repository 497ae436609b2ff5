"""The context encoder, the predictor, and the moving-average target."""

import copy
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import layer_norm, smooth_l1_loss

PATCH_PX = 16
HEAD_WIDTH = 32


class Jepa(nn.Module):
    """The I-JEPA model. Its attributes' names are the keys of saved checkpoints.

    Args:
        side: The side of the grid of patches.
        width: The encoder's number of channels. The predictor has half as many.
        depth: The encoder's number of blocks. The predictor has half as many.
    """

    positions: Tensor

    def __init__(self, side: int, width: int, depth: int) -> None:
        super().__init__()
        config = transformers.IJepaConfig(
            image_size=side * PATCH_PX,
            patch_size=PATCH_PX,
            hidden_size=width,
            num_hidden_layers=depth,
            num_attention_heads=width // HEAD_WIDTH,
            intermediate_size=4 * width,
        )
        self.context: Any = transformers.IJepaModel(config)
        self.context.embeddings.position_embeddings.requires_grad_(False).copy_(_sine_positions(side, width))
        self.target: Any = copy.deepcopy(self.context).requires_grad_(False)

        narrow = width // 2
        self.narrow, self.widen = (
            nn.Linear(width, narrow),
            nn.Sequential(nn.LayerNorm(narrow), nn.Linear(narrow, width)),
        )
        self.predictor = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    narrow, width // HEAD_WIDTH, 4 * narrow, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(max(1, depth // 2))
            )
        )
        self.mask_token = nn.Parameter(0.02 * torch.randn(narrow))
        self.register_buffer("positions", _sine_positions(side, narrow))

    def forward(self, images: Tensor, context: Tensor, targets: Tensor) -> Tensor:
        """Return the loss, for images with values from -1 to 1 and the masks that `draw_masks` returns."""
        with torch.no_grad():
            tokens = self.target(images).last_hidden_state
            target_tokens = layer_norm(tokens, tokens.shape[-1:])[:, None].take_along_dim(targets[..., None], dim=2)
        return smooth_l1_loss(self.predict(images, context, targets), target_tokens)

    def predict(self, images: Tensor, context: Tensor, targets: Tensor) -> Tensor:
        """Predict each target block separately from the context, in the shape (images, blocks, patches, width)."""
        tokens = self.context.embeddings(images).take_along_dim(context[..., None], dim=1)
        for layer in self.context.layers:
            tokens = layer(tokens, None)
        context_tokens = self.narrow(self.context.layernorm(tokens)) + self.positions[context]
        mask_tokens = self.mask_token + self.positions[targets]
        sequences = torch.cat([context_tokens[:, None].expand(-1, targets.shape[1], -1, -1), mask_tokens], dim=2)
        predicted: Tensor = self.widen(self.predictor(sequences.flatten(0, 1))[:, context.shape[1] :])
        return predicted.view(*targets.shape, -1)

    @torch.no_grad()
    def update_target(self, momentum: float) -> None:
        """Update the target encoder, which is an exponential moving average of the context encoder."""
        for target, context in zip(self.target.parameters(), self.context.parameters(), strict=True):
            target.lerp_(context, 1 - momentum)


def _sine_positions(side: int, width: int) -> Tensor:
    """Return fixed 2D sine-cosine position embeddings, of shape (patches, width)."""
    frequencies = 10_000 ** -torch.linspace(0, 1, width // 4 + 1)[:-1]
    angles = torch.cartesian_prod(torch.arange(side), torch.arange(side))[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(1)
