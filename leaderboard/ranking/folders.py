"""Discovery of the submission files in a folder, and scoring of many files in parallel."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.manifest import read_manifest
from compbench.benchmark.submissions.reading import read_submission
from compbench.leaderboard.ranking.entries import Entry, make_entry
from compbench.parallel.workers import local_workers
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike, checksum
from compbench.utils.progress import progress_bar

EXPORT_NAME = "leaderboard"
SWEEP_TABLE = "sweep.csv"  # `compbench run` writes it beside its submissions.
FILES_PER_TASK = 4
MAX_FILES_WITHOUT_WORKERS = 8  # Starting workers costs about as much as scoring this many.
NOTE_ENDINGS = ".md", ".html", ".log", ".pdf", ".png", ".svg", ".py", ".sh", ".toml", "readme", "readme.txt", "license"


class SubmissionFile(NamedTuple):
    """A submission's file, and the name under which it is published.

    The name is relative to the submissions folder, so that no local path is published.
    """

    path: Path
    name: str


def find_submissions(path: Path) -> list[SubmissionFile]:
    """Return the file at `path`, or every file below that folder except notes, hidden files, datasets and exports."""
    if path.is_file():
        return [SubmissionFile(path, path.name)]
    if not path.is_dir():
        raise CompbenchError(f"{path} is not a folder. Give the folder that holds the submissions.")
    files = [SubmissionFile(file, file.relative_to(path).as_posix()) for file in _walk(path, set())]
    if not files:
        raise CompbenchError(f"{path} has no submissions.")
    return files


def score_files(files: Sequence[SubmissionFile], data: PathLike, key: PathLike | None) -> list[Entry]:
    """Score the files, and raise an error that names every invalid one, so that no entry vanishes unnoticed."""
    if len(files) <= MAX_FILES_WITHOUT_WORKERS:
        outcomes = _score_batch(files, data, key)
    else:
        outcomes = []
        with local_workers(None) as pool, progress_bar("scoring", len(files), "submissions") as bar:
            batches = itertools.batched(files, FILES_PER_TASK, strict=False)
            for task in [pool.submit(_score_batch, batch, data, key) for batch in batches]:
                outcomes += pool.result(task)
                bar.update(len(outcomes) - bar.n)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise CompbenchError("\n".join(errors))
    return [outcome for outcome in outcomes if isinstance(outcome, Entry)]


def _score_batch(files: Sequence[SubmissionFile], data: PathLike, key: PathLike | None) -> list[Entry | str]:
    """Return an entry for each valid file, and an error message for each invalid one."""
    catalog = Catalog(data, key)
    outcomes: list[Entry | str] = []
    for path, name in files:
        try:
            outcomes.append(make_entry(read_submission(path, catalog), name, checksum(path)))
        except CompbenchError as error:
            outcomes.append(f"{path}: {str(error).removeprefix(f'{path}: ')}")
    return outcomes


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the submission files below a folder. Symbolic links are followed, but no folder is entered twice."""
    visited.add(folder.resolve())
    is_site = (folder / "index.html").exists() and (folder / f"{EXPORT_NAME}.json").exists()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == SWEEP_TABLE:
            continue
        is_export = is_site and path.stem.removesuffix("-suites") == EXPORT_NAME
        if path.is_dir():
            if path.resolve() not in visited and not _is_dataset(path):
                yield from _walk(path, visited)
        elif not (is_export or path.name.lower().endswith(NOTE_ENDINGS)):
            yield path


def _is_dataset(folder: Path) -> bool:
    try:
        read_manifest(folder)
    except CompbenchError:
        return False
    return True
