"""Tiny random models of each supported family."""

import json

import torch
import transformers

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
VISION = TINY | {"image_size": 64, "patch_size": 16}
TEXT = TINY | {"vocab_size": 10, "bos_token_id": 0, "eos_token_id": 1}
IMAGENET, CLIP, CENTRED = (0.485, 0.229), (0.48145466, 0.26862954), (0.5, 0.5)
# The configuration, how many tokens come before the patches, and the red channel's mean and deviation.
FAMILIES = {
    "dinov2": (VISION, 1, IMAGENET),
    "dinov2_with_registers": (VISION | {"num_register_tokens": 4}, 5, IMAGENET),
    "dinov3_vit": (VISION | {"num_register_tokens": 4}, 5, IMAGENET),
    "siglip": ({"vision_config": VISION, "text_config": TEXT}, 0, CENTRED),
    "siglip2": ({"vision_config": TINY | {"num_patches": 16, "patch_size": 16}, "text_config": TEXT}, 0, CENTRED),
    "clip": ({"vision_config": VISION, "text_config": TEXT}, 1, CLIP),
    "ijepa": (VISION, 0, CENTRED),
    "vit": (VISION, 1, CENTRED),
    "vit_mae": (VISION, 1, IMAGENET),
}


def saved(family, folder, settings=None):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **json.loads(json.dumps(settings or FAMILIES[family][0])))
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder
