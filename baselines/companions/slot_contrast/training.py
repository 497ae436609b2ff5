"""Training the object slots of one fit. A pair is a clip of two frames, and no label is used."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.companions.schedule import warmup_cosine
from compbench.baselines.companions.slot_contrast.model import SlotModel
from compbench.baselines.readouts.task import Examples, Task

STEPS = 400
CLIPS_PER_BATCH = 4
DECODED_PATCHES = 48  # Decoding is most of the work, and a random sample of patches has the same expected loss.
LEARNING_RATE = 2e-3
CONTRAST_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.05


def train_slots(task: Task, contrast_weight: float = CONTRAST_WEIGHT) -> SlotModel:
    """Train a model on a task's training pairs, and return it frozen."""
    rng, (patches, channels) = np.random.default_rng(task.seed), task.train.features.token_shape
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(task.seed)
        model = SlotModel(patches, channels).to(task.device)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: warmup_cosine(step, STEPS))
    for _ in range(STEPS):
        clips = read_clips(task.train, rng.permutation(len(task.train))[:CLIPS_PER_BATCH], task.device)
        reconstruction, contrast = model.losses(clips, torch.from_numpy(rng.permutation(patches)[:DECODED_PATCHES]))
        optimiser.zero_grad()
        torch.autograd.backward(reconstruction + contrast_weight * contrast)
        torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimiser.step()
        schedule.step()
    return model.eval().requires_grad_(False)


def read_clips(examples: Examples, indices: NDArray[np.intp], device: torch.device) -> Tensor:
    """Return some pairs' tokens as clips, of shape (pairs, 2, patches, channels)."""
    positions, features = examples.positions[indices], examples.features
    rows = np.column_stack([features.source_rows[positions], features.edited_rows[positions]])
    return features.read(rows).to(device).float()
