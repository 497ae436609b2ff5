"""The `standard` readout, its two ablations, and its two single-image controls.

- `standard-no-background` has no background slot.
- `standard-no-matching` compares each token with the one at the same position, and sets the four match statistics to 0.
- `source-only` and `edited-only` see one image of each pair.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.readouts.batches import SceneTable
from compbench.baselines.readouts.layers import MIN_SHARE, SUPPORT_EXPONENT, Head, Initialiser, Mlp
from compbench.baselines.readouts.standard.matching import (
    N_STATISTICS,
    SalientTokens,
    changed_tokens,
    single_image_tokens,
)
from compbench.baselines.readouts.training import TrainedReadout, TrainingSettings
from compbench.utils.progress import progress_bar

DEPTH = 2 / 3
HIDDEN_UNITS = 32
SETTINGS = TrainingSettings(learning_rate=8e-3, weight_decay=1.0, min_steps=180, min_epochs=4, unseen_weight=0.01)


class StandardHead(Head):
    """SO-OPF on the salient tokens: a linear router assigns them to support slots, and an MLP predicts the operation.

    Args:
        init: Draws each fit's initial weights.
        background: Whether the router has an extra slot, for changes that belong to no support.
        has_change: Whether the salience measures a change between two images. If not, it cannot show which support was
            edited, so the MLP's logits are left unnormalised, which lets them choose the support too.
    """

    def __init__(self, init: Initialiser, background: bool = True, has_change: bool = True) -> None:
        super().__init__()
        self.n_supports, self.has_change = init.n_supports, has_change
        self.queries = init.normal(init.n_supports + background, init.n_channels, std=0.1 * init.n_channels**-0.5)
        self.biases = init.zeros(init.n_supports + background, 1)
        self.operation = Mlp(init, init.n_channels + N_STATISTICS, HIDDEN_UNITS, init.n_operations)

    def forward(self, batch: SalientTokens, progress: float) -> tuple[Tensor, None]:
        tokens, evidence, salience = (each.flatten(0, 1) for each in batch)  # From here, `pairs` spans all the scenes.
        logits = (self.queries.flatten(0, 1) @ tokens.mT).view(len(tokens), *self.queries.shape[:2], -1)
        routing = (logits + self.biases).softmax(dim=2)  # (pairs, fits, supports + background, kept)
        weights = routing[:, :, : self.n_supports] * salience[:, None, None]  # (pairs, fits, supports, kept)
        shares = weights.sum(dim=-1, keepdim=True) + MIN_SHARE
        mean_evidence = ((weights / shares).flatten(1, 2) @ evidence).view(*weights.shape[:3], -1)
        operation = self.operation(mean_evidence.transpose(0, 1))  # (fits, pairs, supports, operations)
        operation = operation.log_softmax(dim=-1) if self.has_change else operation
        cells = SUPPORT_EXPONENT * shares.log().transpose(0, 1) + operation
        return cells.reshape(len(cells), *batch.salience.shape[:2], *cells.shape[2:]), None


class _SalientTokenCache:
    """The salient tokens of every pair in a table. No trained weight affects them, so they are computed once.

    They are kept on the device in float16.
    """

    def __init__(self, select: Callable[[Tensor, Tensor], SalientTokens], table: SceneTable) -> None:
        self._stored: list[Tensor] = []
        with progress_bar("matching tokens", len(table), "scenes") as bar:
            for row in range(len(table)):
                source, edited = table.tokens(np.array([row]))
                selected = select(source, edited[0])
                self._stored = self._stored or [
                    each.new_empty((len(table), *each.shape), dtype=torch.float16) for each in selected
                ]
                for stored, each in zip(self._stored, selected, strict=True):
                    stored[row] = each
                bar.update()

    def __call__(self, rows: NDArray[np.intp]) -> SalientTokens:
        return SalientTokens(*(stored[rows].float() for stored in self._stored))


def _source_only(source: Tensor, edited: Tensor) -> SalientTokens:
    return SalientTokens(*(each.expand(len(edited), *each.shape[1:]) for each in single_image_tokens(source)))


def _edited_only(source: Tensor, edited: Tensor) -> SalientTokens:
    return single_image_tokens(edited)


STANDARD = TrainedReadout(
    "standard", StandardHead, batches=partial(_SalientTokenCache, changed_tokens), settings=SETTINGS, depth=DEPTH
)
ABLATIONS = (
    replace(STANDARD, name="standard-no-background", head=partial(StandardHead, background=False)),
    replace(
        STANDARD, name="standard-no-matching", batches=partial(_SalientTokenCache, partial(changed_tokens, match=False))
    ),
)
SINGLE_IMAGE_CONTROLS = tuple(
    replace(
        STANDARD,
        name=name,
        head=partial(StandardHead, has_change=False),
        batches=partial(_SalientTokenCache, select),
        is_control=True,
    )
    for name, select in (("source-only", _source_only), ("edited-only", _edited_only))
)
