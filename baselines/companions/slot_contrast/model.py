"""Recurrent Slot Attention on frozen tokens. In shapes, b is the clip, t the frame, k the slot and n the patch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, normalize

SLOTS, SLOT_WIDTH, HIDDEN_UNITS = 7, 64, 128
FIRST_ITERATIONS, LATER_ITERATIONS = 3, 2
TEMPERATURE = 0.1


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(inputs), nn.Linear(inputs, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, outputs)
    )


class SlotAttention(nn.Module):
    """Keys and values are linear in the patches, so their maps are done on the few slots instead."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.query = nn.LayerNorm(SLOT_WIDTH), nn.Parameter(torch.eye(SLOT_WIDTH))
        self.value = nn.Linear(SLOT_WIDTH, SLOT_WIDTH, bias=False)
        self.update = nn.GRUCell(SLOT_WIDTH, SLOT_WIDTH)
        self.refine = _mlp(SLOT_WIDTH, SLOT_WIDTH)

    def claims(self, slots: Tensor, patches: Tensor) -> Tensor:
        """The slots compete for each patch: (…, k, n)."""
        logits: Tensor = self.norm(slots) @ self.query @ patches.mT * SLOT_WIDTH**-0.5
        return logits.softmax(dim=-2)

    def forward(self, slots: Tensor, patches: Tensor, iterations: int) -> Tensor:
        for _ in range(iterations):
            claims = self.claims(slots, patches) + 1e-8
            read = self.value(claims / claims.sum(dim=2, keepdim=True) @ patches)
            slots = self.update(read.flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
            slots = slots + self.refine(slots)
        return slots


class SlotModel(nn.Module):
    def __init__(self, patches: int, channels: int) -> None:
        super().__init__()
        self.adapt = nn.Sequential(_mlp(channels, SLOT_WIDTH), nn.LayerNorm(SLOT_WIDTH))
        self.first_slots = nn.Parameter(torch.randn(SLOTS, SLOT_WIDTH))
        self.attend = SlotAttention()
        self.predict = nn.TransformerEncoderLayer(SLOT_WIDTH, 4, HIDDEN_UNITS, 0.0, batch_first=True, norm_first=True)
        self.spread = nn.Linear(SLOT_WIDTH, HIDDEN_UNITS)
        self.positions = nn.Parameter(0.02 * torch.randn(patches, HIDDEN_UNITS))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.ReLU())
        self.features = nn.Linear(HIDDEN_UNITS, channels)

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """From (b, t, n, channels), for any t, to slots, (b, t, k, width), and masks, (b, t, k, n)."""
        frames = self.adapt(clips)
        found: list[Tensor] = []
        for frame in frames.unbind(dim=1):
            start = self.predict(found[-1]) if found else self.first_slots.expand(len(clips), -1, -1)
            found.append(self.attend(start, frame, LATER_ITERATIONS if found else FIRST_ITERATIONS))
        slots = torch.stack(found, dim=1)
        return slots, self.attend.claims(slots, frames)

    def masks(self, clips: Tensor) -> Tensor:
        return self.forward(clips)[1]

    def losses(self, clips: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The error of reconstructing these patches, and the slot-slot contrastive loss.

        The attention mixes the decoded slots. The paper's decoder has masks of its own, which stay flat in a short run.
        """
        slots, masks = self.forward(clips)
        hidden = self.hidden(self.spread(slots)[..., None, :] + self.positions[patches])
        # The last layer is linear, so mixing the slots before it gives the same for a seventh of the work.
        rebuilt = self.features((masks[..., patches, None] * hidden).sum(dim=2))
        return (rebuilt - layer_norm(clips[:, :, patches], clips.shape[-1:])).square().mean(), slot_contrast(slots)


def slot_contrast(slots: Tensor) -> Tensor:
    """InfoNCE: a slot has to find itself in the next frame, among all the slots of the whole batch."""
    if slots.shape[1] < 2:
        return slots.new_zeros(())
    frames = normalize(slots, dim=-1).transpose(0, 1).flatten(1, 2)
    logits = frames[:-1] @ frames[1:].mT / TEMPERATURE
    itself = torch.arange(frames.shape[1], device=slots.device).repeat(len(logits))
    return cross_entropy(logits.flatten(0, 1), itself)
