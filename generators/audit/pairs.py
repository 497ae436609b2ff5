"""These checks read a shard and inspect its pairs one at a time."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import decode_image, decode_regions
from compbench.benchmark.datasets.manifest import Manifest, Split
from compbench.benchmark.datasets.storage import CLASS_COLUMNS, HIDDEN_LABEL, image_columns
from compbench.generators.audit.edits import PairImages, RecordedChanges, RecordedDistractor, edit_faults
from compbench.generators.audit.findings import Fault, Findings
from compbench.generators.pipeline.duplicates import perceptual_hash
from compbench.generators.sources.coco.schema import License
from compbench.generators.writing.private_tests import find_leaks
from compbench.generators.writing.shard_formats import read_samples
from compbench.utils.errors import CompbenchError
from compbench.utils.files import checksum


class _Metadata(RecordedChanges, kw_only=True):
    scene: str
    support: str
    group: str
    license: str
    license_name: str | None = None
    url: str | msgspec.UnsetType | None = msgspec.UNSET
    """The photograph's URL. Other scenes do not have this key."""


class PairRecord(msgspec.Struct, gc=False):
    """What the checks of the whole dataset need to know about one pair."""

    id: str
    split: Split
    shard: int
    row: int
    scene: str
    group: str
    cell: int
    source_digest: bytes
    regions_digest: bytes
    stored_digest: bytes
    perceptual_hash: int | None
    nuisance: bytes = b"{}"
    """The pair's distractor edit and viewpoint shift, as JSON."""


def short_digest(*contents: bytes | memoryview) -> bytes:
    """Return a 12-byte hash of some contents, which is small enough to keep for every pair."""
    return hashlib.sha256(b"".join(contents)).digest()[:12]


def inspect_shard(folder: Path, manifest: Manifest, number: int) -> tuple[list[PairRecord], Findings]:
    """Check the shard with this number in the manifest, and return a record of each pair and the faults found."""
    shard, findings = manifest.shards[number], Findings()
    path = folder / shard.path
    records: list[PairRecord] = []
    if not path.is_file():
        findings.add("files", f"{shard.path} is missing")
        return records, findings
    if checksum(path) != shard.sha256:
        findings.add("files", f"{shard.path} does not have the checksum in the manifest")
    inspect = _inspect_hidden_pair if manifest.is_private and shard.split == "test" else _inspect_pair
    try:
        for row, (pair_id, columns) in enumerate(read_samples(path)):
            try:
                records.append(inspect(pair_id, columns, manifest, number, row, findings))
            except (CompbenchError, ValueError, KeyError, msgspec.DecodeError) as error:
                findings.add("labels", f"{pair_id} in {shard.path} is malformed: {str(error).partition('. ')[0]}")
    except (tarfile.TarError, OSError, ValueError, KeyError) as error:
        findings.add("files", f"{shard.path} cannot be read: {error}")
    return records, findings


def _inspect_pair(
    pair_id: str, columns: dict[str, bytes], manifest: Manifest, shard: int, row: int, findings: Findings
) -> PairRecord:
    path, split = manifest.shards[shard].path, manifest.shards[shard].split
    if mismatched := columns.keys() ^ {*manifest.columns, *CLASS_COLUMNS}:
        raise ValueError(f"these columns are missing or extra: {', '.join(sorted(mismatched))}")
    metadata = msgspec.json.decode(columns["json"], type=_Metadata)
    support, operation = (int(columns[name]) for name in CLASS_COLUMNS)
    cell = int(np.ravel_multi_index((support, operation), manifest.grid.shape))
    images = _decode_images(columns, manifest)
    name = manifest.grid.cells[cell]
    faults = [
        *edit_faults(images, support, metadata, manifest),
        *_license_faults(metadata.license, metadata.license_name, manifest),
    ]
    if name != f"{metadata.support}-{metadata.operation}":
        faults.append(("labels", f"its json says {metadata.support}-{metadata.operation}"))
    if split != "test" and not manifest.is_random_split and Path(path).parent.name != name:
        faults.append(("labels", "it is in another cell's folder"))
    for check, fault in faults:
        findings.add(check, f"{pair_id} ({name}) in {path}: {fault}")
    return PairRecord(
        pair_id,
        split,
        shard,
        row,
        metadata.scene,
        metadata.group,
        cell,
        short_digest(images.source.data),
        short_digest(images.regions.data),
        short_digest(*(columns[name] for name in manifest.columns)),
        None if metadata.url is msgspec.UNSET else perceptual_hash(images.source),
        _nuisance(metadata, manifest),
    )


def _decode_images(columns: dict[str, bytes], manifest: Manifest) -> PairImages:
    source, edited, *masks = (columns[name] for name in image_columns(manifest.columns))
    images = PairImages(decode_image(source), decode_image(edited), *map(decode_regions, masks))
    if {image.shape[:2] for image in images if image is not None} != {(manifest.size, manifest.size)}:
        raise ValueError(f"its images are not all {manifest.size} pixels a side")
    if any(
        each is not None and each.max() > len(manifest.supports) for each in (images.regions, images.edited_regions)
    ):
        raise ValueError("its regions have a value that belongs to no support")
    return images


def _nuisance(metadata: _Metadata, manifest: Manifest) -> bytes:
    """Encode a pair's distractor edit and viewpoint shift for the independence check.

    The distractor's parameters are keyed by its operation, because two operations may share a parameter's name.
    """
    fields: dict[str, object] = {"shift": metadata.shift} if manifest.has_viewpoint_shifts else {}
    if manifest.has_distractors:
        edit = msgspec.json.decode(metadata.distractor, type=RecordedDistractor)
        fields["distractor"] = {
            "region": edit.region,
            "operation": edit.operation,
            "cell": f"{edit.region}-{edit.operation}",
            edit.operation: edit.parameters,
        }
    return msgspec.json.encode(fields)


def _inspect_hidden_pair(
    pair_id: str, columns: dict[str, bytes], manifest: Manifest, shard: int, row: int, findings: Findings
) -> PairRecord:
    """Check a pair of a private test, mainly for labels or masks that should have been removed."""
    credit = msgspec.json.decode(columns.get("json", b""), type=dict[str, Any])
    faults = list(_license_faults(credit.get("license", ""), credit.get("license_name"), manifest))
    if leaked := find_leaks(columns):
        faults.append(("labels", f"the test is private, but this pair reveals {', '.join(sorted(leaked))}"))
    source, edited = (decode_image(columns.get(name, b"")) for name in ("source.png", "edited.png"))
    if np.array_equal(source, edited):
        faults.append(("visible", "it changes nothing"))
    for check, fault in faults:
        findings.add(check, f"{pair_id} in {manifest.shards[shard].path}: {fault}")
    source_digest, stored_digest = (
        short_digest(source.data),
        short_digest(*(columns.get(name, b"") for name in manifest.columns)),
    )
    image_hash = perceptual_hash(source) if "url" in credit else None
    return PairRecord(
        pair_id,
        "test",
        shard,
        row,
        source_digest.hex(),
        source_digest.hex(),
        HIDDEN_LABEL,
        source_digest,
        b"",
        stored_digest,
        image_hash,
    )


def _license_faults(label: str, name: str | None, manifest: Manifest) -> Iterator[Fault]:
    if not label:
        yield "licensed", "it has no licence"
    source = manifest.recipe["source"]
    if source["kind"] == "coco" and source.get("licenses") != "all" and License(name=name, url=label).forbids_edits:
        yield "licensed", f"its licence forbids derivatives: {label}"
