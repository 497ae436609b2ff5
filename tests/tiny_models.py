"""Tiny random models of each supported family, saved as their own libraries save them."""

import copy
import json

import safetensors.torch
import torch
import transformers

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
VISION = TINY | {"image_size": 64, "patch_size": 16}
TEXT = TINY | {"vocab_size": 10, "bos_token_id": 0, "eos_token_id": 1}
LANGUAGE = TEXT | {"num_key_value_heads": 2, "pad_token_id": 0}
STAGES = {"depths": [1, 1], "hidden_sizes": [16, 32], "image_size": 64}
SWIN = {"depths": [1, 1], "embed_dim": 16, "num_heads": [1, 2], "window_size": 4, "image_size": 64}
QWEN = {"depth": 2, "hidden_size": 32, "num_heads": 2, "intermediate_size": 32, "out_hidden_size": 32, "patch_size": 8}

TRANSFORMERS = {
    "dinov2": VISION,
    "dinov2_with_registers": VISION | {"num_register_tokens": 4},
    "dinov3_vit": VISION | {"num_register_tokens": 4},
    "siglip": {"vision_config": VISION, "text_config": TEXT},
    "siglip2": {"vision_config": TINY | {"num_patches": 16, "patch_size": 16}, "text_config": TEXT},
    "clip": {"vision_config": VISION, "text_config": TEXT},
    "ijepa": VISION,
    "vit": VISION,
    "vit_mae": VISION,
    "deit": VISION,
    "resnet": STAGES | {"embedding_size": 16},
    "convnext": STAGES | {"num_stages": 2},
    "swin": SWIN,
    "swinv2": SWIN,
    "llava": {"vision_config": VISION | {"model_type": "clip_vision_model"}, "text_config": LANGUAGE},
    "idefics3": {"vision_config": VISION, "text_config": LANGUAGE, "pad_token_id": 0},
    "qwen2_vl": {"vision_config": QWEN | {"embed_dim": 32}, "text_config": LANGUAGE},
    "qwen2_5_vl": {"vision_config": QWEN | {"window_size": 32, "fullatt_block_indexes": [1]}, "text_config": LANGUAGE},
    "qwen3_vl": {"vision_config": QWEN | {"deepstack_visual_indexes": [0]}, "text_config": LANGUAGE},
}
TIMM = {
    "vit_tiny_patch16_224": {"img_size": 64, "embed_dim": 48, "depth": 2, "reg_tokens": 2},
    "eva02_tiny_patch14_224": {"img_size": 64, "patch_size": 16, "embed_dim": 48, "depth": 2},
    "test_resnet": {},
    "test_convnext": {},
    "test_efficientnet": {},
    "swin_tiny_patch4_window7_224": {
        "img_size": 64,
        "embed_dim": 16,
        "depths": [1, 1],
        "num_heads": [1, 2],
        "window_size": 4,
    },
}
OPEN_CLIP = {
    "vit": {"image_size": 64, "patch_size": 16, "layers": 2, "width": 32, "head_width": 16},
    "resnet": {"image_size": 128, "layers": [1, 1, 1, 1], "width": 8},
    "timm": {"image_size": 160, "timm_model_name": "test_convnext", "timm_pool": "", "timm_proj": "linear"},
}


def saved(family, folder, settings=None):
    """Save a model of the transformers library, with no preprocessor_config.json."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **copy.deepcopy(settings or TRANSFORMERS[family]))
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def saved_timm(architecture, folder):
    import timm

    torch.manual_seed(0)
    model = timm.create_model(architecture, **TIMM[architecture])
    timm.models._hub.save_for_hf(model, folder, model_args=TIMM[architecture], safe_serialization=True)
    return folder


def saved_open_clip(tower, folder):
    import open_clip

    torch.manual_seed(0)
    text = {"context_length": 4, "vocab_size": 10, "width": 16, "heads": 1, "layers": 1}
    config = {"embed_dim": 16, "vision_cfg": OPEN_CLIP[tower], "text_cfg": text}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    safetensors.torch.save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    return folder
