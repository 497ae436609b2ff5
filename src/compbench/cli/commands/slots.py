"""The `slots` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted, format_estimate, format_json
from compbench.utils.formatting import text_table

if TYPE_CHECKING:
    from compbench.baselines.companions.slot_contrast.evaluation import SlotEvaluation


def slots(
    dataset: options.DatasetName,
    encoder: options.EncoderName,
    seeds: Annotated[int, Option(help="The number of training seeds for each of the two losses.")] = 3,
    data: options.Data = Path("data"),
    as_json: options.AsJson = False,
    layer: options.Layer = None,
    weights: options.Weights = None,
    precision: options.Precision = None,
    device: options.Device = None,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Measure how well SlotContrast segments a dataset.

    Trains object slots on an encoder's tokens, with and without the contrastive loss, and compares their masks with
    the true regions.
    """
    loaded = compbench.load_encoder(
        encoder, layer=layer, weights=weights, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    evaluation = compbench.evaluate_slots(dataset, loaded, seeds=seeds, data=data)
    print(format_json(evaluation) if as_json else _describe_evaluation(evaluation))


def _describe_evaluation(evaluation: SlotEvaluation) -> str:
    rows = [[name, format_estimate(each.fg_ari), format_estimate(each.mbo)] for name, each in evaluation.losses.items()]
    return (
        f"Object slots on {evaluation.encoder}, {evaluation.dataset}, fold {evaluation.fold}: "
        f"{counted(evaluation.clips, 'test clip')}, {counted(evaluation.seeds, 'seed')}\n"
        + text_table([["", "video FG-ARI", "video mBO"], *rows], "<<<")
    )
