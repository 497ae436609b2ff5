"""Scoring a folder of submissions."""

from dataclasses import dataclass
from pathlib import Path

from compbench.benchmark.catalog import Catalog
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.estimates import Estimate
from compbench.benchmark.files import PathLike, checksum
from compbench.benchmark.manifest import MANIFEST_FILE, read_manifest
from compbench.benchmark.progress import progress_bar
from compbench.benchmark.reading import read_submission
from compbench.benchmark.scoring import Result, judge
from compbench.benchmark.workers import local_workers

EXPORT_NAME = "leaderboard"
FILES_PER_TASK = 4
MAX_FILES_WITHOUT_WORKERS = 8  # Starting workers costs about as much as scoring this many.
SUPERVISIONS = ("axis labels", "flat labels", "masks")
NOTES = (".md", ".html", ".log", ".pdf", ".png", ".py", ".sh", "readme", "readme.txt", "license")


@dataclass(frozen=True)
class Entry:
    file: str
    sha256: str
    result: Result
    estimate: Estimate
    """Of the score."""
    rank: int | None = None
    """Statistical ties share a rank. An incomplete entry has none."""

    @property
    def supervision(self) -> str:
        """One of `SUPERVISIONS`, "other" or "not stated"."""
        stated = " ".join(
            str(self.result.about.get("supervision") or "").casefold().replace("_", " ").replace("-", " ").split()
        )
        return stated if stated in SUPERVISIONS else "other" if stated else "not stated"


def score_folder(folder: PathLike, data: PathLike, key: PathLike | None) -> list[Entry]:
    """One bad file fails the whole, so that none can vanish."""
    files = _submission_files(Path(folder))
    if len(files) <= MAX_FILES_WITHOUT_WORKERS:
        outcomes = _score_files(files, Path(folder), data, key)
    else:
        outcomes = []
        with local_workers(None) as pool, progress_bar("scoring", len(files), "submissions") as bar:
            batches = (files[start : start + FILES_PER_TASK] for start in range(0, len(files), FILES_PER_TASK))
            for task in [pool.submit(_score_files, batch, Path(folder), data, key) for batch in batches]:
                outcomes += pool.result(task)
                bar.update(len(outcomes) - bar.n)
    if faults := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise CompbenchError("\n".join(faults))
    return [outcome for outcome in outcomes if isinstance(outcome, Entry)]


def _score_files(files: list[Path], folder: Path, data: PathLike, key: PathLike | None) -> list[Entry | str]:
    catalog = Catalog(data, key)
    outcomes: list[Entry | str] = []
    for path in files:
        try:
            judged = judge(read_submission(path, catalog))
        except CompbenchError as error:
            outcomes.append(f"{path}: {str(error).removeprefix(f'{path}: ')}")
        else:
            outcomes.append(
                Entry(path.relative_to(folder).as_posix(), checksum(path), judged.result(), judged.overall["score"])
            )
    return outcomes


def _submission_files(folder: Path) -> list[Path]:
    """Every file but notes, hidden files, and the datasets and sites that compbench itself wrote there."""
    if not folder.is_dir():
        raise CompbenchError(f"{folder} is not a folder. Give the folder that holds the submissions.")
    datasets = {path.parent for path in folder.glob(f"*/**/{MANIFEST_FILE}") if _is_dataset(path.parent)}
    sites = {page.parent for page in folder.rglob("index.html") if page.with_name(f"{EXPORT_NAME}.json").exists()}
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir()
        and not path.name.lower().endswith(NOTES)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and datasets.isdisjoint(path.parents)
        and not (path.parent in sites and path.stem == EXPORT_NAME)
    ]
    if not files:
        raise CompbenchError(f"{folder} has no submissions.")
    return files


def _is_dataset(folder: Path) -> bool:
    try:
        read_manifest(folder)
    except CompbenchError:
        return False
    return True
