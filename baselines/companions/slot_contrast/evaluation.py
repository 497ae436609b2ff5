"""`evaluate_slots`: whether object slots find the supports, with and without the contrastive loss."""

import math

import msgspec
import numpy as np
import torch

from compbench.baselines.companions.slot_contrast.metrics import foreground_ari, mean_best_overlap
from compbench.baselines.companions.slot_contrast.model import SlotModel
from compbench.baselines.companions.slot_contrast.training import CONTRAST_WEIGHT, read_clips, train_slots
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.encoders.layout import grid_side
from compbench.baselines.hardware import isolated_torch_state
from compbench.baselines.probing.tasks import make_tasks
from compbench.baselines.readouts.task import Task
from compbench.benchmark.datasets.catalog import as_dataset
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pairs
from compbench.benchmark.scoring.estimates import Estimate, mean_over_scenes
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike
from compbench.utils.progress import progress_bar

MAX_SCENES = 300
_CONTRAST_WEIGHTS = {"with contrast": CONTRAST_WEIGHT, "without contrast": 0.0}


class SlotScores(msgspec.Struct, frozen=True):
    """Video FG-ARI and mean best overlap of the object slots' masks."""

    fg_ari: Estimate
    mbo: Estimate


class SlotEvaluation(msgspec.Struct, frozen=True):
    """The result of `evaluate_slots`."""

    dataset: str
    encoder: str
    fold: str
    seeds: int
    clips: int
    losses: dict[str, SlotScores]


@isolated_torch_state()
def evaluate_slots(
    dataset: Dataset | PathLike, encoder: EncoderLike, *, seeds: int = 3, data: PathLike = "data"
) -> SlotEvaluation:
    """Train SlotContrast with and without its contrastive loss, and score its masks against the true regions.

    Training uses the first fold's pairs as clips of two frames, and no labels.

    Args:
        dataset: A dataset, its folder, or its name in `data`. One pair of each of up to 300 test scenes is scored.
        encoder: Anything that `load_encoder` takes or returns.
        seeds: The number of models to train with each loss.
        data: The folder that holds the datasets.

    Returns:
        An evaluation whose `losses` map "with contrast" and "without contrast" to estimates of `fg_ari` and `mbo`. It
        also records the `dataset`, the `encoder`, the `fold`, and the numbers of `seeds` and of test `clips`.

    Raises:
        CompbenchError: The dataset has a private test split.
    """
    dataset, loaded = as_dataset(dataset, data), as_encoder(encoder)
    if dataset.manifest.is_private:
        raise CompbenchError(f"{dataset.name} has a private test split, so there are no regions to score against.")
    held_out, test = next(iter(dataset.fold_cells)), dataset.pairs("test")
    tasks = [task for _, task in make_tasks(dataset, loaded, "flat labels", seeds, [held_out])]
    grid_side(tasks[0].test.features.token_shape[0], loaded.name)
    clips = test.one_per_scene()[:MAX_SCENES]
    groups = [test.metadata(clip)["group"] for clip in clips.tolist()]
    losses = {}
    with progress_bar("training object slots", len(_CONTRAST_WEIGHTS) * seeds, "fits") as bar:
        for name, weight in _CONTRAST_WEIGHTS.items():
            by_seed = []
            for task in tasks:
                model = train_slots(task, weight)
                by_seed.append([_measure(model, task, test, clip) for clip in clips.tolist()])
                bar.update()
            ari, overlap = np.array(by_seed).transpose(2, 0, 1)
            losses[name] = SlotScores(mean_over_scenes(ari, groups, lowest=-1.0), mean_over_scenes(overlap, groups))
    return SlotEvaluation(dataset.name, loaded.display_name, held_out, seeds, len(clips), losses)


def _measure(model: SlotModel, task: Task, test: Pairs, position: int) -> tuple[float, float]:
    """Return FG-ARI and mBO for one test pair, at the resolution of its images."""
    regions = np.stack([test[position].regions, test.edited_regions(position)])
    masks = model.masks(read_clips(task.test, np.array([position]), task.device))[0]
    side = math.isqrt(masks.shape[-1])
    enlarged = torch.nn.functional.interpolate(masks.view(2, -1, side, side), regions.shape[1:], mode="bilinear")
    predicted = enlarged.max(dim=1).indices.cpu().numpy()
    return foreground_ari(regions, predicted), mean_best_overlap(regions, predicted)
