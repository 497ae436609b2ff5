"""These records hold the results of an audit."""

from collections import Counter, defaultdict
from typing import NamedTuple

MAX_EXAMPLES = 5

Fault = tuple[str, str]
"""The name of the check that failed, and a description of what is wrong."""


class Check(NamedTuple):
    """The outcome of one check."""

    name: str
    summary: str
    n_faults: int
    faults: list[str]
    """Descriptions of the first few faults."""


class Audit(NamedTuple):
    """The result of `verify`.

    Attributes:
        checks: The outcome of each check. It has the check's `name`, a `summary` of what was checked, and `faults`,
            which describes the first few problems that were found.
    """

    checks: list[Check]

    @property
    def passed(self) -> bool:
        """Whether no check found a fault."""
        return not any(check.n_faults for check in self.checks)


class Findings:
    """A collector that counts the faults of each check, and keeps the first few as examples."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, check: str, fault: str) -> None:
        """Record one fault under the name of a check."""
        self._counts[check] += 1
        if self._counts[check] <= MAX_EXAMPLES:
            self._examples[check].append(fault)

    def merge(self, other: Findings) -> None:
        """Add the faults that another collector has recorded."""
        self._counts += other._counts
        for check, faults in other._examples.items():
            self._examples[check] = (self._examples[check] + faults)[:MAX_EXAMPLES]

    def audit(self, summaries: dict[str, str]) -> Audit:
        """Return the finished audit, given the summary of every check by its name."""
        assert self._counts.keys() <= summaries.keys(), "a fault would go unreported"
        return Audit([Check(name, text, self._counts[name], self._examples[name]) for name, text in summaries.items()])
