"""Features that were computed elsewhere, in a folder with one file for each image."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.encoders.backbone import Backbone, LoadOptions
from compbench.baselines.encoders.repository import Repository, loading
from compbench.benchmark.datasets.images import Image
from compbench.utils.errors import CompbenchError


class Precomputed(Backbone):
    """A backbone that reads features from files.

    Each file is named by the SHA-256 of its image's pixels, so features cannot be matched to the wrong image.
    """

    is_thread_safe = False

    def __init__(self, folder: Path) -> None:
        self.name, self.folder = str(folder), folder
        self._example = min(folder.glob("[!.]*.np[yz]"))
        self._shapes = [feature_map.shape for feature_map in _read(self._example)]
        self.n_layers = len(self._shapes) - 1

    def encode(self, images: Sequence[Image], layers: Sequence[int]) -> list[Tensor]:
        maps = [self._maps_of(image) for image in images]
        stacked = (np.stack([each[layer] for each in maps], dtype=np.float32) for layer in layers)
        return [torch.from_numpy(batch).flatten(1, 2) for batch in stacked]

    def _maps_of(self, image: Image) -> list[NDArray[Any]]:
        path = self._example.with_stem(hashlib.sha256(image.tobytes()).hexdigest())
        if not path.exists():
            raise CompbenchError(
                f"{self.folder} has no features for one of the dataset's images: {path.name} is missing. It needs the "
                "source and edited images of every split, each named by the SHA-256 of its RGB pixels as uint8."
            )
        maps = _read(path)
        if (shapes := [feature_map.shape for feature_map in maps]) != self._shapes:
            raise CompbenchError(f"{path} holds the shapes {shapes}, but {self._example.name} holds {self._shapes}.")
        return maps


def _read(path: Path) -> list[NDArray[Any]]:
    """Read a file's feature maps, one of shape (rows, columns, channels) for each layer."""
    with loading(str(path)), path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        maps = [content] if isinstance(content, np.ndarray) else list(content.values())
    if not maps or not all(m.ndim == 3 and m.size and len(m) == m.shape[1] and m.dtype.kind in "fiu" for m in maps):
        found = ", ".join(f"{each.dtype} of shape {each.shape}" for each in maps) or "nothing"
        raise CompbenchError(
            f"{path} holds {found}. Each layer must be a square map of shape (rows, columns, channels), such as "
            "float32, with no class or register tokens."
        )
    return maps


def load(repository: Repository, options: LoadOptions) -> Precomputed:
    """Open a folder of precomputed features."""
    return Precomputed(Path(repository.name))
