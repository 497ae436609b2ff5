"""The `slot-contrast` readout, which is SO-OPF with object slots in place of its router."""

import torch
from torch import Tensor

from compbench.baselines.companions.slot_contrast.training import train_slots
from compbench.baselines.readouts.batches import EPS, Batch
from compbench.baselines.readouts.layers import Head, Initialiser
from compbench.baselines.readouts.paper.so_opf import Router, SoOpf
from compbench.utils.progress import progress_bar


class ObjectSlotRouter(Router):
    """Routes whole object slots to the support slots, in place of single patches.

    Each fit first trains its own object slots without labels. They are then frozen, and segment each source image.
    """

    def __init__(self, init: Initialiser) -> None:
        super().__init__(init)
        self._models = []  # A plain list keeps these frozen models away from the optimiser.
        with progress_bar("training object slots", len(init.tasks), "fits") as bar:
            for task in init.tasks:
                self._models.append(train_slots(task))
                bar.update()
        self._masks: dict[int, Tensor] = {}

    def forward(self, batch: Batch) -> Tensor:
        masks = self._masks_of(batch)
        logits = self.logits(batch) @ (masks / masks.sum(dim=-1, keepdim=True).clamp(min=EPS)).mT  # Per object slot.
        return logits.softmax(dim=2) @ masks

    def _masks_of(self, batch: Batch) -> Tensor:
        """Return masks of shape (scenes, fits, object slots, patches), cached because every epoch needs them."""
        if not self._masks.keys() >= set(batch.scenes):
            masks = torch.cat([model.masks(batch.source[:, None]) for model in self._models], dim=1)
            self._masks |= zip(batch.scenes, masks.to("cpu", torch.float16), strict=True)
        return torch.stack([self._masks[scene] for scene in batch.scenes]).to(batch.source)


def slot_contrast_head(init: Initialiser) -> Head:
    """Create SO-OPF's head with an `ObjectSlotRouter`."""
    return SoOpf(init, ObjectSlotRouter)
