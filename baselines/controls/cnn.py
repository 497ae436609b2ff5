"""The `scratch-cnn` control: a small CNN, trained from scratch on crops of the blobs of change."""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from compbench.baselines.controls.blobs import Blobs, Classes
from compbench.baselines.controls.changes import SIDE, Changes, crop, window
from compbench.baselines.hardware import fastest_precision
from compbench.benchmark.datasets.images import Mask, as_uint8

CROP_PX, CROP_MARGIN = 32, 1.15
N_INPUT_CHANNELS = 8  # The two RGB images, their difference and the blob's mask.
N_BOX_FEATURES = 3
WIDTHS = 16, 32, 64
EPOCHS, MIN_STEPS, BATCH_SIZE = 12, 100, 64
LEARNING_RATE, WEIGHT_DECAY = 5e-3, 0.2
MAX_JITTER_PX = 2
TEST_BATCH_SIZE = 256


def describe(changes: Changes, blob: Mask) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Return a crop around the blob, (CROP_PX, CROP_PX, N_INPUT_CHANNELS), and the crop's position and size."""
    centre, side = window(blob, CROP_MARGIN)
    difference = as_uint8(cv2.absdiff(changes.source, changes.edited)).max(axis=2)
    layers = changes.source, changes.edited, difference, 255 * blob
    box = np.array([abs(centre[0] / SIDE - 0.5), centre[1] / SIDE, side / SIDE], np.float32)
    return np.dstack([crop(layer, centre, side, CROP_PX) for layer in layers]), box


class _Network(nn.Module):
    def __init__(self, n_supports: int, n_operations: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel in zip((N_INPUT_CHANNELS, *WIDTHS), WIDTHS, (4, 3, 3), strict=False):
            layers += [nn.Conv2d(inputs, outputs, kernel, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        features = WIDTHS[-1] * (CROP_PX // 2 ** len(WIDTHS)) ** 2
        self.trunk = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, WIDTHS[-1]), nn.ReLU())
        self.support = nn.Linear(WIDTHS[-1] + N_BOX_FEATURES, n_supports)
        self.operation = nn.Linear(WIDTHS[-1] + N_BOX_FEATURES, n_operations)

    def forward(self, crops: Tensor, boxes: Tensor, is_present: Tensor) -> Tensor:
        """Return logits of shape (pairs, supports, operations), pooled over each pair's blobs by log-sum-exp."""
        with torch.autocast("cpu", torch.bfloat16, fastest_precision(crops.device) == "bfloat16"):
            hidden = self.trunk(crops.permute(0, 3, 1, 2) / 64 - 2)
        hidden = torch.cat([hidden.float(), 4 * boxes], dim=1)
        by_blob = self.support(hidden)[:, :, None] + self.operation(hidden).log_softmax(dim=1)[:, None]
        cells: Tensor = by_blob.new_full((*is_present.shape, *by_blob.shape[1:]), -math.inf)
        cells[is_present] = by_blob
        return cells.logsumexp(dim=1)


def fit_and_predict(
    train: Blobs, supports: Classes, operations: Classes, test: Blobs, seed: int
) -> tuple[Classes, Classes]:
    """Train a network on the labelled pairs, and predict each test pair's support and operation.

    The softmax covers only the seen cells, so the network does not learn that the held-out cell never occurs.
    """
    torch.manual_seed(seed)  # This runs in a worker process of its own.
    rng, shape = np.random.default_rng(seed), (int(supports.max()) + 1, int(operations.max()) + 1)
    cells = torch.from_numpy(np.ravel_multi_index((supports, operations), shape))
    is_unseen = torch.bincount(cells, minlength=math.prod(shape)) == 0
    network, steps = _Network(*shape), max(MIN_STEPS, EPOCHS * len(cells) // BATCH_SIZE)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.15)
    for _ in range(steps):
        indices = rng.integers(len(cells), size=BATCH_SIZE)
        crops, boxes, is_present = _batch(train, indices)
        logits = network(_augmented(crops, rng), boxes, is_present).flatten(1).masked_fill(is_unseen, -math.inf)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(logits, cells[indices.tolist()]))
        optimiser.step()
        schedule.step()
    network.eval()
    batches = np.array_split(np.arange(len(test.is_present)), 1 + len(test.is_present) // TEST_BATCH_SIZE)
    with torch.no_grad():
        predicted = torch.cat([network(*_batch(test, indices)).flatten(1).argmax(dim=1) for indices in batches])
    support, operation = np.divmod(predicted.numpy(), shape[1])
    return support, operation


def _batch(blobs: Blobs, indices: NDArray[np.intp]) -> tuple[Tensor, Tensor, Tensor]:
    is_present = blobs.is_present[indices]
    crops, boxes = (torch.from_numpy(each[indices][is_present]) for each in blobs.features)
    return crops, boxes, torch.from_numpy(is_present)


def _augmented(crops: Tensor, rng: np.random.Generator) -> Tensor:
    """Mirror and jitter the crops, and permute the colour channels of both images alike."""
    colours, jitter = rng.permutation(3).tolist(), rng.integers(-MAX_JITTER_PX, MAX_JITTER_PX + 1, 2).tolist()
    crops = crops[..., [*colours, *(3 + channel for channel in colours), 6, 7]].roll(jitter, dims=(1, 2))
    return crops.flip(2) if rng.random() < 0.5 else crops
