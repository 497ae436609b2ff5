"""Slots in the place of SO-OPF's router."""

import torch
from torch import Tensor

from compbench.baselines.companions.slot_contrast.training import train_slots
from compbench.baselines.readouts.batches import TINY, Batch
from compbench.baselines.readouts.layers import Head, Initialiser
from compbench.baselines.readouts.so_opf import Router, SoOpf
from compbench.utils.progress import progress_bar


class SlotRouter(Router):
    """The frozen slots cut the source image up, and all that labels teach is which support a whole slot is."""

    def __init__(self, draw: Initialiser) -> None:
        super().__init__(draw)
        self._models = []  # Not submodules: they are trained already.
        with progress_bar("training slots", len(draw.tasks), "fits") as bar:
            for task in draw.tasks:
                self._models.append(train_slots(task))
                bar.update()
        self._masks: dict[int, Tensor] = {}

    def forward(self, batch: Batch) -> Tensor:
        masks = self._masks_of(batch)
        by_slot = self.logits(batch) @ (masks / masks.sum(dim=-1, keepdim=True).clamp(min=TINY)).mT
        return by_slot.softmax(dim=2) @ masks

    def _masks_of(self, batch: Batch) -> Tensor:
        """(b, fits, k, n). Training comes back to each scene many times."""
        if not self._masks.keys() >= set(batch.scenes):
            masks = torch.cat([model.masks(batch.source[:, None]) for model in self._models], dim=1)
            self._masks |= zip(batch.scenes, masks.to("cpu", torch.float16), strict=True)
        return torch.stack([self._masks[scene] for scene in batch.scenes]).to(batch.source)


def slot_head(draw: Initialiser) -> Head:
    return SoOpf(draw, SlotRouter)
