"""The checks that need only one pair."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import checksum
from compbench.benchmark.images import decode_image, decode_regions
from compbench.benchmark.likeness import perceptual_hash
from compbench.benchmark.manifest import Manifest, Split
from compbench.benchmark.samples import HIDDEN, MEMBERS
from compbench.generators.audit.edits import RecordedEdit, edit_faults
from compbench.generators.audit.findings import Findings
from compbench.generators.containers import LABEL_MEMBERS, read_samples
from compbench.generators.privacy import PUBLIC_FIELDS, PUBLIC_MEMBERS
from compbench.generators.sources.coco.schema import License


class _Metadata(RecordedEdit, kw_only=True):
    scene: str
    support: str
    group: str
    license: str
    license_name: str | None = None
    url: str | msgspec.UnsetType | None = msgspec.UNSET
    """Only photographs have this key."""


class PairFacts(msgspec.Struct, gc=False):
    """What the checks of the whole dataset need to know about a pair."""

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


def short_digest(*contents: bytes | memoryview) -> bytes:
    return hashlib.sha256(b"".join(contents)).digest()[:12]


def inspect_shard(folder: Path, manifest: Manifest, number: int) -> tuple[list[PairFacts], Findings]:
    shard, findings = manifest.shards[number], Findings()
    path = folder / shard.path
    facts: list[PairFacts] = []
    if not path.is_file():
        findings.add("files", f"{shard.path} is missing")
        return facts, findings
    if checksum(path) != shard.sha256:
        findings.add("files", f"{shard.path} does not have the checksum in the manifest")
    inspect = _inspect_hidden_pair if manifest.is_private and shard.split == "test" else _inspect_pair
    try:
        for row, (pair_id, members) in enumerate(read_samples(path)):
            try:
                facts.append(inspect(pair_id, members, manifest, number, row, findings))
            except (CompbenchError, ValueError, msgspec.DecodeError) as error:
                findings.add("labels", f"{pair_id} in {shard.path} is malformed: {str(error).partition('. ')[0]}")
    except (tarfile.TarError, OSError, ValueError, KeyError) as error:
        findings.add("files", f"{shard.path} cannot be read: {error}")
    return facts, findings


def _inspect_pair(
    pair_id: str, members: dict[str, bytes], manifest: Manifest, shard: int, row: int, findings: Findings
) -> PairFacts:
    path, split = manifest.shards[shard].path, manifest.shards[shard].split
    if odd := members.keys() ^ {*MEMBERS, *LABEL_MEMBERS}:
        raise ValueError(f"these members are missing or extra: {', '.join(sorted(odd))}")
    metadata = msgspec.json.decode(members["json"], type=_Metadata)
    support, operation = (int(members[name]) for name in LABEL_MEMBERS)
    cell = int(np.ravel_multi_index((support, operation), manifest.grid.shape))
    source, edited = decode_image(members["source.png"]), decode_image(members["edited.png"])
    regions = decode_regions(members["regions.png"])
    if {source.shape[:2], edited.shape[:2], regions.shape} != {(manifest.size, manifest.size)}:
        raise ValueError(f"its images are not all {manifest.size} pixels a side")
    if regions.max() > len(manifest.supports):
        raise ValueError("its regions have a value that is no support")

    name = manifest.grid.cells[cell]
    faults = [
        *edit_faults(source, edited, regions, support, metadata, manifest),
        *_license_faults(metadata.license, metadata.license_name, manifest),
    ]
    if name != f"{metadata.support}-{metadata.operation}":
        faults.append(("labels", f"its json says {metadata.support}-{metadata.operation}"))
    if split != "test" and not manifest.is_random_split and Path(path).parent.name != name:
        faults.append(("labels", "it is in another cell's folder"))
    for check, fault in faults:
        findings.add(check, f"{pair_id} ({name}) in {path}: {fault}")
    return PairFacts(
        pair_id,
        split,
        shard,
        row,
        metadata.scene,
        metadata.group,
        cell,
        short_digest(source.data),
        short_digest(regions.data),
        short_digest(*(members[name] for name in MEMBERS)),
        None if metadata.url is msgspec.UNSET else perceptual_hash(source),
    )


def _inspect_hidden_pair(
    pair_id: str, members: dict[str, bytes], manifest: Manifest, shard: int, row: int, findings: Findings
) -> PairFacts:
    """With no label and no region, what can be checked is that none has leaked."""
    credit = msgspec.json.decode(members.get("json", b""), type=dict[str, Any])
    faults = list(_license_faults(credit.get("license", ""), credit.get("license_name"), manifest))
    if leaked := (members.keys() - PUBLIC_MEMBERS) | (credit.keys() - PUBLIC_FIELDS):
        faults.append(("labels", f"the test is private, yet it has {', '.join(sorted(leaked))}"))
    source, edited = (decode_image(members.get(name, b"")) for name in ("source.png", "edited.png"))
    if np.array_equal(source, edited):
        faults.append(("visible", "it changes nothing"))
    for check, fault in faults:
        findings.add(check, f"{pair_id} in {manifest.shards[shard].path}: {fault}")
    picture, stored = short_digest(source.data), short_digest(*(members.get(name, b"") for name in MEMBERS))
    looks = perceptual_hash(source) if "url" in credit else None
    return PairFacts(pair_id, "test", shard, row, picture.hex(), picture.hex(), HIDDEN, picture, b"", stored, looks)


def _license_faults(label: str, name: str | None, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if not label:
        yield "licensed", "it has no licence"
    source = manifest.recipe["source"]
    if source["kind"] == "coco" and source.get("licenses") != "all" and License(name=name, url=label).forbids_edits:
        yield "licensed", f"its licence forbids derivatives: {label}"
