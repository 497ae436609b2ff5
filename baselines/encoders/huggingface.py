"""Patch tokens from Hugging Face's vision transformers."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.image_processing_base import ImageProcessingMixin

from compbench.baselines.encoders.hooks import hook_blocks, read_layers
from compbench.baselines.encoders.network import Network, Normalisation
from compbench.benchmark.errors import CompbenchError

_IMAGENET = Normalisation([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
_CLIP = Normalisation([0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711])
_CENTRED = Normalisation([0.5, 0.5, 0.5], [0.5, 0.5, 0.5])
# For a folder that was saved without its preprocessor_config.json.
_USUAL_NORMALISATION = {
    **dict.fromkeys(["dinov2", "dinov2_with_registers", "dinov3_vit", "vit_mae"], _IMAGENET),
    **dict.fromkeys(["siglip_vision_model", "siglip2_vision_model", "ijepa", "vit"], _CENTRED),
    "clip_vision_model": _CLIP,
}
_ANY_RESOLUTION = {"dinov2", "dinov2_with_registers", "dinov3_vit", "siglip2_vision_model"}
_UNUSED_PARTS = ("pooler", "mask_token", "head.", "text_", "logit_", "projection")


class VisionTransformer(Network):
    """A ViT, whose class and register tokens are dropped."""

    libraries = ("transformers",)

    def __init__(self, name: str, model: Any, normalisation: Normalisation) -> None:
        config = {key: str(value) for key, value in model.config.to_dict().items() if key[0] != "_"}
        super().__init__(name, model, normalisation, config)
        self.n_layers = model.config.num_hidden_layers
        lists = (module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
        hook_blocks(list(next(blocks for blocks in lists if len(blocks) == self.n_layers)))
        if model.config.model_type == "dinov2":
            model.embeddings.interpolate_pos_encoding = _once_for_each_size(model.embeddings.interpolate_pos_encoding)

    def input_size(self, size: int) -> int:
        config = self.model.config
        patch: int = config.patch_size
        return patch * round(size / patch) if config.model_type in _ANY_RESOLUTION else config.image_size

    def stem(self) -> torch.nn.Module:
        return getattr(self.model, "embeddings", None) or super().stem()

    def final_norm(self, tokens: Tensor) -> Tensor:
        norms = [
            getattr(self.model, name) for name in ("layernorm", "post_layernorm", "norm") if hasattr(self.model, name)
        ]
        return norms[0](tokens) if norms else tokens

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        config = self.model.config
        across = pixels.shape[-1] // config.patch_size
        states = read_layers(partial(self.model, **self._inputs(pixels, across)), layers)
        leading = states[0].shape[1] - across**2
        if states[0].ndim != 3 or leading not in (0, 1, 2, 1 + getattr(config, "num_register_tokens", 0)):
            raise _not_a_vit(self.name, config)
        return [state[:, leading:] for state in states]

    def _inputs(self, images: Tensor, across: int) -> dict[str, Tensor]:
        count, patch = len(images), self.model.config.patch_size
        if self.model.config.model_type == "siglip2_vision_model":  # NaFlex takes its images cut into patches.
            patches = images.reshape(count, 3, across, patch, across, patch).permute(0, 2, 4, 3, 5, 1)
            return {
                "pixel_values": patches.reshape(count, across**2, -1),
                "pixel_attention_mask": images.new_ones(count, across**2, dtype=torch.long),
                "spatial_shapes": images.new_full((count, 2), across, dtype=torch.long),
            }
        if self.model.config.model_type == "vit_mae":  # It orders its patches by this noise.
            return {"pixel_values": images, "noise": torch.arange(across**2, device=images.device).expand(count, -1)}
        return {"pixel_values": images}


def _once_for_each_size(interpolate: Callable[[Tensor, int, int], Tensor]) -> Callable[[Tensor, int, int], Tensor]:
    """DINOv2 would otherwise resize its position embeddings for every batch."""
    resized: dict[tuple[int, int], Tensor] = {}

    def cached(embeddings: Tensor, height: int, width: int) -> Tensor:
        if (height, width) not in resized:
            resized[height, width] = interpolate(embeddings, height, width)
        return resized[height, width]

    return cached


def _not_a_vit(name: str, config: Any) -> CompbenchError:
    return CompbenchError(
        f"{name} ({config.model_type}) is not a vision transformer with one token for each patch. "
        "Wrap it in a function of your own, and pass that as module:attribute."
    )


def load_pretrained(name: str, trust_remote_code: bool) -> VisionTransformer:
    with loading(f"the encoder {name}"):
        try:
            model, report = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=trust_remote_code, dtype=torch.float32, output_loading_info=True
            )
        except ValueError as error:
            if "trust_remote_code" not in str(error):
                raise
            raise CompbenchError(
                f"{name} runs code of its own. If you have read it and trust it, pass --trust-remote-code."
            ) from None
        tower = getattr(model, "vision_model", model)
        sizes = ["patch_size", "num_hidden_layers"] + ["image_size"] * (tower.config.model_type not in _ANY_RESOLUTION)
        if not all(isinstance(getattr(tower.config, size, None), int) for size in sizes):
            raise _not_a_vit(name, tower.config)
        normalisation = _normalisation(name, tower.config.model_type)
    if missing := sorted(key for key in report["missing_keys"] if not any(part in key for part in _UNUSED_PARTS)):
        raise CompbenchError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}; they would be random.")
    if tower.config.model_type == "vit_mae":
        tower.config.mask_ratio = 0.0
    backbone = VisionTransformer(name, tower, normalisation)
    backbone.revision = getattr(model.config, "_commit_hash", None)
    backbone.runs_remote_code = not type(model).__module__.startswith("transformers.")
    return backbone


def random_vit(name: str) -> VisionTransformer:
    """ViT-S/16, always with the same untrained weights."""
    config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        backbone = VisionTransformer(name, transformers.ViTModel(config, add_pooling_layer=False), _CENTRED)
    backbone.is_control = True
    return backbone


def _normalisation(name: str, model_type: str) -> Normalisation:
    """Only these two numbers are taken from the image processor: for several families it crops."""
    try:
        settings, _ = ImageProcessingMixin.get_image_processor_dict(name)
    except OSError:
        settings = {}
    if settings.get("do_normalize") is False:
        return Normalisation([0.0], [1.0])
    if settings.get("image_mean") is not None and settings.get("image_std") is not None:
        return Normalisation(settings["image_mean"], settings["image_std"])
    if model_type not in _USUAL_NORMALISATION:
        raise CompbenchError(f"{name} has no preprocessor_config.json with image_mean and image_std. Add one.")
    return _USUAL_NORMALISATION[model_type]


@contextmanager
def loading(what: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise CompbenchError(f"cannot load {what}: {str(error).strip().splitlines()[0]}") from None


@contextmanager
def quietly() -> Iterator[None]:
    """transformers reports at length on text towers and heads that are not used here."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
