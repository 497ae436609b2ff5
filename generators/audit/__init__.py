"""The audit checks a finished dataset's files, labels, edits and splits, and looks for shortcuts to the label."""

from compbench.benchmark.datasets.dataset import Dataset, open_dataset
from compbench.benchmark.datasets.manifest import Manifest
from compbench.generators.audit.dataset import check_balance, check_ids, check_lookup_files, check_splits
from compbench.generators.audit.edits import built_in_source
from compbench.generators.audit.findings import Audit, Findings
from compbench.generators.audit.independence import check_independence
from compbench.generators.audit.pairs import PairRecord, inspect_shard
from compbench.generators.audit.shortcuts import check_shortcuts
from compbench.generators.writing.output_folder import EDITABLE_FILES
from compbench.generators.writing.shards import SUFFIXES
from compbench.parallel.workers import local_workers
from compbench.utils.files import PathLike, has_checksum
from compbench.utils.progress import progress_bar

__all__ = ["Audit", "verify"]


def verify(folder: PathLike, *, workers: int | None = None) -> Audit:
    """Read every pair of a dataset, and check that the dataset is intact and correct.

    The checks cover the checksums, the labels, the balance of the cells, the separation of the splits, the locality
    and visibility of the edits, the ids, the licences, and shortcuts that would reveal a label. A check that fails is
    reported in the result, and does not raise an error.

    Args:
        folder: The dataset's folder.
        workers: The number of local processes. The default is one for each core.

    Returns:
        The outcome of each check.

    Raises:
        CompbenchError: The folder cannot be opened as a dataset.

    Example:
        >>> audit = compbench.verify("data/mujoco", workers=1)
        >>> audit.passed
        True
        >>> [check.name for check in audit.checks]
        ['files', 'labels', 'balanced', 'disjoint', 'local', 'visible', 'ids', 'licensed', 'shortcuts']
    """
    dataset, findings = open_dataset(folder), Findings()
    _check_files(dataset, findings)
    shards = dataset.manifest.shards
    records: list[PairRecord] = []
    with local_workers(workers) as pool, progress_bar(f"{dataset.name}: verifying", len(shards), "shards") as bar:
        tasks = [pool.submit(inspect_shard, dataset.folder, dataset.manifest, number) for number in range(len(shards))]
        for task in tasks:
            shard_records, shard_findings = pool.result(task)
            records += shard_records
            findings.merge(shard_findings)
            bar.update()
    check_lookup_files(dataset, records, findings)
    check_balance(dataset.manifest, records, findings)
    check_splits(records, findings)
    check_ids(records, findings)
    shortcuts = check_shortcuts(dataset, records, findings)
    manifest, independent = dataset.manifest, {}
    if manifest.has_distractors or manifest.has_viewpoint_shifts:
        independent["independent"] = check_independence(dataset.grid, records, findings)
    return findings.audit(
        {
            "files": f"{len(dataset.manifest.checksums):,} files match their checksums (the cards may be edited); "
            "no unlisted shard",
            "labels": f"{len(records):,} pairs: columns, folders, index and test labels agree; "
            "pixel edits are reproduced" + (", except a plugin's" if dataset.manifest.recipe.get("plugins") else ""),
            "balanced": "every scene has one pair for each cell, all from one source image",
            "disjoint": "scenes split 60/10/30, and no scene, group or source image is in two splits",
            **_edit_summaries(manifest),
            **independent,
            "ids": "each id is used once, and none looks like a number",
            "licensed": "every pair has a licence that the recipe allows",
            "shortcuts": shortcuts,
        }
    )


def _edit_summaries(manifest: Manifest) -> dict[str, str]:
    if manifest.has_viewpoint_shifts and built_in_source(manifest).shift_type:
        return {
            "local": "any objects stay in view and apart; pixels are not compared, as the camera moves",
            "visible": "every edited region is large enough in both images; the amount of change is not measured",
        }
    return {
        "local": "no edit reaches beyond its region, or beyond its object and that object's shadow",
        "visible": "every region is large enough, and every edit changes it enough",
    }


def _check_files(dataset: Dataset, findings: Findings) -> None:
    for name, expected in dataset.manifest.files.items():
        if not (dataset.folder / name).is_file():
            findings.add("files", f"{name} is missing")
        elif name not in EDITABLE_FILES and not has_checksum(dataset.folder / name, expected):
            findings.add("files", f"{name} does not have the checksum in the manifest")
    listed = {dataset.folder / shard.path for shard in dataset.manifest.shards}
    for folder in sorted({path.parent for path in listed}):
        for path in sorted(set(folder.glob(f"*.{SUFFIXES[dataset.manifest.storage]}")) - listed):
            findings.add(
                "files", f"{path.relative_to(dataset.folder)} is not in the manifest, but loaders would read it"
            )
