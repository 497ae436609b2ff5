"""The layout of a pair in a shard, and the index that gives random access to it.

A pair is stored as several columns, such as "source.png". In a tar shard, each column of a pair is one file.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Column = Literal["source.png", "edited.png", "regions.png", "json", "edited_regions.png", "distractor.png"]
SHARD_COLUMNS: tuple[Column, ...] = get_args(Column)
"""Every column, in the order of the index. A dataset stores the first four, five or six."""
BASIC_COLUMNS = SHARD_COLUMNS[:4]
CLASS_COLUMNS = ("support.cls", "operation.cls")
IN_SOURCE, IN_EDITED = 1, 2  # The bits of `distractor.png`.
ID_LENGTH = 17
HIDDEN_LABEL = -1  # The label of a pair in a private test.
PARQUET_GROUP_ROWS = 8  # A random read costs one whole row group.

Index = NDArray[np.void]
"""A structured array with one entry for each pair of a split."""


def stored_columns(edited_regions: bool, distractor: bool) -> tuple[Column, ...]:
    """Return the columns that each pair stores besides its labels, given which optional masks it has."""
    return SHARD_COLUMNS if distractor else SHARD_COLUMNS[:-1] if edited_regions else BASIC_COLUMNS


def image_columns(columns: Sequence[Column]) -> list[str]:
    """Return those of the columns that are images."""
    return [name for name in columns if name.endswith(".png")]


def index_dtype(columns: Sequence[Column]) -> np.dtype[np.void]:
    """Return the dtype of an index entry for pairs with these columns."""
    return np.dtype(
        [
            ("id", f"S{ID_LENGTH}"),
            ("scene", "<u4"),
            ("cell", "<i2"),
            ("shard", "<u4"),  # The shard's position in the manifest's list.
            ("row", "<u4"),
            ("spans", "<u4", (len(columns), 2)),  # The offset and length of each column in a tar.
        ]
    )


def indexed_columns(index: Index) -> tuple[Column, ...]:
    """Return the columns that an index locates."""
    return SHARD_COLUMNS[: index.dtype["spans"].shape[0]]


def index_file(split: str) -> str:
    """Return the path of a split's index, relative to the dataset's folder."""
    return f"index/{split}.npy"


def read_columns(shard: Path, entry: np.void, columns: Sequence[Column]) -> list[bytes]:
    """Read some columns of one pair without decoding them. A column that the pair lacks is empty.

    No file stays open between calls, so any thread or process may call this.
    """
    if shard.suffix == ".parquet":
        return _read_from_parquet(shard, int(entry["row"]), columns)
    spans = entry["spans"].tolist()
    contents = []
    with shard.open("rb", buffering=0) as file:
        for column in columns:
            offset, length = spans[SHARD_COLUMNS.index(column)]
            file.seek(offset)
            contents.append(file.read(length))
    return contents


def _read_from_parquet(shard: Path, row: int, columns: Sequence[Column]) -> list[bytes]:
    import pyarrow.parquet

    row_group, offset = divmod(row, PARQUET_GROUP_ROWS)
    footer = _parquet_footer(shard, shard.stat().st_mtime_ns)
    with pyarrow.parquet.ParquetFile(shard, metadata=footer, memory_map=True, pre_buffer=False) as file:
        table = file.read_row_group(row_group, columns=list(columns), use_threads=False)
    values = [table[column][offset].as_py() for column in columns]
    return [value["bytes"] if isinstance(value, dict) else (value or "").encode() for value in values]


@lru_cache(maxsize=256)
def _parquet_footer(shard: Path, modified_ns: int) -> Any:
    """Read a shard's footer. `modified_ns` is part of the cache key, so a rewritten shard is read again."""
    import pyarrow.parquet

    return pyarrow.parquet.read_metadata(shard)
