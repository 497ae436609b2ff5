"""One method's predictions on one dataset, which are validated as they are added."""

import gzip
import operator
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.folds import FoldCells
from compbench.benchmark.submissions.predictions import AxisPredictions, DescribePosition, encode_answers, encode_slots
from compbench.utils.errors import CompbenchError, quoted, unknown_name_message
from compbench.utils.files import PathLike, write_atomically

Kind = Literal["trained", "zero-shot", "few-shot"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NO_FOLD = "all"  # The fold name that zero-shot answers are filed under. It holds nothing out.

TRAINED_FORMAT = 1
BY_NAME_FORMAT = 2  # Adds `kind`. Older releases must refuse these files, or they would remap the answers.
MAX_FITS = 10_000
MAX_METHOD_LENGTH = 200

_GZIP_LEVEL = 6


class Fit(NamedTuple):
    """The predictions of one model that was trained on one fold with one seed, in the order of `Submission.ids`."""

    fold: str
    held_out_cells: tuple[int, ...]
    seed: int
    support: AxisPredictions
    operation: AxisPredictions


def _describe_entry(position: int) -> str:
    return f"entry {position} (counting from 0)"


class Submission:
    """A submission collects one method's predictions on one dataset.

    Call `add` once for each fold and seed. Then `save` the submission, or pass it to `compbench.score`.

    Args:
        dataset: The dataset whose test pairs are predicted.
        method: The name of the method, as the leaderboard will show it.
        about: Any JSON values that describe the method.
        kind: "trained" for a readout, whose slots are anonymous. "zero-shot" and "few-shot" answers are scored by name.
        sample: The ids of the test pairs that are answered, if not all are. Such a submission is never ranked, and
            cannot be of the kind "trained".

    Attributes:
        ids: The ids of the pairs that each fit predicts, in the dataset's order.
        positions: The position of each of `ids` in the test split.

    Example:
        This oracle copies the true labels, so it gets a perfect score.

        >>> dataset = compbench.open_dataset("data/mujoco")
        >>> submission = compbench.Submission(dataset, "oracle")
        >>> for fold in dataset.folds:
        ...     submission.add(fold.held_out, fold.test.ids, fold.test.supports, fold.test.operations)
        >>> compbench.score(submission).score
        1.0
        >>> submission.save("oracle.json").name
        'oracle.json'
    """

    def __init__(
        self,
        dataset: Dataset,
        method: str,
        about: Mapping[str, Any] | None = None,
        *,
        kind: Kind = "trained",
        sample: Iterable[str] | None = None,
    ) -> None:
        if kind not in KINDS:
            raise CompbenchError(unknown_name_message("kind", str(kind), KINDS))
        if kind == "trained" and sample is not None:
            raise CompbenchError("only zero-shot and few-shot answers can be given for a sample of the test pairs.")
        self.dataset, self.kind = dataset, kind
        self.positions = np.arange(len(dataset.test_ids))
        if sample is not None:
            self.positions = np.flatnonzero(_locate(_as_list(sample), dataset, _describe_entry) >= 0)
            if not len(self.positions):
                raise CompbenchError("the sample has no pairs.")
        self.ids = [dataset.test_ids[position] for position in self.positions.tolist()]
        self.method = unicodedata.normalize("NFC", method.strip())
        self.about = dict(about or {})
        self._fits: dict[tuple[int, int], Fit] = {}
        self._last_ids = self.ids
        self._last_order = np.arange(len(self._last_ids))
        if not 0 < len(self.method) <= MAX_METHOD_LENGTH or not self.method.isprintable():
            raise CompbenchError(
                f"the method's name must be one line of 1 to {MAX_METHOD_LENGTH} characters, not {quoted(method)}."
            )

    def __repr__(self) -> str:
        return f"<Submission {self.method!r} on {self.dataset.name}: {len(self._fits)} fits>"

    @property
    def fits(self) -> list[Fit]:
        """The fits that have been added, sorted by fold and then by seed."""
        return [self._fits[key] for key in sorted(self._fits)]

    @property
    def folds(self) -> FoldCells:
        """The folds that a complete submission has, with their held-out cells."""
        return {NO_FOLD: ()} if self.kind == "zero-shot" else self.dataset.fold_cells

    @property
    def is_sample(self) -> bool:
        """Whether the submission covers only some of the test pairs."""
        return len(self.ids) < len(self.dataset.test_ids)

    def add(
        self,
        held_out: str | None,
        ids: Iterable[str],
        support: Iterable[Any],
        operation: Iterable[Any],
        *,
        seed: int = 0,
        describe_position: DescribePosition = _describe_entry,
    ) -> None:
        """Add one model's predictions on one fold.

        Args:
            held_out: The name of the fold, or None for zero-shot answers.
            ids: The id of each test pair, in any order.
            support: The predicted support for each id, as a list, an array or a tensor. A trained readout gives slots,
                which are integers or strings. Zero-shot and few-shot answers are names.
            operation: The predicted operation for each id, in the same form.
            seed: The training seed, which distinguishes the fits of one fold.
            describe_position: A function that turns a position in `ids` into text such as "line 12", for errors.

        Raises:
            CompbenchError: If the fold is unknown, the fit was already added, an id is missing, unknown or repeated,
                or a slot is invalid. The submission is then left unchanged.
        """
        if self.kind == "zero-shot" and held_out is not None:
            raise CompbenchError(
                f"zero-shot answers have no folds, but these have held_out {quoted(held_out)}. "
                "Give one answer for each pair, or score them as few-shot."
            )
        if self.kind != "zero-shot" and held_out is None:
            raise CompbenchError('a fit has no `held_out`. Name its fold, or give the submission the kind "zero-shot".')
        fold = NO_FOLD if held_out is None else self.dataset.fold_name(held_out)
        key = list(self.folds).index(fold), operator.index(seed)
        name = f"seed {seed}" if held_out is None else f"fit {fold}, seed {seed}"
        if key in self._fits:
            raise CompbenchError(f"{name} is given twice. Remove one, or give each its own seed.")
        if len(self._fits) == MAX_FITS:
            raise CompbenchError(f"there are more than {MAX_FITS:,} fits, which is the limit.")
        try:
            order = self._positions_in(_as_list(ids), describe_position)
            self._fits[key] = Fit(
                fold,
                self.folds[fold],
                key[1],
                self._encode_axis("support", _as_list(support), order, describe_position),
                self._encode_axis("operation", _as_list(operation), order, describe_position),
            )
        except CompbenchError as error:
            raise CompbenchError(f"{name}: {error}") from None

    def save(self, path: PathLike) -> Path:
        """Write the submission as JSON, replacing any file at that path.

        Args:
            path: The file to write. It is gzipped if its name ends in `.gz`.

        Returns:
            The path of the file.
        """
        path, content = Path(path), self.to_json()
        write_atomically(path, gzip.compress(content, _GZIP_LEVEL, mtime=0) if path.suffix == ".gz" else content)
        return path

    def subset(self, ids: Iterable[str]) -> Submission:
        """Restrict zero-shot or few-shot answers to some of their pairs.

        Args:
            ids: The ids of the pairs to keep.

        Returns:
            A new submission whose sample is those pairs.
        """
        subset = Submission(self.dataset, self.method, self.about, kind=self.kind, sample=ids)
        if not np.isin(subset.positions, self.positions).all():
            raise CompbenchError("some of these ids are not in the submission's sample.")
        kept = np.searchsorted(self.positions, subset.positions)
        for key, fit in self._fits.items():
            support, operation = (AxisPredictions(names, codes[kept]) for names, codes in (fit.support, fit.operation))
            subset._fits[key] = fit._replace(support=support, operation=operation)
        return subset

    def to_json(self) -> bytes:
        """Return the JSON that `save` writes, before any compression."""
        by_name = {"format": BY_NAME_FORMAT, "kind": self.kind, "sample": self.is_sample}
        return msgspec.json.encode(
            {
                **({"format": TRAINED_FORMAT} if self.kind == "trained" else by_name),
                "method": self.method,
                "dataset": self.dataset.name,
                "fingerprint": self.dataset.fingerprint,
                "about": self.about,
                "ids": self.ids,
                "fits": [
                    {
                        **({} if self.kind == "zero-shot" else {"held_out": fit.fold}),
                        "seed": fit.seed,
                        "support": _decoded(fit.support),
                        "operation": _decoded(fit.operation),
                    }
                    for fit in self.fits
                ],
            }
        )

    def _positions_in(self, ids: list[str], describe_position: DescribePosition) -> NDArray[np.intp]:
        """Return the position in `ids` of each of the submission's pairs.

        The last result is cached, because all fits nearly always list their ids in the same order.
        """
        if ids != self._last_ids:
            order = _locate(ids, self.dataset, describe_position)[self.positions]
            if len(missing := np.flatnonzero(order < 0)):
                advice = "Every fit must predict the whole test split, including the seen cells."
                raise CompbenchError(
                    f"{len(missing):,} of {len(order):,} test ids are missing, such as {self.ids[missing[0]]!r}. "
                    + (advice if self.kind == "trained" else "List every pair, with empty answers if necessary.")
                )
            if len(ids) > len(order):
                raise CompbenchError(f"{len(ids) - len(order):,} of the ids are not in the submission's sample.")
            self._last_ids, self._last_order = list(ids), order
        return self._last_order

    def _encode_axis(
        self, axis: str, values: list[Any], order: NDArray[np.intp], describe_position: DescribePosition
    ) -> AxisPredictions:
        if len(values) != len(order):
            raise CompbenchError(f"{axis} has {len(values):,} slots for {len(order):,} ids. Give one for each id.")
        valid_names = self.dataset.grid.supports if axis == "support" else self.dataset.grid.operations
        try:
            if self.kind == "trained":
                names, codes = encode_slots(values, describe_position)
            else:
                names, codes = encode_answers(values, valid_names)
        except CompbenchError as error:
            raise CompbenchError(f"in {axis}, {error}") from None
        return AxisPredictions(names, codes[order])


def _as_list(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, list) and not (values and hasattr(values[0], "tolist")):
        return values
    if hasattr(values, "tolist"):
        return list(values.tolist())
    # Tensors hash by identity, so equal slots would count as different ones unless converted.
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _locate(ids: Sequence[str], dataset: Dataset, describe_position: DescribePosition) -> NDArray[np.intp]:
    """Return the position in `ids` of each test pair of the dataset, or -1 if it is absent."""
    order = [-1] * len(dataset.test_ids)
    for position, given in enumerate(ids):
        pair = dataset.test_positions.get(str(given).strip().casefold())
        if pair is None:
            raise CompbenchError(
                f"the id {quoted(given)} at {describe_position(position)} is not a test pair of {dataset.name}. "
                "Predict on that dataset's test split, and give each pair's id (`__key__`)."
            )
        if order[pair] >= 0:
            raise CompbenchError(
                f"the id {quoted(given)} is repeated, at {describe_position(order[pair])} and at "
                f"{describe_position(position)}. Give each test pair once in a fit, "
                "and each fit of a fold its own seed."
            )
        order[pair] = position
    return np.array(order)


def _decoded(predictions: AxisPredictions) -> list[Any]:
    return [predictions.names[code] for code in predictions.codes.tolist()]
