"""The control with no encoder: gradient boosting on hand-made features of the blobs of change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from compbench.baselines.controls.changes import MAX_CHANGES, find_changes
from compbench.baselines.controls.descriptors import describe
from compbench.benchmark.images import Image

Labels = NDArray[np.intp]


class Described(NamedTuple):
    """The features of some pairs, with a row for each of `MAX_CHANGES` blobs, which is 0 where there are fewer."""

    shape: NDArray[np.float32]
    change: NDArray[np.float32]
    is_blob: NDArray[np.bool_]


def describe_pair(source: Image, edited: Image) -> Described:
    changes = find_changes(source, edited)
    shape, change = zip(*(describe(changes, blob) for blob in changes.blobs), strict=True)
    padding = (0, MAX_CHANGES - len(shape)), (0, 0)
    return Described(np.pad(shape, padding), np.pad(change, padding), np.arange(MAX_CHANGES) < len(shape))


def fit_and_predict(
    train: Described, supports: Labels, operations: Labels, test: Described, seed: int
) -> tuple[Labels, Labels]:
    """Name each test pair by the blob, the support and the operation that are most likely together."""
    is_target = _find_targets(train, supports, operations, seed)
    pair = np.nonzero(train.is_blob)[0]
    # A blob that is not the labelled edit teaches what a support does not look like.
    blob_supports = np.where(is_target[train.is_blob], supports[pair], -1)
    support = _logits(train.shape[train.is_blob], blob_supports, operations[pair], test.shape, seed)
    operation = _logits(train.change[is_target], operations, supports, test.change, seed)
    support, operation = log_expit(support), log_softmax(log_expit(operation), axis=-1)
    blob = np.where(test.is_blob, support.max(axis=-1) + operation.max(axis=-1), -np.inf).argmax(axis=1)
    chosen = np.arange(len(blob)), blob
    return support[chosen].argmax(axis=-1), operation[chosen].argmax(axis=-1)


def _find_targets(train: Described, supports: Labels, operations: Labels, seed: int) -> NDArray[np.bool_]:
    """Guess, with no mask, which blob of each training pair is the labelled edit: the one that best predicts it."""
    likelihood = train.is_blob.astype(np.float64)
    if train.is_blob[:, 1:].any():
        pair = np.nonzero(train.is_blob)[0]
        for features, labels in ((train.shape, supports), (train.change, operations)):
            forest = ExtraTreesClassifier(30, min_samples_leaf=8, bootstrap=True, oob_score=True, random_state=seed)
            forest.fit(features[train.is_blob], labels[pair])
            likelihood[train.is_blob] *= forest.oob_decision_function_[np.arange(len(pair)), labels[pair]] + 0.01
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
