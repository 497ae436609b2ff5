"""What a diagnosis finds."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.baselines.companions.diagnosis.outliers import LayerNorms
from compbench.baselines.companions.diagnosis.probes import Probes
from compbench.benchmark.datasets.images import Image, Mask
from compbench.benchmark.scoring.estimates import Estimate


class Discovery(msgspec.Struct, frozen=True):
    corloc: Estimate
    """How often LOST's box has an IoU of at least 0.5 with the region's."""
    iou: Estimate


class Energy(msgspec.Struct, frozen=True):
    """How much of the change in the tokens falls on one set of patches."""

    share: Estimate
    """Their share of ‖Δz‖²."""
    area: float
    """The share that they would have if all patches changed alike."""


class Findings(msgspec.Struct, frozen=True):
    dataset: str
    encoder: str
    scenes: int
    cells: int
    layers: list[LayerNorms]
    """From the embeddings up to the layer that is read, whose outliers are the ones meant below."""
    probes: dict[str, Probes | None]
    lost: dict[str, Discovery]
    energy: dict[str, Energy]


class Example(NamedTuple):
    cell: str
    source: Image
    edited: Image
    norms: NDArray[np.float32]
    discovered: Mask
    energy: NDArray[np.float32]
    credit: str


class Diagnosis(NamedTuple):
    findings: Findings
    norms: NDArray[np.float32]
    """The tokens' norms in the layer that is read: (scenes, 2, rows, columns), for the source and the edit."""
    outliers: NDArray[np.bool_]
    examples: list[Example]
