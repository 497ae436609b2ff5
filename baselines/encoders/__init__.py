"""Loading an encoder of any family."""

from pathlib import Path

from compbench.baselines.encoders.backbone import Backbone
from compbench.baselines.encoders.custom import Custom, EncoderFunction
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.encoders.pixels import Pixels
from compbench.baselines.hardware import Precision, choose_device, isolated_torch_state
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.extras import optional_imports
from compbench.benchmark.files import PathLike
from compbench.benchmark.plugins import import_object, is_import_path

EncoderLike = Encoder | EncoderFunction | PathLike


@isolated_torch_state()
def load_encoder(
    encoder: PathLike | EncoderFunction,
    *,
    layer: int | None = None,
    weights: PathLike | None = None,
    precision: Precision | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Encoder:
    """Load a Hugging Face model by name or folder, `pixels`, `random-vit`, `module:attribute`, or a callable."""
    where = choose_device(device)
    name = getattr(encoder, "__name__", type(encoder).__name__) if callable(encoder) else str(encoder)
    if weights is not None:
        raise CompbenchError(f"{name} takes no --weights.")
    backbone: Backbone
    if callable(encoder) or is_import_path(name):
        backbone = Custom(name, encoder if callable(encoder) else import_object(name))
    elif name == "pixels":
        backbone = Pixels()
    else:
        with optional_imports():
            from compbench.baselines.encoders import huggingface  # transformers takes seconds to import.
        if name == "random-vit":
            backbone = huggingface.random_vit(name)
        else:
            backbone = huggingface.load_pretrained(name, trust_remote_code)
            if Path(name).is_dir():
                name = f"{Path(name).resolve().name}@{backbone.weights_sha256[:8]}"
    backbone.place(where, precision)
    loaded = Encoder(name, backbone, layer)
    if layer is not None and not isinstance(backbone, Custom):
        loaded.resolve_layer(layer)
    return loaded


def as_encoder(encoder: EncoderLike) -> Encoder:
    return encoder if isinstance(encoder, Encoder) else load_encoder(encoder)
