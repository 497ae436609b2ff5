"""Boards, computed from the stored predictions."""

import itertools
from pathlib import Path

import msgspec

from compbench.benchmark.catalog import Catalog
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.reading import SUFFIXES, read_submission
from compbench.benchmark.scoring import Result, score

EXPORT_FILE = "leaderboard.json"
_SCORE_DIGITS = 12  # Scores that differ only by the order of a sum are equal.


class Entry(msgspec.Struct, frozen=True):
    rank: int | None
    """Equal scores share a rank. An incomplete entry has none."""
    file: str
    result: Result


class Board(msgspec.Struct, frozen=True):
    """The entries for one fingerprint."""

    dataset: str
    fingerprint: str
    ranked: list[Entry]
    incomplete: list[Entry]


def rank(folder: PathLike, data: PathLike = "data") -> list[Board]:
    """Score every submission in a folder and below it. One bad file fails the whole, so that none can vanish."""
    folder, catalog = Path(folder), Catalog(data)
    entries, faults = [], []
    for path in _submission_files(folder):
        try:
            entries.append(Entry(None, path.relative_to(folder).as_posix(), score(read_submission(path, catalog))))
        except CompbenchError as error:
            faults.append(str(error))
    if faults:
        raise CompbenchError("\n".join(faults))
    entries.sort(key=lambda entry: (_task(entry), -_score(entry), entry.result.method, entry.file))
    return [_board(*task, list(group)) for task, group in itertools.groupby(entries, _task)]


def _submission_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise CompbenchError(f"{folder} is not a folder. Give the folder that holds the submissions.")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and path.name != EXPORT_FILE
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise CompbenchError(
            f"{folder} has no submissions: no file ends in {', '.join(SUFFIXES)}, with or without .gz."
        )
    return files


def _task(entry: Entry) -> tuple[str, str]:
    return entry.result.dataset, entry.result.fingerprint


def _score(entry: Entry) -> float:
    return round(entry.result.score, _SCORE_DIGITS)


def _board(dataset: str, fingerprint: str, entries: list[Entry]) -> Board:
    complete = [entry for entry in entries if entry.result.complete]
    scores = [_score(entry) for entry in complete]
    ranked = [msgspec.structs.replace(entry, rank=1 + scores.index(_score(entry))) for entry in complete]
    return Board(dataset, fingerprint, ranked, [entry for entry in entries if not entry.result.complete])
