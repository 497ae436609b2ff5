"""Any model of the timm library, read through its `forward_intermediates`."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import timm
from torch import Tensor

from compbench.baselines.encoders.backbone import LoadOptions
from compbench.baselines.encoders.hooks import hook_input, read_layers
from compbench.baselines.encoders.layout import as_tokens
from compbench.baselines.encoders.network import Network, Normalisation, square_side
from compbench.baselines.encoders.repository import Repository
from compbench.baselines.encoders.weights import remove_heads
from compbench.utils.errors import CompbenchError

# The modules of `timm.models` that need special handling.
_NO_GRID_BEFORE_BLOCKS = ("hiera", "hieradet_sam2", "crossvit", "tnt")
_NO_FINAL_NORM = ("hiera", "hieradet_sam2")
_NORMS_EVERY_STAGE = ("crossvit", "efficientvim", "volo")


class Timm(Network):
    """A model of the timm library.

    Layer 0 is the input of the first block, unless timm's own feature maps start at the stem, as a ResNet's do.
    """

    libraries = ("timm",)

    def __init__(self, name: str, model: Any, normalisation: Normalisation, side: int, settings: object) -> None:
        super().__init__(name, model, normalisation, (settings, side))
        features = list(model.feature_info)
        first = features[0]["module"]
        self.side, self.family = side, type(model).__module__.rpartition(".")[2]
        self.reads_stem = (
            bool(re.fullmatch(r"(encoder\.)?(blocks|stages|layers)\.0", first))
            and first in dict(model.named_modules())
            and features[0]["reduction"] > 2
            and self.family not in _NO_GRID_BEFORE_BLOCKS
        )
        self.n_layers = len(features) - 1 + self.reads_stem
        if self.reads_stem:
            hook_input(model.get_submodule(first))
        # timm would apply a ViT's final norm to every block, so it is applied here, to the last one only.
        is_isotropic = len({(each["reduction"], each["num_chs"]) for each in features}) == 1
        self.norm = getattr(model, "norm", None) if is_isotropic and first == "blocks.0" else None
        self.tolerates_bfloat16 = self.norm is not None
        self.norms_every_layer = is_isotropic or self.family in _NORMS_EVERY_STAGE

    def input_size(self, size: int) -> int:
        return self.side

    def final_norm(self, tokens: Tensor) -> Tensor:
        return tokens if self.norm is None else self.norm(tokens)

    def forward(self, pixels: Tensor, layers: Sequence[int]) -> list[Tensor]:
        run = partial(self.model.forward_intermediates, pixels, stop_early=True, intermediates_only=True)
        if self.reads_stem and layers[0] == 0:  # This pass ends before the first block.
            stem = as_tokens(read_layers(run, [0])[0], getattr(self.model, "output_fmt", None) == "NHWC")
            patches = stem[:, -(math.isqrt(stem.shape[1]) ** 2) :]  # Class and register tokens come first.
            return [patches, *(self.forward(pixels, layers[1:]) if layers[1:] else [])]
        norm = layers[-1] == self.n_layers and self.norm is None and self.family not in _NO_FINAL_NORM
        if norm and layers[:-1] and self.norms_every_layer:
            return self.forward(pixels, layers[:-1]) + self.forward(pixels, layers[-1:])
        return [as_tokens(each) for each in run(indices=[layer - self.reads_stem for layer in layers], norm=norm)]


def without_heads(model: Any) -> Any:
    """Remove a timm model's classifier and pooling layers."""
    classifiers = model.pretrained_cfg.get("classifier") or ()
    paths = [classifiers] if isinstance(classifiers, str) else classifiers
    return remove_heads(model, ["fc_norm", "attn_pool", *(path.partition(".")[0] for path in paths)])


def load(repository: Repository, options: LoadOptions) -> Timm:
    """Load a timm model from its name, a Hub repository or a folder."""
    owner, _, name = repository.name.rpartition("/")
    is_built_in = not repository.folder and owner in ("", "timm") and timm.is_model(name)
    if not is_built_in:
        name = f"{'local-dir' if repository.folder else 'hf-hub'}:{repository.name}"
    elif not (options.checkpoint or timm.is_model_pretrained(name)):
        raise CompbenchError(f"timm has no pretrained weights for {name}. Give your own with --weights.")
    model = without_heads(timm.create_model(name, pretrained=not options.checkpoint))
    if options.checkpoint:
        model = options.checkpoint.load_into(model)

    config = model.pretrained_cfg
    if is_built_in:  # A name without a tag stands for the default weights, whose name on the Hub is the exact one.
        repository = Repository(config.get("hf_hub_id") or f"timm/{name}")
    normalisation = Normalisation(list(config["mean"]), list(config["std"]))
    side = square_side(config["input_size"][1:], repository.name)
    settings = config["architecture"], config.get("tag"), None if is_built_in else repository.config.get("model_args")
    backbone = Timm(repository.name, model, normalisation, side, settings)
    backbone.revision = None if options.checkpoint else repository.revision()
    return backbone
