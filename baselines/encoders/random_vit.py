"""The `random-vit` control: ViT-S/16, always with the same untrained weights."""

import torch
import transformers

from compbench.baselines.encoders.backbone import LoadOptions
from compbench.baselines.encoders.hf_vit import VisionTransformer
from compbench.baselines.encoders.network import CENTRED
from compbench.baselines.encoders.repository import Repository


def load(repository: Repository, options: LoadOptions) -> VisionTransformer:
    """Create the untrained ViT from a fixed seed."""
    config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    torch.default_generator.manual_seed(0)
    backbone = VisionTransformer(repository.name, transformers.ViTModel(config, add_pooling_layer=False), CENTRED)
    backbone.is_control, backbone.takes_weights = True, False
    return backbone
