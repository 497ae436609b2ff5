"""Random numbers that are the same on every machine and in every Python version."""

from collections.abc import Sequence
from random import Random


def seeded_rng(*identity: object) -> Random:
    """Return a random generator that is seeded by its arguments.

    Python guarantees that `random` and `uniform` give the same stream in every version, which numpy does not.
    """
    return Random("/".join(map(str, identity)))


def pick[T](rng: Random, options: Sequence[T]) -> T:
    """Choose one option uniformly.

    `Random.choice` is avoided because its result may change between Python versions.
    """
    return options[int(rng.random() * len(options))]


def between(rng: Random, low: float, high: float) -> float:
    """Draw a number uniformly from a range, and round it to three decimals."""
    return round(rng.uniform(low, high), 3)
