"""One method's predictions on one dataset, checked as they are added."""

import gzip
import operator
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError, quoted
from compbench.benchmark.files import PathLike, write_whole
from compbench.benchmark.slots import Place, Slots, encode_slots

FORMAT = 1
MAX_FITS = 10_000
MAX_METHOD_LENGTH = 200


class Fit(NamedTuple):
    """What one model, trained on one fold with one seed, said about each test pair, in the dataset's order."""

    fold: str
    held_out: tuple[int, ...]
    seed: int
    support: Slots
    operation: Slots


def _entry(position: int) -> str:
    return f"entry {position} (counting from 0)"


class Submission:
    """Collects fits with `add`; then `save` it, or pass it to `compbench.score`."""

    def __init__(self, dataset: Dataset, method: str, about: Mapping[str, Any] | None = None) -> None:
        self.dataset = dataset
        self.method = unicodedata.normalize("NFC", method.strip())
        self.about = dict(about or {})
        self._fits: dict[tuple[int, int], Fit] = {}
        self._last_ids = dataset.test_ids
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

    def add(
        self,
        held_out: str,
        ids: Iterable[str],
        support: Iterable[Any],
        operation: Iterable[Any],
        *,
        seed: int = 0,
        place: Place = _entry,
    ) -> None:
        """Add a fit of the fold `held_out`. The slots line up with `ids`, and may be lists, arrays or tensors."""
        fold = self.dataset.fold_name(held_out)
        key = list(self.dataset.held_out).index(fold), operator.index(seed)
        name = f"fit {fold}, seed {seed}"
        if key in self._fits:
            raise CompbenchError(f"{name} is given twice. Remove one, or give each its own seed.")
        if len(self._fits) == MAX_FITS:
            raise CompbenchError(f"there are more than {MAX_FITS:,} fits, which is the limit.")
        try:
            order = self._order(_as_list(ids), place)
            self._fits[key] = Fit(
                fold,
                self.dataset.held_out[fold],
                key[1],
                _aligned("support", _as_list(support), order, place),
                _aligned("operation", _as_list(operation), order, place),
            )
        except CompbenchError as error:
            raise CompbenchError(f"{name}: {error}") from None

    def save(self, path: PathLike) -> Path:
        """Write JSON, gzipped if the name ends in `.gz`."""
        path, content = Path(path), self.to_json()
        write_whole(path, gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)
        return path

    def to_json(self) -> bytes:
        """Return what `save` writes, before any compression."""
        return msgspec.json.encode(
            {
                "format": FORMAT,
                "method": self.method,
                "dataset": self.dataset.name,
                "fingerprint": self.dataset.fingerprint,
                "about": self.about,
                "ids": self.dataset.test_ids,
                "fits": [
                    {
                        "held_out": fit.fold,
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
            self._last_order = _locate(ids, self.dataset, place)
            self._last_ids = list(ids)
        return self._last_order


def _as_list(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, list) and not (values and hasattr(values[0], "tolist")):
        return values
    if hasattr(values, "tolist"):
        return list(values.tolist())
    # A tensor hashes by identity, so its plain value is what tells slots apart.
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _locate(ids: Sequence[str], dataset: Dataset, place: Place) -> NDArray[np.intp]:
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
    if len(ids) < len(order):
        raise CompbenchError(
            f"{len(order) - len(ids):,} of {len(order):,} test ids are missing, such as "
            f"{dataset.test_ids[order.index(-1)]!r}. Every fit predicts the whole test split, seen cells too."
        )
    return np.array(order)


def _aligned(axis: str, values: list[Any], order: NDArray[np.intp], place: Place) -> Slots:
    if len(values) != len(order):
        raise CompbenchError(f"{axis} has {len(values):,} slots for {len(order):,} ids. Give one for each id.")
    try:
        names, codes = encode_slots(values, place)
    except CompbenchError as error:
        raise CompbenchError(f"in {axis}, {error}") from None
    return Slots(names, codes[order])


def _spelled(slots: Slots) -> list[Any]:
    return [slots.names[code] for code in slots.codes.tolist()]
