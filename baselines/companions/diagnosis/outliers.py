"""Finding tokens of outlying norm."""

import msgspec
import numpy as np
from numpy.typing import NDArray

MIN_RATIO = 2.0
DEVIATIONS = 6.0
_MAD_TO_DEVIATION = 1.4826


class LayerNorms(msgspec.Struct, frozen=True):
    median: float
    percentile_99: float
    highest: float
    cutoff: float
    outlier_share: float


def cutoff_of(norms: NDArray[np.float32]) -> float:
    """Six robust deviations above the median of the log norms, and at least twice the median.

    Norms differ a hundredfold between models and layers, so the paper's 150 suits only its own.
    """
    logs = np.log(norms.clip(min=1e-12))
    median = np.median(logs)
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(logs - median))
    return float(np.exp(median + max(np.log(MIN_RATIO), DEVIATIONS * deviation)))


def summarise(norms: NDArray[np.float32]) -> LayerNorms:
    median, percentile_99, highest = np.percentile(norms, [50, 99, 100]).tolist()
    cutoff = cutoff_of(norms)
    return LayerNorms(median, percentile_99, highest, cutoff, float((norms > cutoff).mean()))
