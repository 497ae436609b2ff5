"""This module writes and reads shards in the two storage formats, tar and Parquet."""

import itertools
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from compbench.benchmark.datasets.grid import Grid
from compbench.benchmark.datasets.storage import CLASS_COLUMNS, PARQUET_GROUP_ROWS, Column, image_columns

_BLANK_HEADER = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
_CHECKSUM_OF_REST = sum(b" " * 8 + _BLANK_HEADER[156:])  # The checksum's own field counts as spaces.

Sample = tuple[str, Mapping[str, bytes | memoryview]]
"""A pair's id, and its columns by name. A label is a number in ASCII."""

Spans = list[tuple[int, int]]
"""The offset and length in a tar of each of a pair's indexed columns."""


def write_tar(path: Path, samples: Iterable[Sample], indexed: Sequence[Column]) -> list[Spans]:
    """Write samples to a WebDataset tar, and return the spans of each sample's `indexed` columns.

    The bytes are those that `TarFile.addfile` would write. That method took a sixth of the time of `generate coco`.
    """
    spans, offset = [], 0
    with path.open("wb") as file:
        for pair_id, columns in samples:
            parts: list[bytes | memoryview] = []
            placed = {}
            for name, content in columns.items():
                size, padding = len(content), -len(content) % tarfile.BLOCKSIZE
                parts += _tar_header(f"{pair_id}.{name}", size), content, bytes(padding)
                placed[name] = offset + tarfile.BLOCKSIZE, size
                offset += tarfile.BLOCKSIZE + size + padding
            file.write(b"".join(parts))
            spans.append([placed.get(name, (0, 0)) for name in indexed])
        end = 2 * tarfile.BLOCKSIZE
        file.write(bytes(end + -(offset + end) % tarfile.RECORDSIZE))
    return spans


def _tar_header(name: str, size: int) -> bytes:
    """Return the USTAR header of a file.

    It has no time or owner, so every run writes the same bytes.
    """
    start = name.encode().ljust(100, b"\0") + _BLANK_HEADER[100:124] + b"%011o\0" % size + _BLANK_HEADER[136:148]
    return start + b"%06o\0 " % (sum(start) + _CHECKSUM_OF_REST) + _BLANK_HEADER[156:]


def write_parquet(path: Path, samples: Iterable[Sample], indexed: Sequence[Column], grid: Grid, url: str) -> None:
    """Write samples to a Parquet file, with the columns that `load_dataset` gives for a tar.

    The schema includes Hugging Face's features, so a shard that is loaded without its card still gives images.
    """
    import pyarrow
    import pyarrow.parquet

    image = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()}), {"_type": "Image"}
    text = pyarrow.string(), {"dtype": "string", "_type": "Value"}
    labels = [(pyarrow.int64(), {"names": names, "_type": "ClassLabel"}) for names in (grid.supports, grid.operations)]
    types = {
        **dict.fromkeys(image_columns(indexed), image),
        **dict(zip(CLASS_COLUMNS, labels, strict=True)),
        **dict.fromkeys(("json", "__key__", "__url__"), text),
    }
    features = {name: feature for name, (_, feature) in types.items()}
    schema = pyarrow.schema(
        {name: arrow_type for name, (arrow_type, _) in types.items()},
        metadata={"huggingface": msgspec.json.encode({"info": {"features": features}})},
    )
    rows = (
        {name: {"bytes": bytes(columns[name])} for name in image_columns(indexed) if name in columns}
        | {name: int(columns[name]) for name in CLASS_COLUMNS if name in columns}
        | {"json": str(columns["json"], "utf-8"), "__key__": pair_id, "__url__": url}
        for pair_id, columns in samples
    )
    # PNGs are compressed already.
    with pyarrow.parquet.ParquetWriter(
        path, schema, compression="none", use_dictionary=False, write_statistics=False
    ) as writer:
        while group := list(itertools.islice(rows, PARQUET_GROUP_ROWS)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def read_samples(path: Path) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Yield the id and the columns of each pair in a shard, reading it without the index as other programs do."""
    return _read_tar(path) if path.suffix == ".tar" else _read_parquet(path)


def _read_tar(path: Path) -> Iterator[tuple[str, dict[str, bytes]]]:
    with tarfile.TarFile(path) as tar:
        for pair_id, headers in itertools.groupby(tar, lambda header: header.name.partition(".")[0]):
            files = ((header.name.partition(".")[2], tar.extractfile(header)) for header in headers)
            yield pair_id, {name: file.read() for name, file in files if file}


def _read_parquet(path: Path) -> Iterator[tuple[str, dict[str, bytes]]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            for row in file.read_row_group(group, use_threads=False).to_pylist():
                pair_id, _ = row.pop("__key__"), row.pop("__url__")
                yield pair_id, {name: _stored_bytes(value) for name, value in row.items() if value is not None}


def _stored_bytes(value: dict[str, bytes] | int | str) -> bytes:
    """Convert a Parquet value to the bytes that a tar would store for it."""
    return value["bytes"] if isinstance(value, dict) else str(value).encode()
