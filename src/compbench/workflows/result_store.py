"""Where submissions are saved, and whether a run has been done already."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from compbench import __version__
from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.reading import MAX_BYTES, read_submission
from compbench.benchmark.submissions.submission import MAX_METHOD_LENGTH, NO_FOLD, Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import check_output, digest, replacing
from compbench.utils.names import slug
from compbench.utils.text import read_text

RUN_ID_DIGITS = 16


class Run(NamedTuple):
    """One method with all its settings, on any dataset."""

    method: str
    settings: Mapping[str, Any]
    """Plain values that determine the predictions, such as the weights' digest, the seeds and the folds."""
    is_reproducible: bool = True
    """False if the predictions may differ although the settings are the same. Such a run is never skipped."""

    def id(self, *more: object) -> str:
        return digest(__version__, self.method, self.settings, *more)[:RUN_ID_DIGITS]


class SavedRun(NamedTuple):
    """The result of one run on one dataset."""

    submission: Submission
    path: Path | None
    was_skipped: bool
    """True if it was read from an earlier run's file."""


class _Fit(msgspec.Struct):
    held_out: str = NO_FOLD


class _Header(msgspec.Struct):
    method: str
    fingerprint: str
    about: dict[str, Any]
    fits: list[_Fit]
    kind: Any = "trained"
    sample: Any = False

    @property
    def run_id(self) -> object:
        return self.about.get("run")

    @property
    def folds(self) -> list[str]:
        return list(dict.fromkeys(fit.held_out for fit in self.fits))

    def is_complete(self, dataset: Dataset) -> bool:
        return not self.sample and self.folds in (list(dataset.fold_cells), [NO_FOLD])


