"""Finding the tokens whose norms are outliers."""

import msgspec
import numpy as np
from numpy.typing import NDArray

MIN_RATIO = 2.0
N_DEVIATIONS = 6.0
_MAD_TO_DEVIATION = 1.4826


class LayerNorms(msgspec.Struct, frozen=True):
    """Statistics of one layer's token norms. A token is an outlier if its norm is above `cutoff`."""

    median: float
    percentile_99: float
    highest: float
    cutoff: float
    outlier_share: float


def outlier_cutoff(norms: NDArray[np.float32]) -> float:
    """Return the cutoff: six robust deviations above the median log norm, and at least twice the median norm.

    Norms differ a hundredfold between models and layers, so the paper's fixed cutoff of 150 suits only its own model.
    """
    logs = np.log(norms.clip(min=1e-12))
    median = np.median(logs)
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(logs - median))
    return float(np.exp(median + max(np.log(MIN_RATIO), N_DEVIATIONS * deviation)))


def summarise_norms(norms: NDArray[np.float32]) -> LayerNorms:
    """Return the statistics of one layer's token norms."""
    median, percentile_99, highest = np.percentile(norms, [50, 99, 100]).tolist()
    cutoff = outlier_cutoff(norms)
    return LayerNorms(median, percentile_99, highest, cutoff, float((norms > cutoff).mean()))
