"""The result store, which saves submissions and recognises runs that are already finished."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from compbench import __version__
from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.reading import MAX_SUBMISSION_BYTES, read_submission
from compbench.benchmark.submissions.submission import MAX_METHOD_LENGTH, NO_FOLD, Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import atomic_path, check_output, digest, safe_file_name
from compbench.utils.text import read_text

RUN_ID_DIGITS = 16


class RunConfig(NamedTuple):
    """A method with all its settings. The same configuration can be run on several datasets.

    Attributes:
        method: The name of the method.
        settings: Plain values that determine the predictions, such as the digest of the weights, and the seeds.
        is_reproducible: Whether the same settings always give the same predictions. If not, the run is never skipped.
    """

    method: str
    settings: Mapping[str, Any]
    is_reproducible: bool = True

    def id(self, *more: object) -> str:
        """Return a digest of the configuration, the version of compbench and any further values."""
        return digest(__version__, self.method, self.settings, *more)[:RUN_ID_DIGITS]


class SavedRun(NamedTuple):
    """The result of one run on one dataset.

    Attributes:
        submission: The predictions.
        path: The submission's file, or None if nothing is saved.
        was_skipped: Whether the run was already finished, so that the submission was read from its file.
    """

    submission: Submission
    path: Path | None
    was_skipped: bool


class _FitHeader(msgspec.Struct):
    held_out: str = NO_FOLD  # The name of the fit's fold.


class _Header(msgspec.Struct):
    """The fields of a submission's file that identify its run. Decoding skips the predictions, so it is fast."""

    method: str
    fingerprint: str
    about: dict[str, Any]
    fits: list[_FitHeader]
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
    """A folder of submissions, saved as `<out>/<dataset>/<method>.json`, in which no file is replaced by default.

    A finished run is recognised by the digest of its settings, which its file holds as `about["run"]`, so the file may
    be renamed or gzipped. If a run with other settings has the method's name, the new one is named `<method> (run 2)`.

    Args:
        out: The folder, or the file if `is_file`. With None, nothing is saved.
        datasets: The datasets that results will be saved for. The output is checked for each of them at once.
        is_file: Whether `out` is the file of a single run.
        overwrite: Whether to repeat finished runs, and replace the files that are there now.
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
        # Only files that exist now may be replaced. Otherwise two runs of one name would overwrite each other.
        self._replaceable = {_file_version(path) for each in datasets for path in self._files(each) if overwrite}

    def find(self, run: RunConfig, dataset: Dataset) -> SavedRun | None:
        """Return the run's saved result, or None if it is not finished.

        Raises:
            CompbenchError: If it is not finished, and `out` is a file that holds something else.
        """
        if run.is_reproducible and not self._overwrite:
            for path in self._files_of_run(run.id(), dataset):
                if submission := _load(path, dataset):
                    return SavedRun(submission, path, was_skipped=True)
        if self._is_file and self._out is not None:
            check_output(self._out, self._overwrite)
        return None

    def find_or_run(
        self,
        run: RunConfig,
        datasets: Sequence[Dataset],
        predict: Callable[[Dataset], Submission],
        all_datasets: Sequence[Dataset] = (),
    ) -> Iterator[SavedRun]:
        """Yield the run's result on each dataset. Where it is not finished, call `predict` and save the result at once.

        Args:
            run: The configuration that `predict` runs.
            datasets: The datasets to yield results for.
            predict: A function that returns the run's submission for a dataset.
            all_datasets: All the run's datasets, if other workers do some of them. The method gets one name on all.
        """
        run_id = run.id() if run.is_reproducible else None
        for dataset in datasets:
            if finished := self.find(run, dataset):
                yield finished
                continue
            submission = predict(dataset)
            run_id = run_id or run.id(_content_digest(submission))
            submission.about["run"] = run_id
            if _is_complete(submission):  # An entry that lacks folds is not ranked, so it may share its name.
                submission.method = self._unused_name(run.method, run_id, all_datasets or datasets)
            yield SavedRun(submission, self._save(submission), was_skipped=False)

    def _unused_name(self, method: str, run_id: str, datasets: Sequence[Dataset]) -> str:
        """Return a method name that no other run has on any of the datasets, as a suite joins its entries by name."""
        own_names, taken = [], set()
        for dataset in datasets:
            for path, header in self._headers_of(dataset):
                if header.run_id == run_id:
                    own_names.append(header.method)
                elif _file_version(path) not in self._replaceable and header.is_complete(dataset):
                    taken.add(header.method)
        return next(name for name in itertools.chain(own_names, numbered_names(method)) if name not in taken)

    def _save(self, submission: Submission) -> Path | None:
        """Save a submission under the first usable path, unless an identical one is saved already."""
        if self._out is None:
            return None
        dataset = submission.dataset
        earlier = self._files_of_run(submission.about["run"], dataset)
        for path in earlier:
            saved = None if _file_version(path) in self._replaceable else _load(path, dataset)
            if saved and _content_digest(saved) == _content_digest(submission):
                return path
        same_method = [
            path
            for path, header in self._headers_of(dataset)
            if (header.method, header.kind, header.folds) == (submission.method, submission.kind, _folds(submission))
            and not (header.sample or submission.is_sample)
        ]
        default = self._out if self._is_file else self._out / dataset.name / _file_name(submission)
        numbered = (default.with_name(f"{number}-{default.name}") for number in itertools.count(2))
        paths = itertools.chain(earlier, same_method, [default], numbered)
        return next(path for path in paths if self._try_to_write(submission, path))

    def _try_to_write(self, submission: Submission, path: Path) -> bool:
        """Write the file and return True, unless it must be kept or another process creates it first."""
        if not path.exists() or _file_version(path) in self._replaceable:
            is_new = not path.exists()
            with suppress(FileExistsError), atomic_path(path) as temporary:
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

    def _files_of_run(self, run_id: str, dataset: Dataset) -> list[Path]:
        return [path for path, header in self._headers_of(dataset) if header.run_id == run_id]

    def _headers_of(self, dataset: Dataset) -> list[tuple[Path, _Header]]:
        headers = ((path, self._header(path)) for path in self._files(dataset))
        return [(path, header) for path, header in headers if header and header.fingerprint == dataset.fingerprint]

    def _header(self, path: Path) -> _Header | None:
        if (version := _file_version(path)) not in self._headers:
            try:
                self._headers[version] = msgspec.json.decode(read_text(path, MAX_SUBMISSION_BYTES), type=_Header)
            except CompbenchError, msgspec.DecodeError, RecursionError:
                self._headers[version] = None
        return self._headers[version]


def numbered_names(method: str) -> Iterator[str]:
    """Yield `method`, `method (run 2)`, `method (run 3)` and so on."""
    yield method
    for number in itertools.count(2):
        suffix = f" (run {number})"
        yield method[: MAX_METHOD_LENGTH - len(suffix)] + suffix


def _file_version(path: Path) -> tuple[Path, int]:
    """Return a key that changes when the file does."""
    return path.absolute(), path.stat().st_mtime_ns


def _load(path: Path, dataset: Dataset) -> Submission | None:
    try:
        submission = read_submission(path, Catalog(dataset.folder))
    except CompbenchError:
        return None
    submission.dataset = dataset
    return submission


def _content_digest(submission: Submission) -> str:
    """Return a digest of a submission's predictions and metadata."""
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
    return f"{safe_file_name(' '.join(words)) or 'run'}.json"
