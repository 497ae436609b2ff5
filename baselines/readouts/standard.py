"""The `standard` readout, its ablations, and the controls that show it a single image.

In subscripts, f is the fit, b the scene, p the pair, s the slot, k the token and d the channel.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.readouts.batches import Scenes
from compbench.baselines.readouts.layers import Head, Initialiser, Mlp
from compbench.baselines.readouts.matching import N_STATISTICS, SalientTokens, changed_tokens, single_image_tokens
from compbench.baselines.readouts.so_opf import SHARPNESS
from compbench.baselines.readouts.training import Settings, Trained
from compbench.utils.progress import progress_bar

DEPTH = 2 / 3
HIDDEN_UNITS = 32
SETTINGS = Settings(learning_rate=8e-3, weight_decay=1.0, min_steps=180, min_epochs=4, unseen_weight=0.01)


class StandardHead(Head):
    """SO-OPF on matched tokens: a linear router shares them out among the supports, and an MLP names the operation.

    Args:
        draw: Draws each fit's initial weights.
        background: Whether the router has a further slot, for changes that belong to no support.
        has_change: Whether salience says which support was edited. For a single image it does not, and the MLP may.
    """

    def __init__(self, draw: Initialiser, background: bool = True, has_change: bool = True) -> None:
        super().__init__()
        self.supports, self.has_change = draw.supports, has_change
        self.queries = draw.normal(draw.supports + background, draw.channels, std=0.1 * draw.channels**-0.5)
        self.biases = draw.zeros(draw.supports + background, 1)
        self.operation = Mlp(draw, draw.channels + N_STATISTICS, HIDDEN_UNITS, draw.operations)

    def forward(self, batch: SalientTokens, progress: float) -> tuple[Tensor, None]:
        tokens, evidence, salience = (each.flatten(0, 1) for each in batch)
        logits = (self.queries.flatten(0, 1) @ tokens.mT).view(len(tokens), *self.queries.shape[:2], -1)
        routing = (logits + self.biases).softmax(dim=2)
        weights = routing[:, :, : self.supports] * salience[:, None, None]
        shares = weights.sum(dim=-1, keepdim=True) + 1e-6
        pooled = ((weights / shares).flatten(1, 2) @ evidence).view(*weights.shape[:3], -1)
        operation = self.operation(pooled.transpose(0, 1))
        operation = operation.log_softmax(dim=-1) if self.has_change else operation
        cells = SHARPNESS * shares.log().transpose(0, 1) + operation
        return cells.reshape(len(cells), *batch.salience.shape[:2], *cells.shape[2:]), None


class _Selected:
    """The salient tokens of every pair. No fit affects them, so they are found once, and kept on the device."""

    def __init__(self, select: Callable[[Tensor, Tensor], SalientTokens], scenes: Scenes) -> None:
        self._stored: list[Tensor] = []
        with progress_bar("matching tokens", len(scenes), "scenes") as bar:
            for scene in range(len(scenes)):
                source, edited = scenes.tokens(np.array([scene]))
                selected = select(source, edited[0])
                self._stored = self._stored or [
                    each.new_empty((len(scenes), *each.shape), dtype=torch.float16) for each in selected
                ]
                for stored, each in zip(self._stored, selected, strict=True):
                    stored[scene] = each
                bar.update()

    def __call__(self, scenes: NDArray[np.intp]) -> SalientTokens:
        return SalientTokens(*(stored[scenes].float() for stored in self._stored))


def _source_alone(source: Tensor, edited: Tensor) -> SalientTokens:
    return SalientTokens(*(each.expand(len(edited), *each.shape[1:]) for each in single_image_tokens(source)))


def _edited_alone(source: Tensor, edited: Tensor) -> SalientTokens:
    return single_image_tokens(edited)


STANDARD = Trained("standard", StandardHead, batches=partial(_Selected, changed_tokens), settings=SETTINGS, depth=DEPTH)
ABLATIONS = (
    replace(STANDARD, name="standard-no-background", head=partial(StandardHead, background=False)),
    replace(STANDARD, name="standard-no-matching", batches=partial(_Selected, partial(changed_tokens, match=False))),
)
SINGLE_IMAGE_CONTROLS = tuple(
    replace(
        STANDARD,
        name=name,
        head=partial(StandardHead, has_change=False),
        batches=partial(_Selected, select),
        is_control=True,
    )
    for name, select in (("source-only", _source_alone), ("edited-only", _edited_alone))
)
