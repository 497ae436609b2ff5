"""Loading an encoder of any family."""

import os
from pathlib import Path

from compbench.baselines.encoders.backbone import Backbone, LoadOptions
from compbench.baselines.encoders.custom import CustomBackbone, EncoderFunction
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.encoders.registry import load_backbone
from compbench.baselines.encoders.repository import public_name
from compbench.baselines.encoders.weights import Checkpoint
from compbench.baselines.hardware import Precision, choose_device, isolated_torch_state
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.files import PathLike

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
    """Load a frozen image encoder.

    Args:
        encoder: The name or folder of a Hugging Face, timm or open_clip model; a folder of precomputed features;
            `pixels`; `random-vit`; or your own function or module, given directly or as `module:attribute`. Your own
            encoder takes RGB floats from 0 to 1, of shape (images, 3, size, size). It returns patch tokens of shape
            (images, patches, channels), a square feature map, or a list of those with one for each layer.
        layer: The block or stage to read. 0 is the embeddings or the stem, and -1 is the last. By default, the readout
            chooses.
        weights: A checkpoint to load into the architecture. `FILE#PREFIX` chooses one of several models in a file.
        precision: "float32" or "bfloat16". The default is bfloat16 for a ViT on hardware that supports it natively, and
            otherwise float32.
        device: A torch device, such as `cpu` or `cuda:1`. The default is a GPU if there is one.
        trust_remote_code: Whether a Hugging Face repository may run its own code.

    Returns:
        An encoder to pass to `run`, `sweep` or `diagnose`. It has a `name`, a `device`, a `precision`, and `n_layers`,
        the number of its last layer. Its `encode(images, layers)` takes RGB uint8 arrays, and returns each layer's
        tokens with the shape (images, patches, channels).

    Raises:
        CompbenchError: The model cannot be loaded, the checkpoint does not fit it, or it has no such layer.

    Example:
        >>> encoder = compbench.load_encoder("pixels")  # or, say, "facebook/dinov2-small" with layer=8
        >>> pair = compbench.open_dataset("data/mujoco").pairs("train")[0]
        >>> (tokens,) = encoder.encode([pair.source, pair.edited], layers=[-1])
        >>> tokens.shape
        torch.Size([2, 196, 192])
    """
    if precision not in (None, "float32", "bfloat16"):
        raise CompbenchError(unknown_name_message("precision", str(precision), ["float32", "bfloat16"]))
    chosen_device = None if device is None else choose_device(device)
    checkpoint = None if weights is None else Checkpoint.read(weights)
    backbone: Backbone
    if callable(encoder):
        backbone = CustomBackbone(getattr(encoder, "__name__", type(encoder).__name__), encoder, checkpoint)
    elif Path(encoder).is_file() and os.fspath(encoder) not in ("pixels", "random-vit"):
        raise CompbenchError(
            f"{encoder} is a file, not a model's name or folder. If it is a checkpoint, name its architecture, as in "
            f"--encoder timm/resnet50 --weights {encoder}"
        )
    else:
        backbone = load_backbone(os.fspath(encoder), LoadOptions(checkpoint, trust_remote_code))
    if checkpoint and not backbone.takes_weights:
        raise CompbenchError(f"{backbone.name} has no weights to load. Leave --weights out.")
    backbone.place(chosen_device, precision)

    name = public_name(backbone.name)
    if checkpoint:
        name += f" ({public_name(checkpoint.path)}{'#' if checkpoint.prefix else ''}{checkpoint.prefix})"
    loaded = Encoder(name, backbone, layer)
    if layer is not None and not isinstance(backbone, CustomBackbone):
        loaded.resolve_layer(layer)
    return loaded


def as_encoder(encoder: EncoderLike) -> Encoder:
    """Return an `Encoder` as it is, and load anything else with the default options."""
    return encoder if isinstance(encoder, Encoder) else load_encoder(encoder)
