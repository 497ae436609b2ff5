"""Patch tokens from Hugging Face's vision transformers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.image_processing_base import ImageProcessingMixin

from compbench.baselines.encoders.encoder import Insides, weights_digest
from compbench.benchmark.errors import CompbenchError

Normalisation = tuple[list[float], list[float]]
"""The mean and the standard deviation of each channel."""

_IMAGENET: Normalisation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CLIP: Normalisation = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
_CENTRED: Normalisation = [0.5, 0.5, 0.5], [0.5, 0.5, 0.5]
# For a folder that was saved without its preprocessor_config.json.
_USUAL_NORMALISATION = {
    **dict.fromkeys(["dinov2", "dinov2_with_registers", "dinov3_vit", "vit_mae"], _IMAGENET),
    **dict.fromkeys(["siglip_vision_model", "siglip2_vision_model", "ijepa", "vit"], _CENTRED),
    "clip_vision_model": _CLIP,
}
_ANY_RESOLUTION = {"dinov2", "dinov2_with_registers", "dinov3_vit", "siglip2_vision_model"}
_UNUSED_PARTS = ("pooler", "mask_token", "head.", "text_", "logit_", "projection")


class VisionTransformer(torch.nn.Module):
    """Resizes whole images, never crops them, and drops the class and register tokens."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, model: Any, normalisation: Normalisation, layer: int | None) -> None:
        super().__init__()
        self.name, self.model, self.layer = name, model.eval(), layer
        self.register_buffer("mean", torch.tensor(normalisation[0]).reshape(-1, 1, 1))
        self.register_buffer("std", torch.tensor(normalisation[1]).reshape(-1, 1, 1))
        if hasattr(model, "embeddings"):
            model.embeddings.forward = partial(_in_float32, model.embeddings.forward)
        config = model.config
        if layer is not None and not -config.num_hidden_layers - 1 <= layer <= config.num_hidden_layers:
            raise CompbenchError(
                f"{name} has no layer {layer}. They run from 0 (the embeddings) to {config.num_hidden_layers}."
            )

    def identity(self) -> object:
        config = {key: str(value) for key, value in self.model.config.to_dict().items()}
        settings = {key: value for key, value in config.items() if key[0] != "_" and key != "transformers_version"}
        return settings, weights_digest(self), self.layer

    def forward(self, images: Tensor) -> Tensor:
        return self._run(images, keep_layers=self.layer is not None)[0]

    def look_inside(self, images: Tensor) -> Insides:
        projected: list[Tensor] = []
        first = next(each for each in self.model.modules() if isinstance(each, torch.nn.Conv2d | torch.nn.Linear))
        with first.register_forward_hook(lambda _module, _inputs, output: projected.append(output)):
            tokens, layers = self._run(images, keep_layers=True)
        return Insides(tokens, projected[0].flatten(2).mT if projected[0].ndim == 4 else projected[0], layers)

    def _run(self, images: Tensor, keep_layers: bool) -> tuple[Tensor, list[Tensor]]:
        config = self.model.config
        patch = config.patch_size
        side = patch * round(images.shape[-1] / patch) if config.model_type in _ANY_RESOLUTION else config.image_size
        if side != images.shape[-1]:
            images = torch.nn.functional.interpolate(images, (side, side), mode="bicubic", antialias=True).clamp(0, 1)
        across = side // patch
        inputs = self._inputs((images - self.mean) / self.std, across)
        output = self.model(**inputs, output_hidden_states=keep_layers)
        tokens: Tensor = output.last_hidden_state if self.layer is None else output.hidden_states[self.layer]
        leading = tokens.shape[1] - across**2
        if tokens.ndim != 3 or leading not in (0, 1, 2, 1 + getattr(config, "num_register_tokens", 0)):
            raise _not_a_vit(self.name, config)
        layers = output.hidden_states if keep_layers else []
        count = len(layers) if self.layer is None else self.layer % len(layers) + 1
        return tokens[:, leading:], [layer[:, leading:] for layer in layers[:count]]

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


def _in_float32(embed: Callable[..., Tensor], *arguments: Any, **options: Any) -> Tensor:
    """bfloat16 cannot tell all 256 levels of a pixel apart, which on smooth renders quadruples the tokens' error."""
    images = next(iter([*arguments, *options.values()]))
    with torch.autocast(images.device.type, enabled=False):
        return embed(*arguments, **options)


def _not_a_vit(name: str, config: Any) -> CompbenchError:
    return CompbenchError(
        f"{name} ({config.model_type}) is not a vision transformer with one token for each patch. "
        "Wrap it in a function of your own, and pass that as module:attribute."
    )


def load_pretrained(name: str, layer: int | None, trust_remote_code: bool) -> VisionTransformer:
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
    if hasattr(tower, "use_head"):  # SigLIP's pooled output is not read, and in bfloat16 it is slow to compute.
        tower.use_head = False
    return VisionTransformer(name, tower, normalisation, layer)


def random_vit(name: str, layer: int | None) -> VisionTransformer:
    """ViT-S/16, always with the same untrained weights."""
    config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return VisionTransformer(name, transformers.ViTModel(config, add_pooling_layer=False), _CENTRED, layer)


def _normalisation(name: str, model_type: str) -> Normalisation:
    """Only these two numbers are taken from the image processor: for several families it crops."""
    try:
        settings, _ = ImageProcessingMixin.get_image_processor_dict(name)
    except OSError:
        settings = {}
    if settings.get("do_normalize") is False:
        return [0.0], [1.0]
    if settings.get("image_mean") is not None and settings.get("image_std") is not None:
        return settings["image_mean"], settings["image_std"]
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
