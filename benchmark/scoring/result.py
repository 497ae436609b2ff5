"""The base classes that trained readouts and answers by name share: a result, and the scored fits behind it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from compbench.benchmark.scoring.estimates import Bootstrap, FoldResamples, Resamples, mean_over_folds
from compbench.benchmark.scoring.groups import count_groups
from compbench.benchmark.scoring.metrics import Definition, MappedPredictions
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.formatting import format_interval, html_table

_SIGNED_METRICS = {"laundering_gap"}  # These range from −1 to 1, and all others from 0 to 1.


class BaseResult(msgspec.Struct, frozen=True, kw_only=True):
    """The fields and methods that `Result` and `NamedResult` share. `Result` describes the fields.

    Keyword-only fields come last in a struct, so the metrics that a subclass adds come first in its JSON.
    """

    intervals: dict[str, tuple[float, float]]
    kind: Kind
    method: str
    dataset: str
    fingerprint: str
    about: dict[str, Any]
    supports: tuple[str, ...]
    operations: tuple[str, ...]
    complete: bool
    missing_folds: list[str]
    seeds: dict[str, list[int]]
    repeats: int
    test_scenes: int
    test_groups: int
    test_pairs: int

    @property
    def definitions(self) -> dict[str, Definition]:
        """The heading and the meaning of each metric to show, by the metric's name."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as built-in values, with the same keys as `compbench score --json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def metric_rows(self) -> list[list[str]]:
        """Return the name, value, interval and meaning of each metric, as text."""
        return [[name, *self._format_metric(name), each.meaning] for name, each in self.definitions.items()]

    def __repr__(self) -> str:
        score, interval = self._format_metric("score")
        return f"<Result of {self._title()}: score {score} ({interval})>"

    def _repr_html_(self) -> str:
        rows = [["metric", "value", "95% interval", "meaning"], *self.metric_rows()]
        return html_table(self._title(), rows, "<><<")

    def _format_metric(self, name: str) -> tuple[str, str]:
        return f"{getattr(self, name):z.3f}", format_interval(self.intervals[name])

    def _title(self) -> str:
        parts = [f"{self.method} on {self.dataset}"]
        if self.kind != "trained":
            parts.append(self.kind)
        if not self.complete:
            parts.append("incomplete")
        return ", ".join(parts)


class ScoredSubmission(ABC):
    """The metrics of every fit of a submission, on every resample of the test scenes.

    Attributes:
        submission: The submission that was scored.
        n_groups: The number of groups of test scenes that it covers.
        folds: The resampled metrics, by fold and then by metric. A subclass computes them.
        mapped_predictions: The mapped predictions of each of the submission's fits. A subclass computes them.
    """

    folds: dict[str, dict[str, FoldResamples]]
    mapped_predictions: list[MappedPredictions]

    def __init__(self, submission: Submission) -> None:
        self.submission, self._fits = submission, submission.fits
        if not self._fits:
            raise CompbenchError("the submission has no predictions. Add them with `Submission.add`.")
        self.n_groups = count_groups(submission.dataset, submission.positions)
        self._fits_of_fold: dict[str, list[int]] = {}
        for position, fit in enumerate(self._fits):
            self._fits_of_fold.setdefault(fit.fold, []).append(position)

    def bootstrap(self, metric: str, folds: Iterable[str]) -> Bootstrap:
        """Return the distribution of a metric's mean over some of the folds."""
        return mean_over_folds([self.folds[name][metric] for name in folds], self.n_groups)

    @abstractmethod
    def result(self) -> BaseResult:
        """Summarise the fits as point estimates and confidence intervals."""

    @abstractmethod
    def _repeat_key(self, position: int) -> Hashable:
        """Return a key for the fit at this position. Fits of one fold with equal keys count as one repeat."""

    def _over_seeds(self, fold: str, by_fit: Sequence[Mapping[str, Resamples]]) -> dict[str, FoldResamples]:
        """Combine the metrics of a fold's fits, which are given in the order of their seeds."""
        first_rows: dict[Hashable, int] = {}
        for row, position in enumerate(self._fits_of_fold[fold]):
            first_rows.setdefault(self._repeat_key(position), row)
        stacked = {metric: np.array([each[metric] for each in by_fit]) for metric in by_fit[0]}
        repeats = list(first_rows.values())
        return {metric: FoldResamples(values.mean(axis=0), values[repeats]) for metric, values in stacked.items()}

    def _result_fields(self) -> dict[str, Any]:
        """Return the overall value of each metric, and the fields of `BaseResult`."""
        submission, dataset = self.submission, self.submission.dataset
        overall = {metric: self.bootstrap(metric, self.folds) for metric in next(iter(self.folds.values()))}
        missing_folds = [name for name in submission.folds if name not in self.folds]
        return {
            **{metric: bootstrap.value for metric, bootstrap in overall.items()},
            "intervals": {
                metric: bootstrap.interval(-1.0 if metric in _SIGNED_METRICS else 0.0)
                for metric, bootstrap in overall.items()
            },
            "kind": submission.kind,
            "method": submission.method,
            "dataset": dataset.name,
            "fingerprint": dataset.fingerprint,
            "about": submission.about,
            "supports": dataset.grid.supports,
            "operations": dataset.grid.operations,
            "complete": not (missing_folds or submission.is_sample),
            "missing_folds": missing_folds,
            "seeds": {name: [self._fits[each].seed for each in self._fits_of_fold[name]] for name in self.folds},
            "repeats": min(len(fold["score"].repeats) for fold in self.folds.values()),
            "test_scenes": len(np.unique(dataset.test_labels.scenes[submission.positions])),
            "test_groups": self.n_groups,
            "test_pairs": len(submission.ids),
        }
