"""`evaluate_slots`: whether slots find the supports, with and without the contrastive loss."""

import math

import msgspec
import numpy as np
import torch

from compbench.baselines.companions.slot_contrast.agreement import foreground_ari, mean_best_overlap
from compbench.baselines.companions.slot_contrast.model import SlotModel
from compbench.baselines.companions.slot_contrast.training import CONTRAST_WEIGHT, clips_of, train_slots
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.features.patches import grid_side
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
_WEIGHTS = {"with contrast": CONTRAST_WEIGHT, "without contrast": 0.0}


class SlotScores(msgspec.Struct, frozen=True):
    fg_ari: Estimate
    mbo: Estimate


class SlotEvaluation(msgspec.Struct, frozen=True):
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
    """Train SlotContrast on the first fold, with and without its contrastive loss, and score the slots' masks.

    Args:
        dataset: A dataset, its folder, or its name in `data`. One pair of each test scene is scored.
        encoder: Anything that `load_encoder` takes or returns.
        seeds: The number of fits with each loss.
        data: The folder of datasets.
    """
    dataset, loaded = as_dataset(dataset, data), as_encoder(encoder)
    if dataset.manifest.is_private:
        raise CompbenchError(f"{dataset.name} has a private test, whose regions are hidden.")
    fold, test = next(iter(dataset.fold_cells)), dataset.pairs("test")
    tasks = [task for _, task in make_tasks(dataset, loaded, "flat labels", seeds, [fold])]
    grid_side(tasks[0].test.features.token_shape[0], loaded.name)
    clips = test.one_of_each_scene()[:MAX_SCENES]
    groups = [test.metadata(clip)["group"] for clip in clips.tolist()]
    losses = {}
    with progress_bar("training slots", len(_WEIGHTS) * seeds, "fits") as bar:
        for name, weight in _WEIGHTS.items():
            by_seed = []
            for task in tasks:
                model = train_slots(task, weight)
                by_seed.append([_measure(model, task, test, clip) for clip in clips.tolist()])
                bar.update()
            ari, overlap = np.array(by_seed).transpose(2, 0, 1)
            losses[name] = SlotScores(mean_over_scenes(ari, groups, lowest=-1.0), mean_over_scenes(overlap, groups))
    return SlotEvaluation(dataset.name, loaded.label, fold, seeds, len(clips), losses)


def _measure(model: SlotModel, task: Task, test: Pairs, position: int) -> tuple[float, float]:
    regions = np.stack([test[position].regions, test.edited_regions(position)])
    masks = model.masks(clips_of(task.test, np.array([position]), task.device))[0]
    side = math.isqrt(masks.shape[-1])
    enlarged = torch.nn.functional.interpolate(masks.view(2, -1, side, side), regions.shape[1:], mode="bilinear")
    slots = enlarged.max(dim=1).indices.cpu().numpy()
    return foreground_ari(regions, slots), mean_best_overlap(regions, slots)
