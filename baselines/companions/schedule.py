"""The learning rate of the models that are trained without labels."""

import math

WARM_SHARE = 0.1


def warm_cosine(step: int, steps: int) -> float:
    """A factor that rises to 1 over the first tenth of the steps, and then falls to 0."""
    warm = WARM_SHARE * steps + 1
    return min((step + 1) / warm, (1 + math.cos(math.pi * max(0, step - warm) / max(1, steps - warm))) / 2)
