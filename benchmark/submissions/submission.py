"""One method's predictions on one dataset, checked as they are added."""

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
from compbench.benchmark.submissions.predictions import Place, Slots, encode_names, encode_slots
from compbench.utils.errors import CompbenchError, quoted, unknown_name
from compbench.utils.files import PathLike, write_whole

Kind = Literal["trained", "zero-shot", "few-shot"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NO_FOLD = "all"  # The name of the one part of a zero-shot submission, which holds nothing out.

TRAINED_FORMAT = 1
FORMAT = 2  # Adds `kind`. A release that ignored it would remap the answers, so it has to refuse these files.
MAX_FITS = 10_000
MAX_METHOD_LENGTH = 200


class Fit(NamedTuple):
    """What one model, trained on one fold with one seed, said about each of the submission's `ids`."""

    fold: str
    held_out_cells: tuple[int, ...]
    seed: int
    support: Slots
    operation: Slots


def _entry(position: int) -> str:
    return f"entry {position} (counting from 0)"


class Submission:
    """Collects fits with `add`; then `save` it, or pass it to `compbench.score`.

    Args:
        dataset: The dataset whose test pairs are predicted.
        method: The name of the entry.
        about: Any plain values that describe the method.
        kind: "trained" for a readout with anonymous slots. "zero-shot" and "few-shot" answers are scored by name.
        sample: The ids of the test pairs that are answered, if not all are. Such a submission is never ranked, and
            cannot be of the kind "trained".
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
            raise CompbenchError(unknown_name("kind", str(kind), KINDS))
        if kind == "trained" and sample is not None:
            raise CompbenchError("only zero-shot and few-shot answers can be given for a sample of the test pairs.")
        self.dataset, self.kind = dataset, kind
        self.positions = np.arange(len(dataset.test_ids))
        """Where each of `ids` is in the test split."""
        if sample is not None:
            self.positions = np.flatnonzero(_locate(_as_list(sample), dataset, _entry) >= 0)
            if not len(self.positions):
                raise CompbenchError("the sample has no pairs.")
        self.ids = [dataset.test_ids[position] for position in self.positions.tolist()]
        """The pairs that each fit predicts, in the dataset's order."""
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
        """By fold, then by seed."""
        return [self._fits[key] for key in sorted(self._fits)]

    @property
    def folds(self) -> FoldCells:
        """The folds that a complete submission has, with their held-out cells."""
        return {NO_FOLD: ()} if self.kind == "zero-shot" else self.dataset.fold_cells

    @property
    def is_sample(self) -> bool:
        return len(self.ids) < len(self.dataset.test_ids)

    def add(
        self,
        held_out: str | None,
        ids: Iterable[str],
        support: Iterable[Any],
        operation: Iterable[Any],
        *,
        seed: int = 0,
        place: Place = _entry,
    ) -> None:
        """Add what one model predicted on one fold.

        Args:
            held_out: The name of the fold, or None for zero-shot answers.
            ids: The id of each test pair, in any order.
            support: The slot or the name for each id, as a list, an array or a tensor.
            operation: The same for the other axis.
            seed: Tells the fits of one fold apart.
            place: Says where a position in `ids` is in the user's file, for error messages.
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
            order = self._order(_as_list(ids), place)
            self._fits[key] = Fit(
                fold,
                self.folds[fold],
                key[1],
                self._aligned("support", _as_list(support), order, place),
                self._aligned("operation", _as_list(operation), order, place),
            )
        except CompbenchError as error:
            raise CompbenchError(f"{name}: {error}") from None

    def save(self, path: PathLike) -> Path:
        """Write JSON, gzipped if the name ends in `.gz`."""
        path, content = Path(path), self.to_json()
        write_whole(path, gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)
        return path

    def restricted(self, ids: Iterable[str]) -> "Submission":
        """Return the zero-shot or few-shot answers to some of the pairs."""
        part = Submission(self.dataset, self.method, self.about, kind=self.kind, sample=ids)
        if not np.isin(part.positions, self.positions).all():
            raise CompbenchError("some of these ids are not in the submission's sample.")
        kept = np.searchsorted(self.positions, part.positions)
        for key, fit in self._fits.items():
            support, operation = (Slots(names, codes[kept]) for names, codes in (fit.support, fit.operation))
            part._fits[key] = fit._replace(support=support, operation=operation)
        return part

    def to_json(self) -> bytes:
        """Return what `save` writes, before any compression."""
        by_name = {"format": FORMAT, "kind": self.kind, "sample": self.is_sample}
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
                        "support": _spelled(fit.support),
                        "operation": _spelled(fit.operation),
                    }
                    for fit in self.fits
                ],
            }
        )

    def _order(self, ids: list[str], place: Place) -> NDArray[np.intp]:
        """Where in `ids` each test pair is. Fits nearly always share one list, so the last is remembered."""
        if ids != self._last_ids:
            order = _locate(ids, self.dataset, place)[self.positions]
            if len(missing := np.flatnonzero(order < 0)):
                advice = "Every fit predicts the whole test split, seen cells too."
                raise CompbenchError(
                    f"{len(missing):,} of {len(order):,} test ids are missing, such as {self.ids[missing[0]]!r}. "
                    + (advice if self.kind == "trained" else "List every pair, with empty answers where it has none.")
                )
            if len(ids) > len(order):
                raise CompbenchError(f"{len(ids) - len(order):,} of the ids are not in the submission's sample.")
            self._last_ids, self._last_order = list(ids), order
        return self._last_order

    def _aligned(self, axis: str, values: list[Any], order: NDArray[np.intp], place: Place) -> Slots:
        if len(values) != len(order):
            raise CompbenchError(f"{axis} has {len(values):,} slots for {len(order):,} ids. Give one for each id.")
        known = self.dataset.grid.supports if axis == "support" else self.dataset.grid.operations
        try:
            names, codes = encode_slots(values, place) if self.kind == "trained" else encode_names(values, known)
        except CompbenchError as error:
            raise CompbenchError(f"in {axis}, {error}") from None
        return Slots(names, codes[order])


def _as_list(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, list) and not (values and hasattr(values[0], "tolist")):
        return values
    if hasattr(values, "tolist"):
        return list(values.tolist())
    # A tensor hashes by identity, so its plain value is what tells slots apart.
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _locate(ids: Sequence[str], dataset: Dataset, place: Place) -> NDArray[np.intp]:
    """Return where in `ids` each test pair is, or −1."""
    order = [-1] * len(dataset.test_ids)
    for position, given in enumerate(ids):
        pair = dataset.test_positions.get(str(given).strip().casefold())
        if pair is None:
            raise CompbenchError(
                f"the id {quoted(given)} at {place(position)} is not a test pair of {dataset.name}. "
                "Predict on the test split of this very dataset, and give each pair's id (`__key__`)."
            )
        if order[pair] >= 0:
            raise CompbenchError(
                f"the id {quoted(given)} is repeated, at {place(order[pair])} and at {place(position)}. "
                "Give each test pair once in a fit, and each fit of a fold its own seed."
            )
        order[pair] = position
    return np.array(order)


def _spelled(slots: Slots) -> list[Any]:
    return [slots.names[code] for code in slots.codes.tolist()]
