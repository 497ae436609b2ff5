"""The image towers of open_clip's models."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import open_clip
from torch import Tensor

from compbench.baselines.encoders import timm_models
from compbench.baselines.encoders.backbone import LoadOptions
from compbench.baselines.encoders.hooks import hook_blocks, read_layers
from compbench.baselines.encoders.layout import as_tokens
from compbench.baselines.encoders.network import Network, Normalisation, square_side
from compbench.baselines.encoders.repository import Repository
from compbench.baselines.encoders.weights import remove_heads
from compbench.utils.errors import CompbenchError

_HEADS = ("proj", "attnpool", "attn_pool", "attn_pool_contrastive")


class OpenClip(Network):
    """open_clip's own ViT or ResNet. Its other towers are timm models."""

    libraries = ("open_clip_torch",)

    def __init__(self, name: str, model: Any, normalisation: Normalisation, side: int, settings: object) -> None:
        super().__init__(name, model, normalisation, (settings, side))
        self.side, self.is_vit = side, hasattr(model, "transformer")
        blocks = (
            model.transformer.resblocks if self.is_vit else [model.get_submodule(f"layer{n}") for n in (1, 2, 3, 4)]
        )
        self.n_layers, self.tolerates_bfloat16 = len(blocks), self.is_vit
        hook_blocks(list(blocks))

    def input_size(self, size: int) -> int:
        return self.side

    def final_norm(self, tokens: Tensor) -> Tensor:
        return self.model.ln_post(tokens) if hasattr(self.model, "ln_post") else tokens

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        states = read_layers(partial(self.model, pixels), layers)
        return [state[:, 1:] if self.is_vit else as_tokens(state) for state in states]


def load(repository: Repository, options: LoadOptions) -> Network:
    """Load an open_clip image tower from `open_clip/ARCHITECTURE.TAG`, a Hub repository or a folder."""
    if repository.folder or not repository.name.startswith("open_clip/"):
        name, tag = f"{'local-dir' if repository.folder else 'hf-hub'}:{repository.name}", ""
        settings, pretrained = repository.config["model_cfg"], {}
    else:
        name, _, tag = repository.name.removeprefix("open_clip/").partition(".")
        settings, pretrained = open_clip.get_model_config(name), open_clip.get_pretrained_cfg(name, tag)
        if settings is None:
            raise CompbenchError(f"open_clip has no architecture {name!r}. See open_clip.list_models().")
        if not pretrained and (tag or not options.checkpoint):
            tags = ", ".join(open_clip.list_pretrained_tags_by_model(name)) or "none"
            raise CompbenchError(f"name the weights as open_clip/{name}.TAG, or give --weights. Its tags are: {tags}.")

    # Without this, open_clip only warns that OpenAI's weights are being run with another activation.
    quick_gelu = bool(pretrained.get("quick_gelu"))
    clip = open_clip.create_model(
        name,
        pretrained=None if options.checkpoint else tag or None,
        load_weights=not options.checkpoint,
        require_pretrained=not options.checkpoint,
        pretrained_text=False,
        force_quick_gelu=quick_gelu,
    )
    preprocessing = clip.visual.preprocess_cfg | {key: pretrained[key] for key in ("mean", "std") if key in pretrained}
    normalisation = Normalisation(list(preprocessing["mean"]), list(preprocessing["std"]))
    side = square_side(preprocessing["size"], repository.name)

    is_timm = hasattr(clip.visual, "trunk")
    tower = timm_models.without_heads(clip.visual.trunk) if is_timm else _without_heads(clip.visual)
    if options.checkpoint:
        tower = options.checkpoint.load_into(tower)
    backbone = (timm_models.Timm if is_timm else OpenClip)(
        repository.name, tower, normalisation, side, (settings, quick_gelu)
    )
    if not options.checkpoint:
        hub_name = "/".join(pretrained.get("hf_hub", "").split("/")[:2]) if pretrained else repository.name
        backbone.revision = Repository(hub_name).revision() if hub_name else None
    return backbone


def _without_heads(visual: Any) -> Any:
    # CoCa's final norm acts on the output of its attention pooling, not on the patches.
    norm_follows_pooling = getattr(visual, "attn_pool", None) is not None and visual.attn_pool_contrastive is None
    return remove_heads(visual, [*_HEADS, *["ln_post"] * norm_follows_pooling])
