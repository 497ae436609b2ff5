"""Entries, which are scored submissions in the form that the leaderboard publishes."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from compbench.benchmark.scoring.by_name import NamedResult
from compbench.benchmark.scoring.by_slot import Result
from compbench.benchmark.scoring.estimates import Bootstrap, FoldResamples
from compbench.benchmark.scoring.score import score_submission
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.leaderboard.ranking.mistakes import Mistake, sample_mistakes
from compbench.utils.errors import CompbenchError

SUPERVISIONS = ("axis labels", "flat labels", "masks")
MIN_REPEATS = 3
DECIMALS, PRIVATE_DECIMALS = 3, 2
MISTAKES_PER_ENTRY = 8

# Release 0.2.0 put the layer in the encoder's name, and did not mark its two controls.
_LAYER_IN_NAME = re.compile(r" layer (-?\d{1,4})\b")
_UNMARKED_CONTROLS = ("pixels", "random-vit")


@dataclass(frozen=True, kw_only=True)
class BaseEntry:
    """A method's score and rank on a dataset or on a suite.

    Attributes:
        method: The name of the method.
        kind: "trained", "zero-shot" or "few-shot". Each kind is ranked separately.
        score: Its score, which is rounded if the test is private.
        interval: The 95% confidence interval of the score.
        seeds: The number of seeds in the fold that has the fewest.
        repeats: The same number, counting fits with identical predictions only once.
        rank: The position by score, or None for an entry that is not ranked.
        rank_range: The best and the worst rank that the paired tests allow.
        beaten_by: The methods whose score is significantly higher.
        is_private: Whether the score comes from a private test.
        about: The submitter's metadata. It is not checked, so the properties below ignore values of the wrong type.
        bootstrap: The sampling distribution of the score, for paired tests.
    """

    method: str
    kind: Kind
    score: float
    interval: tuple[float, float]
    seeds: int
    repeats: int
    rank: int | None = None
    rank_range: tuple[int, int] | None = None
    beaten_by: frozenset[str] = field(default=frozenset(), repr=False)
    is_private: bool = field(repr=False)
    about: dict[str, Any] = field(repr=False)
    bootstrap: Bootstrap = field(repr=False)

    @property
    def encoder(self) -> str | None:
        """Return the name of the encoder, if the submitter states one."""
        return _LAYER_IN_NAME.sub("", self._stated_text("encoder")) or None

    @property
    def readout(self) -> str | None:
        """Return the name of the readout, if the submitter states one."""
        return self._stated_text("readout") or None

    @property
    def layer(self) -> int | None:
        """Return the encoder layer that was read, if the submitter states one."""
        in_name = _LAYER_IN_NAME.search(self._stated_text("encoder"))
        return int(in_name[1]) if in_name else self._stated_integer("layer")

    @property
    def has_chosen_layer(self) -> bool:
        """Return whether the submitter picked the layer, instead of leaving that to the readout."""
        return self.method_without_layer != self.method

    @property
    def method_without_layer(self) -> str:
        """Return the method's name without any "layer N"."""
        return _LAYER_IN_NAME.sub("", self.method)

    @property
    def parameters(self) -> int | None:
        """Return the number of the encoder's parameters, if the submitter states it."""
        count = self._stated_integer("parameters")
        return count if count is None or count >= 0 else None

    @property
    def description(self) -> str:
        """Return the submitter's description of the method, as one line that may be empty."""
        return self._stated_text("description")

    @property
    def is_control(self) -> bool:
        """Return whether the entry is a control, such as a method with no pretrained encoder."""
        return self.about.get("control") is True or self.encoder in _UNMARKED_CONTROLS

    @property
    def supervision(self) -> str:
        """Return the supervision that training used: one of `SUPERVISIONS`, "other" or "not stated"."""
        stated = " ".join(re.sub("[_-]", " ", str(self.about.get("supervision") or "")).casefold().split())
        return stated if stated in SUPERVISIONS else "other" if stated else "not stated"

    @property
    def has_few_repeats(self) -> bool:
        """Return whether there are too few repeats to estimate the variance between seeds."""
        return self.repeats < MIN_REPEATS and self.kind != "zero-shot"  # Zero-shot has no training noise.

    @property
    def decimals(self) -> int:
        """Return the number of decimals with which the entry's metrics are shown."""
        return PRIVATE_DECIMALS if self.is_private else DECIMALS

    def _stated_text(self, key: str) -> str:
        value = self.about.get(key)
        return "".join(filter(str.isprintable, " ".join(value.split()))) if isinstance(value, str) else ""

    def _stated_integer(self, key: str) -> int | None:
        value = self.about.get(key)
        return value if type(value) is int and abs(value) < 2**63 else None


@dataclass(frozen=True, kw_only=True)
class Entry(BaseEntry):
    """A method's entry on one dataset.

    Attributes:
        result: All the metrics. For a private test, it has only the rounded overall ones.
        file: The submission's path within its folder, or None if it was given in memory.
        sha256: The checksum of that file, or None.
        folds: The resampled score of each fold, from which a suite's interval is computed.
        mistakes: A few test pairs that the method got wrong. It is empty for a private test.
    """

    result: Result | NamedResult = field(repr=False)
    file: str | None
    sha256: str | None = field(repr=False)
    folds: list[FoldResamples] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class SuiteEntry(BaseEntry):
    """A method's entry on a suite. Its `about` has the metadata that is the same on all the datasets.

    Attributes:
        entries: The method's entry on each dataset, in the suite's order.
    """

    entries: list[Entry] = field(repr=False)


def make_entry(submission: Submission, file: str | None = None, sha256: str | None = None) -> Entry:
    """Score a submission and return its entry. For a private test, keep only what may be published."""
    scored, is_private = score_submission(submission), submission.dataset.manifest.is_private
    if is_private and submission.is_sample:
        raise CompbenchError("a sample of a private test cannot be ranked, because its score would reveal labels.")
    result = _redacted(scored.result()) if is_private else scored.result()
    return Entry(
        method=result.method,
        kind=result.kind,
        score=result.score,
        interval=result.intervals["score"],
        seeds=min(map(len, result.seeds.values())),
        repeats=result.repeats,
        is_private=is_private,
        about=result.about,
        bootstrap=scored.bootstrap("score", scored.folds),
        result=result,
        file=file,
        sha256=sha256,
        folds=[fold["score"] for fold in scored.folds.values()],
        mistakes=[] if is_private else sample_mistakes(scored, MISTAKES_PER_ENTRY),
    )


def round_private(value: float) -> float:
    """Round a metric of a private test to the precision that may be published."""
    return round(value, PRIVATE_DECIMALS) + 0.0  # Adding 0 turns −0.0 into 0.0, so that the sign leaks nothing.


def _redacted(result: Result | NamedResult) -> Result | NamedResult:
    """Round the overall metrics and drop the rest, from which crafted entries could recover the test labels."""
    dropped: dict[str, Any] = {"when_held_out": {}, "permuted_names": []} if isinstance(result, Result) else {}
    return msgspec.structs.replace(
        result,
        **{metric: round_private(getattr(result, metric)) for metric in result.intervals},
        **dropped,
        intervals={name: (round_private(low), round_private(high)) for name, (low, high) in result.intervals.items()},
        cells={},
        confusion={},
    )
