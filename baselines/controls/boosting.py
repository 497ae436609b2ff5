"""The `pixel-difference` control: gradient boosting on hand-crafted features of the blobs of change."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from compbench.baselines.controls.blobs import Blobs, Classes
from compbench.baselines.controls.changes import MAX_BLOBS
from compbench.baselines.controls.descriptors import describe

__all__ = ["describe", "fit_and_predict"]

NOT_A_SUPPORT = -1
PROBABILITY_FLOOR = 0.01


def fit_and_predict(
    train: Blobs, supports: Classes, operations: Classes, test: Blobs, seed: int
) -> tuple[Classes, Classes]:
    """Train on the labelled pairs, and predict each test pair's jointly most likely blob, support and operation."""
    (shape, change), (test_shape, test_change) = train.features, test.features
    is_target, pair = _find_targets(train, supports, operations, seed), np.nonzero(train.is_present)[0]
    # A blob that is not the labelled edit is a negative example for every support.
    blob_supports = np.where(is_target[train.is_present], supports[pair], NOT_A_SUPPORT)
    support = log_expit(_logits(shape[train.is_present], blob_supports, operations[pair], test_shape, seed))
    operation = log_softmax(log_expit(_logits(change[is_target], operations, supports, test_change, seed)), axis=-1)
    blob = np.where(test.is_present, support.max(axis=-1) + operation.max(axis=-1), -np.inf).argmax(axis=1)
    chosen = np.arange(len(blob)), blob
    return support[chosen].argmax(axis=-1), operation[chosen].argmax(axis=-1)


def _find_targets(train: Blobs, supports: Classes, operations: Classes, seed: int) -> NDArray[np.bool_]:
    """Guess which blob of each training pair is the labelled edit, as a mask of shape (pairs, MAX_BLOBS).

    No region mask is used. The guess is the blob whose out-of-bag predictions agree best with the pair's labels.
    """
    likelihood, pair = train.is_present.astype(np.float64), np.nonzero(train.is_present)[0]
    for features, labels in zip(train.features, (supports[pair], operations[pair]), strict=True):
        forest = ExtraTreesClassifier(40, min_samples_leaf=8, bootstrap=True, oob_score=True, random_state=seed)
        forest.fit(features[train.is_present], labels)
        likelihood[train.is_present] *= forest.oob_decision_function_[np.arange(len(pair)), labels] + PROBABILITY_FLOOR
    return np.asarray(likelihood.argmax(axis=1)[:, None] == np.arange(MAX_BLOBS))


def _logits(
    features: NDArray[np.float32], labels: Classes, other_axis: Classes, test: NDArray[np.float32], seed: int
) -> NDArray[np.float64]:
    """Train a one-vs-rest classifier for each class, and return test logits of shape (pairs, blobs, classes).

    Each classifier sees only the rows or columns of the grid in which its class occurs. Otherwise it would learn that
    the held-out cell never occurs.
    """
    logits = []
    for label in range(labels.max() + 1):
        rows = np.isin(other_axis, other_axis[labels == label])
        model = HistGradientBoostingClassifier(
            learning_rate=0.15, max_iter=80, max_leaf_nodes=12, max_features=0.3, max_bins=24, random_state=seed
        )
        model.fit(features[rows], labels[rows] == label)
        logits.append(model.decision_function(test.reshape(-1, test.shape[-1])).reshape(test.shape[:2]))
    return np.stack(logits, axis=-1)
