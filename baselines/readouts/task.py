"""The interface of a readout: what it is given, and what it returns."""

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
    """Some pairs of one split, without labels. `len` gives their number.

    Attributes:
        features: The tokens of the whole split.
        positions: The position of each of these pairs in the split.
    """

    features: Features
    positions: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.positions)

    def tokens(self, indices: slice | NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """Read the encoder's tokens for some of the pairs.

        Args:
            indices: Which pairs to read. `slice(None)` reads all of them.

        Returns:
            The source images' and the edited images' tokens, each float32 on the CPU, of shape
            (pairs, patches, channels).
        """
        positions = self.positions[indices]
        source, edited = self.features.source_rows[positions], self.features.edited_rows[positions]
        return self.features.read_unscaled(source), self.features.read_unscaled(edited)

    def images(self, index: int) -> tuple[Image, Image]:
        """Read the images of one pair.

        Args:
            index: Which pair to read.

        Returns:
            The source and the edited image, each RGB uint8 of shape (size, size, 3).
        """
        return self.features.images(int(self.positions[index]))


@dataclass(frozen=True, eq=False)
class LabelledExamples(Examples):
    """Some pairs of one split, with their labels.

    Attributes:
        labels: The flat label of each pair. The seen cells are numbered from 0, in a new random order for each task.
    """

    labels: NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Task:
    """What a readout is given for one fit, which is one fold with one seed.

    `train`, `validation` and `test` each have a length, and two methods. `tokens(indices)` takes a slice or an array,
    and returns the source and the edited images' tokens, each of shape (pairs, patches, channels). `images(index)`
    returns one pair's two RGB images. `train` and `validation` also have `labels`, the flat label of each pair.

    Attributes:
        seed: The fit's random seed.
        shape: The number of supports and the number of operations.
        label_count: The number of flat labels. The seen cells are numbered from 0, in a random order.
        label_axes: The support and the operation of each flat label, of shape (label_count, 2). It is None unless the
            readout's `supervision` is "axis labels".
        train: The training pairs that the fold may use.
        validation: The validation pairs that the fold may use.
        test: All the test pairs, without labels.
        device: The encoder's device, on which the built-in readouts train.
    """

    seed: int
    shape: tuple[int, int]
    label_count: int
    label_axes: NDArray[np.intp] | None
    train: LabelledExamples
    validation: LabelledExamples
    test: Examples
    device: torch.device


class Prediction(NamedTuple):
    """One fit's predictions for all the test pairs, in the order of `Task.test`.

    A slot is one of the readout's own output classes on one axis. Slots may be numbered in any order, because scoring
    maps them to the supports and the operations.

    Attributes:
        support: The predicted support slot of each test pair, as a list, an array or a tensor.
        operation: The predicted operation slot of each test pair.
    """

    support: Any
    operation: Any


class Readout(Protocol):
    """The protocol of a readout, which predicts each test pair's support and operation from frozen tokens.

    Any object with `name`, `supervision` and `predict` is a readout. Two more attributes are optional. `depth` is how
    far through the encoder tokens are read when no layer is chosen, from 0 to 1; the default is the last layer.
    `is_control = True` marks the entry as a control.

    Example:
        >>> class Constant:
        ...     name, supervision = "constant", "flat labels"
        ...
        ...     def predict(self, tasks):
        ...         return [compbench.Prediction([0] * len(task.test), [0] * len(task.test)) for task in tasks]
        >>> submission = compbench.run("mujoco", "pixels", Constant(), seeds=1)
        >>> submission.method, len(submission.fits)
        ('pixels + constant', 9)
    """

    @property
    def name(self) -> str:
        """The name that the submission records."""

    @property
    def supervision(self) -> Supervision:
        """The labels that the readout trains on: "axis labels" to get `Task.label_axes`, or else "flat labels"."""

    def predict(self, tasks: Sequence[Task]) -> Sequence[Prediction]:
        """Train a separate model for each task, and predict its test pairs.

        The tasks come in one call only so that they can share work. A model must not learn from another task's pairs,
        which include its own held-out cell.

        Args:
            tasks: One task for each fold and seed.

        Returns:
            One prediction for each task, in the same order.
        """
