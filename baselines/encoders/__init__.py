"""From what a user calls an encoder to an `Encoder`."""

import torch
from torch import Tensor

from compbench.baselines.encoders.encoder import Encoder, Tokeniser, public_name, weights_digest
from compbench.baselines.hardware import Precision, choose_device, fastest_precision
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.extras import optional_imports
from compbench.benchmark.files import PathLike
from compbench.benchmark.plugins import import_object, is_import_path

PIXELS, RANDOM_VIT = "pixels", "random-vit"
PIXEL_PATCHES, PIXEL_PATCH_SIDE = 14, 8

EncoderLike = Encoder | Tokeniser | PathLike


def load_encoder(
    encoder: PathLike | Tokeniser,
    *,
    layer: int | None = None,
    precision: Precision | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Encoder:
    """Load a Hugging Face model by name or folder, `pixels`, `random-vit`, `module:attribute`, or a callable.

    A callable takes RGB floats from 0 to 1 of shape (images, 3, size, size), on the device, and gives patch
    tokens of shape (images, patches, channels). It runs in float32 unless `precision` says otherwise.
    """
    where = choose_device(device)
    name = getattr(encoder, "__name__", type(encoder).__name__) if callable(encoder) else str(encoder)
    if callable(encoder) or name == PIXELS or is_import_path(name):
        if layer is not None:
            raise CompbenchError(f"{name} has no layers to choose from. Leave --layer out.")
        tokeniser = encoder if callable(encoder) else _raw_pixels if name == PIXELS else import_object(name)
        if not callable(tokeniser) or isinstance(tokeniser, type):
            raise CompbenchError(f"{name} must be a function or a model that takes a batch of images.")
        weights = None
        if isinstance(tokeniser, torch.nn.Module):
            weights = weights_digest(tokeniser.eval().to(where))
        return Encoder(name, tokeniser, weights, where, precision or "float32", is_ours=tokeniser is _raw_pixels)

    with optional_imports():
        from compbench.baselines.encoders import huggingface  # transformers takes seconds to import.

    if name == RANDOM_VIT:
        model = huggingface.random_vit(name, layer)
    else:
        model = huggingface.load_pretrained(name, layer, trust_remote_code)
    label = public_name(name) + ("" if layer is None else f" layer {layer}")
    identity = model.identity()
    precision = precision or fastest_precision(where)
    return Encoder(label, model.to(where), identity, where, precision, not trust_remote_code, model.look_inside)


def as_encoder(encoder: EncoderLike) -> Encoder:
    return encoder if isinstance(encoder, Encoder) else load_encoder(encoder)


def _raw_pixels(images: Tensor) -> Tensor:
    """The image at 112 × 112, cut into 14 × 14 patches."""
    small = torch.nn.functional.interpolate(images, PIXEL_PATCHES * PIXEL_PATCH_SIDE, mode="area")
    return torch.nn.functional.pixel_unshuffle(2 * small - 1, PIXEL_PATCH_SIDE).flatten(2).transpose(1, 2)
