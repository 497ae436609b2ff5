"""These checks compare the pairs of a dataset with each other, and with its index and test labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.labels import GROUPS_FILE, LABELS_FILE
from compbench.benchmark.datasets.manifest import SPLIT_TENTHS, SPLITS, Manifest
from compbench.benchmark.datasets.storage import HIDDEN_LABEL, index_file
from compbench.benchmark.scoring.groups import scene_groups
from compbench.generators.audit.findings import Findings
from compbench.generators.audit.pairs import PairRecord, short_digest
from compbench.generators.pipeline.duplicates import DuplicateIndex
from compbench.utils.errors import CompbenchError

SHARE_TOLERANCE = 0.02


def check_lookup_files(dataset: Dataset, records: Sequence[PairRecord], findings: Findings) -> None:
    """Check that the test labels and the index agree with the shards.

    The scorer trusts the test labels, and compbench's loader trusts the index.
    """
    try:
        if not dataset.manifest.is_private:
            _check_test_labels(dataset, records, findings)
        for split in SPLITS:
            pairs, found = dataset.pairs(split), [pair for pair in records if pair.split == split]
            indexed = {
                (pair_id, cell, short_digest(*pairs.read_bytes(position, *dataset.manifest.columns)))
                for position, (pair_id, cell) in enumerate(zip(pairs.ids, pairs.cells.tolist(), strict=True))
            }
            same_scenes = _same_grouping(dict(zip(pairs.ids, pairs.scenes.tolist(), strict=True)), found)
            if indexed != {(pair.id, pair.cell, pair.stored_digest) for pair in found} or not same_scenes:
                findings.add("labels", f"{index_file(split)} does not match the shards")
    except (CompbenchError, OSError, ValueError, LookupError) as error:
        findings.add("labels", f"the test labels and the index cannot be compared with the shards: {error}")


def _check_test_labels(dataset: Dataset, records: Sequence[PairRecord], findings: Findings) -> None:
    labels = dataset.test_labels
    test = [pair for pair in records if pair.split == "test"]
    stored = dict(zip(labels.ids, labels.cells.tolist(), strict=True))
    for pair_id in sorted({pair_id for pair_id, _ in stored.items() ^ {(pair.id, pair.cell) for pair in test}}):
        findings.add("labels", f"{LABELS_FILE} and the test shards disagree about {pair_id}")
    if not _same_grouping(dict(zip(labels.ids, labels.scenes.tolist(), strict=True)), test):
        findings.add("labels", f"{LABELS_FILE} and the test shards disagree about the scenes")
    groups = dict(zip(labels.scene_names, scene_groups(dataset), strict=True))
    for scene in sorted({pair.scene for pair in test if groups.get(pair.scene, pair.group) != pair.group}):
        findings.add("labels", f"{GROUPS_FILE} and the test shards disagree about the group of {scene}")


def _same_grouping(scene_numbers: dict[str, int], records: Sequence[PairRecord]) -> bool:
    """Return whether the scene numbers, given by pair id, group the pairs as their scene names do."""
    links = {(scene_numbers[pair.id], pair.scene) for pair in records if pair.id in scene_numbers}
    return len(links) == len({number for number, _ in links}) == len({scene for _, scene in links})


def check_balance(manifest: Manifest, records: Sequence[PairRecord], findings: Findings) -> None:
    """Check that each scene has one pair for each cell, all from one source image, and that no pair is missing."""
    scenes: defaultdict[str, list[PairRecord]] = defaultdict(list)
    for pair in records:
        scenes[pair.scene].append(pair)
    for scene, pairs in scenes.items():
        counts = Counter(pair.cell for pair in pairs)
        if HIDDEN_LABEL in counts:
            if len(pairs) > 1:
                findings.add("balanced", f"the private test has {len(pairs)} pairs of one scene, such as {pairs[0].id}")
        elif mismatched := [
            f"{counts[cell]} of {name}" for cell, name in enumerate(manifest.grid.cells) if counts[cell] != 1
        ]:
            findings.add("balanced", f"scene {scene} has {', '.join(mismatched)}")
        folders = {Path(manifest.shards[pair.shard].path).parent for pair in pairs}
        if pairs[0].split != "test" and len(folders) < len(pairs):
            findings.add("balanced", f"scene {scene} has two pairs in one folder")
        if len({(pair.source_digest, pair.regions_digest) for pair in pairs}) > 1:
            findings.add("balanced", f"the pairs of scene {scene} differ in their source image or regions")
    for split in SPLITS:
        if (n_pairs := sum(pair.split == split for pair in records)) != manifest.pairs[split]:
            findings.add(
                "balanced", f"{split} has {n_pairs:,} readable pairs, and the manifest says {manifest.pairs[split]:,}"
            )


def check_splits(records: Sequence[PairRecord], findings: Findings) -> None:
    """Check that no scene, group or photograph is in two splits, and that the splits have the right sizes."""
    keys: dict[str, Callable[[PairRecord], Hashable]] = {
        "are the same scene": lambda pair: pair.scene,
        "are in the same group": lambda pair: pair.group,
        "have the same source image": lambda pair: pair.source_digest,
    }
    scenes = list({(pair.split, pair.scene, pair.group, pair.source_digest): pair for pair in records}.values())
    for relation, key in keys.items():
        first: dict[Hashable, PairRecord] = {}
        for scene in scenes:
            _require_one_split(first.setdefault(key(scene), scene), scene, relation, findings)
    lookalikes = DuplicateIndex()
    photographs = [(scene, scene.perceptual_hash) for scene in scenes if scene.perceptual_hash is not None]
    for scene, image_hash in photographs:
        if (earlier := lookalikes.find(image_hash)) is not None:
            _require_one_split(photographs[earlier][0], scene, "look like the same photograph", findings)
        lookalikes.add(image_hash)

    # A group cannot be divided, so large ones keep the shares from being exact.
    slack = 2 * max(Counter(scene.group for scene in scenes).values(), default=0) + SHARE_TOLERANCE * len(scenes)
    for split, tenths in SPLIT_TENTHS.items():
        n_scenes = sum(scene.split == split for scene in scenes)
        if n_scenes == 0 or abs(n_scenes - tenths / 10 * len(scenes)) > slack:
            findings.add("disjoint", f"{split} has {n_scenes:,} of {len(scenes):,} scenes, not {10 * tenths}%")


def _require_one_split(first: PairRecord, second: PairRecord, relation: str, findings: Findings) -> None:
    if first.split != second.split:
        findings.add("disjoint", f"{first.scene} in {first.split} and {second.scene} in {second.split} {relation}")


def check_ids(records: Sequence[PairRecord], findings: Findings) -> None:
    """Check that the ids are unique, and that a spreadsheet would not read any as a number."""
    for pair_id, count in Counter(pair.id for pair in records).items():
        if count > 1:
            findings.add("ids", f"{count} pairs have the id {pair_id}")
        if re.fullmatch(r"[\d.+-]+(e[+-]?\d+)?", pair_id, re.IGNORECASE):
            findings.add("ids", f"a spreadsheet would take the id {pair_id} for a number")
