"""The interface of a readout: all that it is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.features.split_features import Features
from compbench.benchmark.datasets.images import Image

Supervision = Literal["axis labels", "flat labels"]


@dataclass(frozen=True, eq=False)
class Examples:
    """Some pairs of one split, as patch tokens."""

    features: Features
    positions: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.positions)

    def tokens(self, which: slice | NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """The encoder's tokens of the source and the edit, as float32 of shape (pairs, patches, channels)."""
        positions = self.positions[which]
        source, edited = self.features.source_rows[positions], self.features.edited_rows[positions]
        return self.features.read_unscaled(source), self.features.read_unscaled(edited)

    def images(self, number: int) -> tuple[Image, Image]:
        """One pair's source and edit, as RGB arrays."""
        return self.features.images(int(self.positions[number]))


@dataclass(frozen=True, eq=False)
class Labelled(Examples):
    labels: NDArray[np.int16]
    """Flat: each seen cell has a number, and the numbers are shuffled anew for each task."""


@dataclass(frozen=True, eq=False)
class Task:
    """One fold with one seed. `train` and `validation` have only the pairs that the fold may train on."""

    seed: int
    shape: tuple[int, int]
    """How many supports and how many operations there are."""
    label_count: int
    label_axes: NDArray[np.intp] | None
    """The support and the operation of each flat label. Only a readout that declares "axis labels" gets them."""
    train: Labelled
    validation: Labelled
    test: Examples
    device: torch.device


class Prediction(NamedTuple):
    """A slot on each axis for each test pair, in order."""

    support: Any
    operation: Any


class Readout(Protocol):
    """Predicts the support and the operation of each test pair from frozen tokens.

    Two attributes are optional. `depth` is the fraction of the encoder's layers after which tokens are read when no
    layer is chosen; without it, that is the last layer. `is_control = True` marks the entry as a control.
    """

    @property
    def name(self) -> str: ...

    @property
    def supervision(self) -> Supervision: ...

    def predict(self, tasks: Sequence[Task]) -> Sequence[Prediction]:
        """Train a separate model for each task. They come together only so that they can share the work."""
