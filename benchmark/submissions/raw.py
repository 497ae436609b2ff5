"""The contents of a submission file after parsing, and before validation against a dataset."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compbench.benchmark.submissions.predictions import DescribePosition, normalise_value
from compbench.benchmark.submissions.submission import Kind
from compbench.utils.errors import CompbenchError, quoted

Scalar = int | float | str | None
"""One value in a submission file."""


class RawFit(NamedTuple):
    """One fit as a file gives it. The fields are the arguments of `Submission.add`."""

    held_out: str | None
    seed: int
    ids: list[str]
    support: list[Any]
    operation: list[Any]
    describe_position: DescribePosition


@dataclass(frozen=True)
class RawSubmission:
    """The fits in a file, and whatever else it states. A table states nothing but its fits."""

    fits: list[RawFit]
    method: str | None = None
    dataset: str | None = None
    fingerprint: str | None = None
    about: dict[str, Any] = field(default_factory=dict)
    kind: Kind | None = None
    is_sample: bool = False


def parse_seed(value: Scalar, where: str) -> int:
    """Parse a seed as an integer. `where` names its location in the file, for the error message."""
    seed = normalise_value(str(value))
    if not isinstance(seed, int):
        raise CompbenchError(f"the seed at {where} is {quoted(value)}. Give a whole number.")
    return seed
