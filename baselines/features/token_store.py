"""Patch tokens on disk, as one checksummed record for each image."""

import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np
import torch
from isal.isal_zlib import crc32
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.features.cache import Lease
from compbench.utils.errors import CompbenchError

KEY_BYTES = 16
CHECKSUM_BYTES = 4
PEAK_EXPONENT = 15  # float16 reaches almost 2¹⁶.
MAX_OFFSET_IN_RANGES = 2  # A channel gets an offset if it lies further from zero than this many median ranges.

Records = NDArray[np.void]


class PackedTokens(NamedTuple):
    """Tokens as `values * scale + offset`, so that float16 keeps small differences at any scale and offset."""

    values: Tensor
    """float16 of shape (images, patches, channels)."""
    scale: Tensor
    """float32 of shape (images, 1, 1)."""
    offset: Tensor
    """float32 of shape (images, 1, channels)."""

    @classmethod
    def pack(cls, tokens: Tensor) -> Self:
        """Pack float32 tokens of shape (images, patches, channels), with a scale and an offset for each image.

        The scale is a power of two, and only channels that lie far from zero get an offset. So ordinary tokens are
        rounded as plain float16 would round them, and a patch that an edit leaves alone shows no change.
        """
        low, high = tokens.amin(dim=1, keepdim=True), tokens.amax(dim=1, keepdim=True)
        nearest_to_zero = torch.zeros_like(low).clamp(low, high)
        usual_range = (high - low).median(dim=2, keepdim=True).values
        offset = nearest_to_zero * (nearest_to_zero.abs() > MAX_OFFSET_IN_RANGES * usual_range)
        peak = torch.maximum(high - offset, offset - low).amax(dim=2, keepdim=True)
        scale = torch.exp2(torch.frexp(peak).exponent.float() - PEAK_EXPONENT).clamp(min=torch.finfo(peak.dtype).tiny)
        return cls((tokens - offset).div_(scale).half(), scale, offset)

    def unpack(self, mean: float = 0.0, deviation: float = 1.0) -> Tensor:
        """Return `(tokens - mean) / deviation` in float32."""
        tokens = self.values.float()
        return torch.addcmul((self.offset - mean) / deviation, tokens, self.scale / deviation, out=tokens)

    def to(self, device: torch.device) -> PackedTokens:
        """Return the tokens on a device."""
        return PackedTokens(*(part.to(device) for part in self))

    def select(self, images: Tensor) -> PackedTokens:
        """Return the tokens of the images at these indices."""
        return PackedTokens(*(part[images] for part in self))


class _Location(NamedTuple):
    file: BinaryIO
    start: int


class TokenStore:
    """The tokens of one layer of one encoder, by the key of their image.

    Each store appends to a file of its own and reads those of others, so any number can share a cache entry without
    waiting for each other. A record that is cut short or damaged counts as absent.

    Args:
        token_shape: The number of patches and of channels.
        lease: The cache entry. Without one, tokens go to a file with no name, which even a kill cannot leave behind.
    """

    def __init__(self, token_shape: tuple[int, int], lease: Lease | None) -> None:
        self.token_shape = token_shape
        self.folder = lease.folder if lease else None
        self._record = np.dtype(
            [
                ("checksum", "<u4"),
                ("key", f"V{KEY_BYTES}"),
                ("scale", "<f4", (1, 1)),
                ("offset", "<f4", (1, token_shape[1])),
                ("values", "<f2", token_shape),
            ],
            align=True,
        )
        self._suffix = "{}x{}.tokens".format(*token_shape)
        self._unverified: dict[bytes, list[_Location]] = {}
        self._locations: dict[bytes, _Location] = {}
        self._own_file: BinaryIO | None = None
        self._file_lock = threading.Lock()
        self._resources = ExitStack()
        # Tasks may outlive their run, so files stay open for as long as anything can read from them.
        weakref.finalize(self, self._resources.close)
        if lease:
            self._resources.callback(lease.release)
            for path in sorted(lease.folder.glob(f"*.{self._suffix}")):
                self._scan(path)

    @property
    def bytes_per_image(self) -> int:
        """The size of one image's record."""
        return self._record.itemsize

    def __contains__(self, key: bytes) -> bool:
        for location in self._unverified.pop(key, []):
            if self._read_into(np.empty(1, self._record), location, key):
                self._locations[key] = location
                break
        return key in self._locations

    def records(self, keys: Sequence[bytes], tokens: Tensor) -> Records:
        """Turn float32 tokens into what `append` writes. Any thread may call this."""
        records = np.zeros(len(keys), self._record)
        records["key"] = keys
        for field, part in PackedTokens.pack(tokens)._asdict().items():
            records[field] = part.numpy()
        records["checksum"] = [_checksum(record) for record in np.split(records, len(records))]
        return records

    def append(self, records: Records) -> None:
        """Add the records of the images that the store lacks."""
        for record in np.split(records, len(records)):
            if (key := record["key"].tobytes()) not in self:
                with self._file_lock:
                    file = self._own_file = self._own_file or self._create_file()
                    # After a failed write, the next record takes the place of the partial one.
                    start = file.seek(file.seek(0, 2) // self.bytes_per_image * self.bytes_per_image)
                    file.write(record.tobytes())
                    file.flush()
                self._locations[key] = _Location(file, start)

    def read(self, keys: Sequence[bytes]) -> PackedTokens:
        """Read the tokens of images that are known to be in the store."""
        records = np.empty(len(keys), self._record)
        for index, key in enumerate(keys):
            if not self._read_into(records[index : index + 1], self._locations[key], key):
                where = self.folder or tempfile.gettempdir()
                raise CompbenchError(f"the features in {where} were damaged while in use. Run the command again.")
        return PackedTokens(*(torch.from_numpy(records[field]) for field in PackedTokens._fields))

    def bytes_missing(self, keys: Iterable[bytes]) -> int:
        """Return the space needed for those of the images that the store lacks."""
        return self.bytes_per_image * sum(key not in self for key in keys)

    def _create_file(self) -> BinaryIO:
        if self.folder is None:
            return self._resources.enter_context(tempfile.TemporaryFile())
        self.folder.mkdir(parents=True, exist_ok=True)
        return self._resources.enter_context((self.folder / f"{uuid.uuid4().hex}.{self._suffix}").open("x+b"))

    def _scan(self, path: Path) -> None:
        file = self._resources.enter_context(path.open("rb", buffering=0))
        for index in range(path.stat().st_size // self.bytes_per_image):
            start = index * self.bytes_per_image
            file.seek(start + CHECKSUM_BYTES)
            self._unverified.setdefault(file.read(KEY_BYTES), []).append(_Location(file, start))

    def _read_into(self, record: Records, location: _Location, key: bytes) -> bool:
        """Fill an array of one record, and tell whether the record is intact."""
        with self._file_lock:
            location.file.seek(location.start)
            length = location.file.readinto(record.view(np.uint8).data)  # type: ignore[attr-defined]
        is_whole = length == self.bytes_per_image and record["key"].tobytes() == key
        return bool(is_whole and record["checksum"][0] == _checksum(record))


def _checksum(record: Records) -> int:
    return crc32(record.view(np.uint8)[CHECKSUM_BYTES:].data)
