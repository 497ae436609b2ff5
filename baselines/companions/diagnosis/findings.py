"""The results of a diagnosis. The field names of the structs are the keys of `compbench diagnose --json`."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.baselines.companions.diagnosis.outliers import LayerNorms
from compbench.baselines.companions.diagnosis.probes import Probes
from compbench.benchmark.datasets.images import Image, Mask
from compbench.benchmark.scoring.estimates import Estimate


class Discovery(msgspec.Struct, frozen=True):
    """How well the object that LOST finds matches one support's region.

    Attributes:
        corloc: How often their bounding boxes have an IoU of at least 0.5.
        iou: The mean IoU of their masks.
    """

    corloc: Estimate
    iou: Estimate


class Energy(msgspec.Struct, frozen=True):
    """How much of the change in the tokens falls on one set of patches.

    Attributes:
        share: The patches' share of ‖Δz‖².
        area: The share that they would have if all patches changed equally.
    """

    share: Estimate
    area: float


class Findings(msgspec.Struct, frozen=True):
    """The measurements of a diagnosis.

    Attributes:
        dataset: The dataset's name.
        encoder: The encoder's name, with any chosen layer.
        scenes: The number of scenes that were read.
        cells: The number of cells in the grid.
        layers: The token norms of each layer up to the one that is read. Its outliers are the ones meant below.
        probes: The probes of the "normal" and the "outlier" tokens, or None where there are too few.
        lost: How well LOST finds each support.
        energy: The change "inside" the edited region, "outside" it, and on "outliers".
    """

    dataset: str
    encoder: str
    scenes: int
    cells: int
    layers: list[LayerNorms]
    probes: dict[str, Probes | None]
    lost: dict[str, Discovery]
    energy: dict[str, Energy]


class Example(NamedTuple):
    """One pair to show on the diagnosis page.

    Attributes:
        cell: The name of the pair's cell.
        source: The source image.
        edited: The edited image.
        norms: The norms of the source's tokens, of shape (rows, columns).
        discovered: The mask that LOST finds in the source.
        energy: Each patch's ‖Δz‖², of shape (rows, columns).
        credit: The credit for a photograph.
    """

    cell: str
    source: Image
    edited: Image
    norms: NDArray[np.float32]
    discovered: Mask
    energy: NDArray[np.float32]
    credit: str


class Diagnosis(NamedTuple):
    """The result of `diagnose`.

    Attributes:
        findings: The measurements.
        norms: The token norms in the layer that is read, of shape (scenes, 2, rows, columns), with the source first.
        outliers: Which of those tokens are outliers, in the same shape.
        examples: A few pairs to show.
    """

    findings: Findings
    norms: NDArray[np.float32]
    outliers: NDArray[np.bool_]
    examples: list[Example]
