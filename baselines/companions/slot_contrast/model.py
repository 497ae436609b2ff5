"""Recurrent Slot Attention on frozen tokens. In this module, `slots` are always object slots."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, normalize

N_OBJECT_SLOTS, SLOT_WIDTH, HIDDEN_UNITS = 7, 64, 128
FIRST_ITERATIONS, LATER_ITERATIONS = 3, 2
TEMPERATURE = 0.1
N_HEADS = 4


def _mlp(n_inputs: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(n_inputs), nn.Linear(n_inputs, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, n_outputs)
    )


class SlotAttention(nn.Module):
    """Slot Attention, in which object slots compete for patches.

    The key and value projections are linear, so they are applied to the few object slots and not to the many patches.
    """

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.query = nn.LayerNorm(SLOT_WIDTH), nn.Parameter(torch.eye(SLOT_WIDTH))
        self.value = nn.Linear(SLOT_WIDTH, SLOT_WIDTH, bias=False)
        self.update = nn.GRUCell(SLOT_WIDTH, SLOT_WIDTH)
        self.refine = _mlp(SLOT_WIDTH, SLOT_WIDTH)

    def attention(self, slots: Tensor, patches: Tensor) -> Tensor:
        """Return each patch's distribution over the object slots, of shape (…, object slots, patches)."""
        logits: Tensor = self.norm(slots) @ self.query @ patches.mT * SLOT_WIDTH**-0.5
        return logits.softmax(dim=-2)

    def forward(self, slots: Tensor, patches: Tensor, iterations: int) -> Tensor:
        """Refine object slots of shape (clips, object slots, width) from patches of shape (clips, patches, width)."""
        for _ in range(iterations):
            attention = self.attention(slots, patches) + 1e-8
            updates = self.value(attention / attention.sum(dim=2, keepdim=True) @ patches)
            slots = self.update(updates.flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
            slots = slots + self.refine(slots)
        return slots


class SlotModel(nn.Module):
    """Slot Attention that carries its object slots from frame to frame, with an MLP decoder of the tokens."""

    def __init__(self, patches: int, channels: int) -> None:
        super().__init__()
        self.adapt = nn.Sequential(_mlp(channels, SLOT_WIDTH), nn.LayerNorm(SLOT_WIDTH))
        self.first_slots = nn.Parameter(torch.randn(N_OBJECT_SLOTS, SLOT_WIDTH))
        self.attend = SlotAttention()
        self.predict = nn.TransformerEncoderLayer(
            SLOT_WIDTH, N_HEADS, HIDDEN_UNITS, 0.0, batch_first=True, norm_first=True
        )
        self.broadcast = nn.Linear(SLOT_WIDTH, HIDDEN_UNITS)
        self.positions = nn.Parameter(0.02 * torch.randn(patches, HIDDEN_UNITS))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.ReLU())
        self.features = nn.Linear(HIDDEN_UNITS, channels)

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """Find the object slots of clips of shape (clips, frames, patches, channels), with any number of frames.

        Returns:
            The object slots, (clips, frames, object slots, width), and masks, (clips, frames, object slots, patches).
        """
        frames = self.adapt(clips)
        by_frame: list[Tensor] = []
        for frame in frames.unbind(dim=1):
            start = self.predict(by_frame[-1]) if by_frame else self.first_slots.expand(len(clips), -1, -1)
            by_frame.append(self.attend(start, frame, LATER_ITERATIONS if by_frame else FIRST_ITERATIONS))
        slots = torch.stack(by_frame, dim=1)
        return slots, self.attend.attention(slots, frames)

    def masks(self, clips: Tensor) -> Tensor:
        """Return only the masks of `forward`."""
        return self.forward(clips)[1]

    def losses(self, clips: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return the reconstruction loss on the patches at the given indices, and the slot-slot contrastive loss.

        The attention masks mix the decoded object slots. The paper's decoder predicts its own masks, but those stay
        uniform in a short run.
        """
        slots, masks = self.forward(clips)
        hidden = self.hidden(self.broadcast(slots)[..., None, :] + self.positions[patches])
        # The last layer is linear, so mixing the object slots before it gives the same result with less work.
        reconstruction = self.features((masks[..., patches, None] * hidden).sum(dim=2))
        return (reconstruction - layer_norm(clips[:, :, patches], clips.shape[-1:])).square().mean(), slot_contrast(
            slots
        )


def slot_contrast(slots: Tensor) -> Tensor:
    """Return the InfoNCE loss of matching each object slot to itself in the next frame, among all in the batch."""
    if slots.shape[1] < 2:
        return slots.new_zeros(())
    frames = normalize(slots, dim=-1).transpose(0, 1).flatten(1, 2)
    logits = frames[:-1] @ frames[1:].mT / TEMPERATURE
    targets = torch.arange(frames.shape[1], device=slots.device).repeat(len(logits))
    return cross_entropy(logits.flatten(0, 1), targets)
