"""How a pair is stored, and the index that finds it without a scan of the shards."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Member = Literal["source.png", "edited.png", "regions.png", "json", "edited_regions.png", "distractor.png"]
MEMBERS: tuple[Member, ...] = get_args(Member)
"""In the order of the index. A dataset stores the first four, five or six."""
BASIC_MEMBERS = MEMBERS[:4]
LABEL_MEMBERS = ("support.cls", "operation.cls")
IN_SOURCE, IN_EDITED = 1, 2  # The bits of `distractor.png`.
ID_LENGTH = 17
HIDDEN = -1  # The label of a pair in a private test.
PARQUET_GROUP_ROWS = 8  # A random read costs one whole row group.

Index = NDArray[np.void]


def stored_members(edited_regions: bool, distractor: bool) -> tuple[Member, ...]:
    """The members that each pair of a dataset has, besides its labels."""
    return MEMBERS if distractor else MEMBERS[:-1] if edited_regions else BASIC_MEMBERS


def image_members(members: Sequence[Member]) -> list[str]:
    return [name for name in members if name.endswith(".png")]


def index_row(members: Sequence[Member]) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("id", f"S{ID_LENGTH}"),
            ("scene", "<u4"),
            ("cell", "<i2"),
            ("shard", "<u4"),  # Its place in the manifest's list.
            ("row", "<u4"),
            ("spans", "<u4", (len(members), 2)),  # The offset and length of each member in a tar.
        ]
    )


def indexed_members(index: Index) -> tuple[Member, ...]:
    return MEMBERS[: index.dtype["spans"].shape[0]]


def index_file(split: str) -> str:
    return f"index/{split}.npy"


def read_members(shard: Path, entry: np.void, members: Sequence[Member]) -> list[bytes]:
    """Read a pair's stored bytes, empty for a member that it lacks. Any thread or process may call this."""
    if shard.suffix == ".parquet":
        return _read_from_parquet(shard, int(entry["row"]), members)
    spans = entry["spans"].tolist()
    contents = []
    with shard.open("rb", buffering=0) as file:
        for member in members:
            offset, length = spans[MEMBERS.index(member)]
            file.seek(offset)
            contents.append(file.read(length))
    return contents


def _read_from_parquet(shard: Path, row: int, members: Sequence[Member]) -> list[bytes]:
    import pyarrow.parquet

    group, place = divmod(row, PARQUET_GROUP_ROWS)
    footer = _parquet_footer(shard, shard.stat().st_mtime_ns)
    with pyarrow.parquet.ParquetFile(shard, metadata=footer, memory_map=True, pre_buffer=False) as file:
        table = file.read_row_group(group, columns=list(members), use_threads=False)
    values = [table[member][place].as_py() for member in members]
    return [value["bytes"] if isinstance(value, dict) else (value or "").encode() for value in values]


@lru_cache(maxsize=256)
def _parquet_footer(shard: Path, modified_ns: int) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.read_metadata(shard)
