"""Encoding each image once. A scene's pairs share their source image, and a fold's prompts share their examples."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from compbench.utils.files import content_checksum

# In these families the vision tower is most of the cost, and encodes each image separately. Others pack them together.
FAMILIES = ("idefics3", "smolvlm")
MAX_IMAGES = 128


def cache_image_features(model: Any) -> None:
    """Make a model of one of the `FAMILIES` remember the features of its latest images. Others are left as they are."""
    if model.config.model_type not in FAMILIES:
        return
    encode, recent = model.model.vision_model.forward, OrderedDict[str, Tensor]()

    def features_of(pixels: Tensor, mask: Tensor) -> Tensor:
        key = content_checksum(pixels.float().cpu().numpy().tobytes())
        if key not in recent:
            recent[key] = encode(pixel_values=pixels, patch_attention_mask=mask).last_hidden_state
            if len(recent) > MAX_IMAGES:
                recent.popitem(last=False)
        recent.move_to_end(key)
        return recent[key]

    def encode_each(pixel_values: Tensor, patch_attention_mask: Tensor, **_: Any) -> Any:
        features: Any = torch.cat(
            list(map(features_of, pixel_values[:, None], patch_attention_mask[:, None], strict=True))
        )
        return BaseModelOutput(last_hidden_state=features)

    model.model.vision_model.forward = encode_each
