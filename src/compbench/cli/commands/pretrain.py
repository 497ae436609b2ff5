"""The `pretrain` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted
from compbench.utils.formatting import text_table

if TYPE_CHECKING:
    from compbench.baselines.companions.ijepa.training import Pretrained


def pretrain(
    dataset: options.DatasetName,
    out: Annotated[
        Path | None, Option(help="The folder to save the encoder in. By default, encoders/ijepa-DATASET.")
    ] = None,
    steps: Annotated[
        int, Option(help="The number of training steps, of 16 images each. With 0, the untrained model is saved.")
    ] = 1500,
    width: Annotated[int, Option(help="The ViT's embedding dimension, which must be a multiple of 32.")] = 128,
    depth: Annotated[int, Option(help="The ViT's number of transformer blocks.")] = 4,
    seed: Annotated[int, Option(help="The random seed.")] = 0,
    data: options.Data = Path("data"),
    device: options.Device = None,
) -> None:
    """Pretrain a small ViT on a dataset with I-JEPA.

    An interrupted run resumes from its checkpoint. Give the resulting folder to other commands as --encoder.
    """
    folder = out or Path("encoders", f"ijepa-{Path(dataset).resolve().name}")
    pretrained = compbench.pretrain(
        dataset, folder, steps=steps, width=width, depth=depth, seed=seed, data=data, device=device
    )
    print(f"{_describe_pretraining(pretrained)}\n\nUse it with: --encoder {folder}")


def _describe_pretraining(pretrained: Pretrained) -> str:
    loss = (
        f"; the loss went from {pretrained.losses[0]:.3f} to {pretrained.losses[-1]:.3f}" if pretrained.losses else ""
    )
    rows = [
        [name, f"{each.effective_rank:.1f}", f"{each.mean_cosine:.3f}", f"{each.image_share:.3f}"]
        for name, each in (("before", pretrained.before), ("after", pretrained.after))
    ]
    header, collapsed = ["", "effective rank", "mean cosine", "variance from the image"], ["collapsed", "1", "1", "0"]
    spread = text_table([header, *rows, collapsed], "<>>>")
    return f"{counted(pretrained.settings.steps, 'step')} on {counted(pretrained.images, 'image')}{loss}\n{spread}"
