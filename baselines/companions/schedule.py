"""The learning rate schedule of the models that are trained without labels."""

import math

WARMUP_SHARE = 0.1


def warmup_cosine(step: int, steps: int) -> float:
    """Return the learning rate's factor: a linear warm-up to 1, then a cosine decay to 0."""
    warmup = WARMUP_SHARE * steps + 1
    decay = (1 + math.cos(math.pi * max(0, step - warmup) / max(1, steps - warmup))) / 2
    return min((step + 1) / warmup, decay)
