"""The control with no encoder: gradient boosting on hand-made features of the blobs of change."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from compbench.baselines.controls.blobs import Blobs, Labels
from compbench.baselines.controls.changes import MAX_CHANGES
from compbench.baselines.controls.descriptors import describe

__all__ = ["describe", "fit_and_predict"]


def fit_and_predict(
    train: Blobs, supports: Labels, operations: Labels, test: Blobs, seed: int
) -> tuple[Labels, Labels]:
    """Name each test pair by the blob, the support and the operation that are most likely together."""
    (shape, change), (test_shape, test_change) = train.features, test.features
    is_target, pair = _find_targets(train, supports, operations, seed), np.nonzero(train.is_present)[0]
    # A blob that is not the labelled edit teaches what a support does not look like.
    blob_supports = np.where(is_target[train.is_present], supports[pair], -1)
    support = log_expit(_logits(shape[train.is_present], blob_supports, operations[pair], test_shape, seed))
    operation = log_softmax(log_expit(_logits(change[is_target], operations, supports, test_change, seed)), axis=-1)
    blob = np.where(test.is_present, support.max(axis=-1) + operation.max(axis=-1), -np.inf).argmax(axis=1)
    chosen = np.arange(len(blob)), blob
    return support[chosen].argmax(axis=-1), operation[chosen].argmax(axis=-1)


def _find_targets(train: Blobs, supports: Labels, operations: Labels, seed: int) -> NDArray[np.bool_]:
    """Guess, with no mask, which blob of each training pair is the labelled edit: the one that best predicts it."""
    likelihood, pair = train.is_present.astype(np.float64), np.nonzero(train.is_present)[0]
    for features, labels in zip(train.features, (supports[pair], operations[pair]), strict=True):
        forest = ExtraTreesClassifier(40, min_samples_leaf=8, bootstrap=True, oob_score=True, random_state=seed)
        forest.fit(features[train.is_present], labels)
        likelihood[train.is_present] *= forest.oob_decision_function_[np.arange(len(pair)), labels] + 0.01
    return np.asarray(likelihood.argmax(axis=1)[:, None] == np.arange(MAX_CHANGES))


def _logits(
    features: NDArray[np.float32], labels: Labels, other_axis: Labels, test: NDArray[np.float32], seed: int
) -> NDArray[np.float64]:
    """Train one classifier for each value against the rest, and give logits of shape (pairs, blobs, values).

    A classifier is shown only the rows or columns of the grid in which its value occurs. Otherwise it would learn that
    the held-out cell never does.
    """
    logits = []
    for value in range(labels.max() + 1):
        rows = np.isin(other_axis, other_axis[labels == value])
        model = HistGradientBoostingClassifier(
            learning_rate=0.15, max_iter=80, max_leaf_nodes=12, max_features=0.3, max_bins=24, random_state=seed
        )
        model.fit(features[rows], labels[rows] == value)
        logits.append(model.decision_function(test.reshape(-1, test.shape[-1])).reshape(test.shape[:2]))
    return np.stack(logits, axis=-1)
