"""The families of encoders, and how each is recognised."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import NamedTuple

from compbench.baselines.encoders.backbone import Backbone, LoadOptions
from compbench.baselines.encoders.repository import Repository, loading
from compbench.utils.extras import optional_imports
from compbench.utils.plugins import is_import_path


class Family(NamedTuple):
    """A family of encoders.

    Attributes:
        module: A module of this package, with `load(repository, options) -> Backbone`. It is imported only when needed.
        matches: Returns whether a model belongs to the family.
    """

    module: str
    matches: Callable[[Repository], bool]


def _holds_features(repository: Repository) -> bool:
    folder = repository.folder
    return folder is not None and not any(folder.glob("*config.json")) and any(folder.glob("*.np[yz]"))


def _is_timm_name(repository: Repository) -> bool:
    owner, _, model = repository.name.rpartition("/")
    if repository.folder or not (owner == "timm" or (not owner and importlib.util.find_spec("timm"))):
        return False
    with optional_imports():
        import timm
    return timm.is_model(model)


FAMILIES = [
    # Names are tried before configurations, which may have to be downloaded.
    Family("pixels", lambda repository: repository.name == "pixels"),
    Family("random_vit", lambda repository: repository.name == "random-vit"),
    Family("custom", lambda repository: is_import_path(repository.name)),
    Family("precomputed", _holds_features),
    Family("open_clip_models", lambda repository: repository.name.startswith("open_clip/") and not repository.folder),
    Family("timm_models", _is_timm_name),
    Family("open_clip_models", lambda repository: "model_cfg" in repository.config),
    Family("timm_models", lambda repository: "architecture" in repository.config),
    Family("huggingface", lambda _: True),
]


def load_backbone(name: str, options: LoadOptions) -> Backbone:
    """Load an encoder with the first family that recognises its name or its files."""
    repository = Repository(name)
    with loading(f"the encoder {name}"):
        family = next(family for family in FAMILIES if family.matches(repository))
        with optional_imports():
            module = importlib.import_module(f"{__package__}.{family.module}")
        backbone: Backbone = module.load(repository, options)
    return backbone
