"""Options of the commands that load an encoder."""

from typing import Annotated, Literal

from typer import Option

ENCODER_HELP = (
    "A Hugging Face, timm or open_clip model by name or folder, a folder of features, pixels, random-vit, "
    "or your own as module:attribute."
)
WEIGHTS_HELP = "Load this checkpoint (.safetensors, .pt, .pth, .ckpt, .bin) into the named architecture."

Precision = Annotated[
    Literal["float32", "bfloat16"] | None,
    Option(help="By default, bfloat16 for a ViT where the hardware has it, and otherwise float32."),
]
Trust = Annotated[bool, Option("--trust-remote-code", help="Let the encoder's repository run code of its own.")]