class ResultStore:
    """Saves submissions as `<out>/<dataset>/<method>.json`, and replaces no file unless told to.

    A finished run is recognised by the digest of its settings, which its file holds as `about["run"]`. If a method's
    name is taken by a run with other settings, the new one is named `<method> (run 2)`.

    Args:
        out: The folder, or the file if `is_file`. With None, nothing is saved.
        datasets: The datasets that results will be saved for. The output is checked for each of them at once.
        is_file: Whether `out` is the file of a single run.
        overwrite: Do finished runs again, and replace the files that are there now.
    """

    def __init__(
        self, out: Path | None, datasets: Sequence[Dataset], *, is_file: bool = False, overwrite: bool = False
    ) -> None:
        self._out, self._is_file, self._overwrite = out and out.absolute(), is_file, overwrite
        self._headers: dict[tuple[Path, int], _Header | None] = {}
        if out is not None and is_file:
            check_output(
                out, overwrite, lambda path: (header := self._header(path)) is not None and "run" in header.about
            )
        elif out is not None:
            for dataset in datasets:
                check_output(out / dataset.name / "submission.json", overwrite=True)
        # Only files from before may be replaced, or two runs of one name would overwrite each other.
        self._replaceable = {_version(path) for each in datasets for path in self._files(each) if overwrite}

    def find(self, run: Run, dataset: Dataset) -> SavedRun | None:
        """Give the finished run, or None if it is still to do. Fails if it is to do and its file is taken."""
        if run.is_reproducible and not self._overwrite:
            for path in self._files_of(run.id(), dataset):
                if submission := _load(path, dataset):
                    return SavedRun(submission, path, was_skipped=True)
        if self._is_file and self._out is not None:
            check_output(self._out, self._overwrite)
        return None

    def complete(
        self,
        run: Run,
        datasets: Sequence[Dataset],
        train: Callable[[Dataset], Submission],
        all_datasets: Sequence[Dataset] = (),
    ) -> Iterator[SavedRun]:
        """Yield the run's result on each dataset, calling `train` and saving at once where it is not finished.

        Args:
            run: What `train` does.
            datasets: The datasets to do now.
            train: Gives the run's submission for a dataset.
            all_datasets: The run's datasets, if other workers do some of them. It gets the same name on all.
        """
        run_id = run.id() if run.is_reproducible else None
        for dataset in datasets:
            if finished := self.find(run, dataset):
                yield finished
                continue
            submission = train(dataset)
            run_id = run_id or run.id(_content(submission))
            submission.about["run"] = run_id
            if _is_complete(submission):  # An entry that lacks folds is not ranked, so it may share its name.
                submission.method = self._free_name(run.method, run_id, all_datasets or datasets)
            yield SavedRun(submission, self._save(submission), was_skipped=False)

    def _free_name(self, method: str, run_id: str, datasets: Sequence[Dataset]) -> str:
        """A name that no other run has on any of the datasets, as a suite's score joins its entries by name."""
        own, taken = [], set()
        for dataset in datasets:
            for path, header in self._headers_of(dataset):
                if header.run_id == run_id:
                    own.append(header.method)
                elif _version(path) not in self._replaceable and header.is_complete(dataset):
                    taken.add(header.method)
        return next(name for name in itertools.chain(own, numbered_names(method)) if name not in taken)

    def _save(self, submission: Submission) -> Path | None:
        if self._out is None:
            return None
        dataset = submission.dataset
        earlier = self._files_of(submission.about["run"], dataset)
        for path in earlier:
            saved = None if _version(path) in self._replaceable else _load(path, dataset)
            if saved and _content(saved) == _content(submission):
                return path
        namesakes = [
            path
            for path, header in self._headers_of(dataset)
            if (header.method, header.kind, header.folds) == (submission.method, submission.kind, _folds(submission))
            and not (header.sample or submission.is_sample)
        ]
        usual = self._out if self._is_file else self._out / dataset.name / _file_name(submission)
        others = (usual.with_name(f"{number}-{usual.name}") for number in itertools.count(2))
        paths = itertools.chain(earlier, namesakes, [usual], others)
        return next(path for path in paths if self._write(submission, path))

    def _write(self, submission: Submission, path: Path) -> bool:
        """Write the file unless it exists and must be kept, even if another process wants the same name."""
        if not path.exists() or _version(path) in self._replaceable:
            is_new = not path.exists()
            with suppress(FileExistsError), replacing(path) as temporary:
                # The suffix tells `save` whether to compress.
                submission.save(temporary.with_suffix(path.suffix)).replace(temporary)
                path.touch(exist_ok=not is_new)
                return True
        return False

    def _files(self, dataset: Dataset) -> list[Path]:
        if self._out is None:
            return []
        paths = [self._out] if self._is_file else sorted((self._out / dataset.name).glob("[!.]*.json*"))
        return [path for path in paths if path.is_file()]

    def _files_of(self, run_id: str, dataset: Dataset) -> list[Path]:
        return [path for path, header in self._headers_of(dataset) if header.run_id == run_id]

    def _headers_of(self, dataset: Dataset) -> list[tuple[Path, _Header]]:
        headers = ((path, self._header(path)) for path in self._files(dataset))
        return [(path, header) for path, header in headers if header and header.fingerprint == dataset.fingerprint]

    def _header(self, path: Path) -> _Header | None:
        if (version := _version(path)) not in self._headers:
            try:
                self._headers[version] = msgspec.json.decode(read_text(path, MAX_BYTES), type=_Header)
            except (CompbenchError, msgspec.DecodeError, RecursionError):
                self._headers[version] = None
        return self._headers[version]


def numbered_names(method: str) -> Iterator[str]:
    """Yield `method`, `method (run 2)`, `method (run 3)` and so on."""
    yield method
    for number in itertools.count(2):
        suffix = f" (run {number})"
        yield method[: MAX_METHOD_LENGTH - len(suffix)] + suffix


def _version(path: Path) -> tuple[Path, int]:
    return path.absolute(), path.stat().st_mtime_ns


def _load(path: Path, dataset: Dataset) -> Submission | None:
    try:
        submission = read_submission(path, Catalog(dataset.folder))
    except CompbenchError:
        return None
    submission.dataset = dataset
    return submission


def _content(submission: Submission) -> str:
    """A digest of the predictions and of what the submission says about them."""
    about = {key: value for key, value in submission.about.items() if key != "run"}
    predictions = [
        (fit.fold, fit.seed, [slots.names[code] for code in slots.codes.tolist()])
        for fit in submission.fits
        for slots in (fit.support, fit.operation)
    ]
    return digest(about, predictions)


def _folds(submission: Submission) -> list[str]:
    return list(dict.fromkeys(fit.fold for fit in submission.fits))


def _is_complete(submission: Submission) -> bool:
    return _folds(submission) == list(submission.folds) and not submission.is_sample


def _file_name(submission: Submission) -> str:
    part = [f"{len(submission.ids)} pairs"] if submission.is_sample else _folds(submission)
    words = [submission.method] if _is_complete(submission) else [submission.method, *part]
    return f"{slug(' '.join(words)) or 'run'}.json"
