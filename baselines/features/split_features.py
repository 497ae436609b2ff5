"""The tokens of one split, as readouts read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.features.split_images import SplitImages
from compbench.baselines.features.token_store import PackedTokens, TokenStore
from compbench.benchmark.datasets.images import Image

IMAGES_PER_UPLOAD = 256


@dataclass(frozen=True)
class Scaling:
    """One mean and one deviation for all channels, so that no score depends on the units of an encoder's tokens."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, tokens: Tensor) -> Scaling:
        """Measure the scaling of tokens of shape (images, patches, channels)."""
        tokens = tokens.double()
        # The mean absolute deviation within channels: neither an offset nor a few huge tokens should shrink a change.
        deviation = float((tokens - tokens.mean(dim=(0, 1))).abs().mean())
        return cls(float(tokens.mean()), deviation or 1.0)


@dataclass(frozen=True, eq=False)
class Features:
    """The tokens of one split at one layer, with a row for each distinct image.

    Rows are read from disk as they are needed, or stay on the device if it has room for the split.
    """

    split: SplitImages
    store: TokenStore
    scaling: Scaling
    device: torch.device
    encode: Callable[[], None]
    """Adds the split's images to the store. It is called before the first read."""

    @property
    def token_shape(self) -> tuple[int, int]:
        """The number of patches and of channels."""
        return self.store.token_shape

    @property
    def scenes(self) -> NDArray[np.intp]:
        """The scene of each pair of the split."""
        return self.split.pairs.scenes

    @property
    def source_rows(self) -> NDArray[np.intp]:
        """The row of each pair's source image."""
        return self.split.source_rows

    @property
    def edited_rows(self) -> NDArray[np.intp]:
        """The row of each pair's edited image."""
        return self.split.edited_rows

    def images(self, position: int) -> tuple[Image, Image]:
        """Return the source and the edited image of the pair at a position in the split."""
        return self.split.load(self.source_rows[position]), self.split.load(self.edited_rows[position])

    def read(self, rows: NDArray[np.intp]) -> Tensor:
        """Return scaled float32 tokens on the device, of shape (*rows.shape, patches, channels)."""
        if self._resident is None:
            packed = self._read_packed(rows.ravel().tolist()).to(self.device)
        else:
            packed = self._resident.select(torch.tensor(rows.ravel(), device=self.device))
        return packed.unpack(self.scaling.mean, self.scaling.deviation).view(*rows.shape, *self.token_shape)

    def read_unscaled(self, rows: NDArray[np.intp]) -> Tensor:
        """Return the tokens as the encoder gave them, as float32 on the CPU."""
        return self._read_packed(rows.ravel().tolist()).unpack().view(*rows.shape, *self.token_shape)

    def _read_packed(self, rows: Sequence[int]) -> PackedTokens:
        keys = self._keys
        return self.store.read([keys[row] for row in rows])

    @cached_property
    def _keys(self) -> list[bytes]:
        self.encode()
        return self.split.keys

    @cached_property
    def _resident(self) -> PackedTokens | None:
        """The whole split's tokens on the device, or None if they do not fit there."""
        rows = range(len(self._keys))
        if len(rows) * self.store.bytes_per_image > device_budget(self.device):
            return None
        first = self._read_packed([0]).to(self.device)
        resident = PackedTokens(*(part.new_empty(len(rows), *part.shape[1:]) for part in first))
        for start in rows[::IMAGES_PER_UPLOAD]:
            block = slice(start, start + IMAGES_PER_UPLOAD)
            for target, part in zip(resident, self._read_packed(rows[block]), strict=True):
                target[block] = part
        return resident


def device_budget(device: torch.device) -> int:
    """Return how many bytes of tokens may stay on the device, which is half of a GPU's free memory."""
    if device.type != "cuda":
        return 0  # The CPU and MPS share their memory with the system's file cache, which holds the tokens already.
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + cached) // 2
