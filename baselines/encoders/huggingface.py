"""Loading a model of the transformers library, or the vision tower of one that also reads text."""

import copy
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from compbench.baselines.encoders.backbone import LoadOptions
from compbench.baselines.encoders.hf_hierarchical import Hierarchical
from compbench.baselines.encoders.hf_qwen import QwenTower
from compbench.baselines.encoders.hf_vit import VisionTransformer
from compbench.baselines.encoders.network import (
    CENTRED,
    CLIP,
    IMAGENET,
    UNSUPPORTED_HINT,
    Network,
    Normalisation,
    square_side,
)
from compbench.baselines.encoders.repository import Repository
from compbench.baselines.encoders.weights import LoadResult, StateDict, check_none_missing, remove_heads
from compbench.utils.errors import CompbenchError, quoted

DEFAULT_SIDE = 224
_HEADS = ("pooler", "head", "merger", "conv_1x1")
_USUAL_NORMALISATION = {
    **dict.fromkeys(["dinov2", "dinov2_with_registers", "dinov3_vit", "dinov3_convnext", "vit_mae"], IMAGENET),
    **dict.fromkeys(["resnet", "regnet", "convnext", "convnextv2", "swin", "swinv2", "segformer"], IMAGENET),
    **dict.fromkeys(["siglip_vision_model", "siglip2_vision_model", "ijepa", "vit"], CENTRED),
    **dict.fromkeys(["idefics3_vision", "smolvlm_vision"], CENTRED),
    "clip_vision_model": CLIP,
}
"""The normalisation of each model type, for a model that was saved without its preprocessor_config.json."""
_UNSUPPORTED_PREPROCESSING = ("do_flip_channel_order", "rescale_offset", "include_top")


def load(repository: Repository, options: LoadOptions) -> Network:
    """Load a transformers model's vision tower, with its pretrained weights or a checkpoint's."""
    name, trust = repository.name, options.trust_remote_code
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trust)
    _shrink_language_model(config)
    models: Any = transformers.AutoModel
    if options.checkpoint:
        with torch.device("meta"):
            empty = _vision_tower(models.from_config(config, trust_remote_code=trust), name)
        tower: Any = options.checkpoint.load_into(empty, partial(_from_state_dict, empty))
    else:
        model, report = models.from_pretrained(
            name, config=config, trust_remote_code=trust, dtype=torch.float32, output_loading_info=True
        )
        tower = _vision_tower(model, name)
        prefix = next(path for path, module in model.named_modules() if module is tower)
        check_none_missing(name, _used_keys(tower, report["missing_keys"], f"{prefix}." if prefix else ""))

    backbone = _backbone(name, tower, _preprocessing(repository))
    backbone.revision = None if options.checkpoint else repository.revision()
    backbone.runs_remote_code = any(
        type(each).__module__.startswith("transformers_modules") for each in tower.modules()
    )
    return backbone


def _backbone(name: str, tower: Any, preprocessing: dict[str, Any]) -> Network:
    """Wrap a vision tower in the class that suits its architecture."""
    config = tower.config
    normalisation = _normalisation(name, preprocessing, config.model_type)
    if hasattr(config, "temporal_patch_size") and config.model_type.startswith("qwen"):
        return QwenTower(name, tower, normalisation)
    has_stages = any(hasattr(config, key) for key in ("depths", "hidden_sizes", "embed_dims"))
    if hasattr(config, "patch_size") and hasattr(config, "num_hidden_layers") and not has_stages:
        return VisionTransformer(name, tower, normalisation)
    size = preprocessing.get("crop_size" if preprocessing.get("do_center_crop") else "size", DEFAULT_SIDE)
    size = getattr(config, "image_size", [side for side in size.values() if side] if isinstance(size, dict) else size)
    return Hierarchical(name, tower, normalisation, square_side(size, name))


def _shrink_language_model(config: Any) -> None:
    """Keep one block of a language model, which is never run and may be many times the size of the vision tower."""
    text = config.get_text_config()
    if text is not config and hasattr(text, "num_hidden_layers"):
        text.num_hidden_layers = 1


def _vision_tower(model: Any, name: str) -> Any:
    tower = model.get_encoder(modality="image")
    if tower is model and "image" not in model.input_modalities and model.main_input_name != "pixel_values":
        raise CompbenchError(f"{name} ({model.config.model_type}) is not a vision model.")
    return remove_heads(tower, _HEADS)


def _used_keys(tower: Any, keys: Any, prefix: str = "") -> list[str]:
    """Return the keys of a loading report that name weights that the tower uses."""
    return [key for key in tower.state_dict() if prefix + key in keys and not key.endswith("mask_token")]


def _from_state_dict(empty: Any, state: StateDict) -> LoadResult:
    """Load a state dict through `from_pretrained`, which knows the weights' names in every version of the library."""
    tower, report = type(empty).from_pretrained(
        None,
        config=copy.deepcopy(empty.config),
        state_dict=state,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    unexpected = [key.removeprefix(f"{tower.base_model_prefix}.") for key in report["unexpected_keys"]]
    return LoadResult(remove_heads(tower, _HEADS), _used_keys(tower, absent), unexpected)


def _preprocessing(repository: Repository) -> dict[str, Any]:
    settings = repository.read_json("preprocessor_config.json")
    if settings is None:
        return dict((repository.read_json("processor_config.json") or {}).get("image_processor", {}))
    return settings


def _normalisation(name: str, settings: dict[str, Any], model_type: str) -> Normalisation:
    """Read the normalisation from an image processor's settings. The processor itself is not used, as it may crop."""
    if unsupported := [key for key in _UNSUPPORTED_PREPROCESSING if settings.get(key)]:
        raise CompbenchError(
            f"{name} is preprocessed with {unsupported[0]}, which is not supported. {UNSUPPORTED_HINT}"
        )
    mean, std = settings.get("image_mean"), settings.get("image_std")
    if settings.get("do_normalize") is False:
        mean, std = 0.0, 1.0
    elif mean is None and std is None and model_type in _USUAL_NORMALISATION:
        mean, std = _USUAL_NORMALISATION[model_type]
    elif mean is None or std is None:
        raise CompbenchError(f"{name} has no preprocessor_config.json with image_mean and image_std. Add one.")
    white = 255 * (1 if settings.get("do_rescale") is False else settings.get("rescale_factor") or 1 / 255)
    with suppress(TypeError, ValueError):
        values = np.array([np.broadcast_to(mean, 3), np.broadcast_to(std, 3)], float) / white
        if np.isfinite(values).all() and (values[1] > 0).all():
            return Normalisation(*values.tolist())
    raise CompbenchError(
        f"in the preprocessor_config.json of {name}, image_mean and image_std must each be one or three finite "
        f"numbers, and image_std positive. They are {quoted(mean)} and {quoted(std)}."
    )
