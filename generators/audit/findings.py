"""What an audit found."""

from collections import Counter, defaultdict
from typing import NamedTuple

MAX_EXAMPLES = 5

Fault = tuple[str, str]
"""The name of the check that failed, and a description of what is wrong."""


class Check(NamedTuple):
    name: str
    summary: str
    fault_count: int
    faults: list[str]
    """The first few."""


class Audit(NamedTuple):
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return not any(check.fault_count for check in self.checks)


class Findings:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, check: str, fault: str) -> None:
        self._counts[check] += 1
        if self._counts[check] <= MAX_EXAMPLES:
            self._examples[check].append(fault)

    def merge(self, other: "Findings") -> None:
        self._counts += other._counts
        for check, faults in other._examples.items():
            self._examples[check] = (self._examples[check] + faults)[:MAX_EXAMPLES]

    def audit(self, summaries: dict[str, str]) -> Audit:
        assert self._counts.keys() <= summaries.keys(), "a fault would go unreported"
        return Audit([Check(name, text, self._counts[name], self._examples[name]) for name, text in summaries.items()])
