"""The binding error, which is how often a model predicts the distractor's operation instead of the support's."""

from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.scoring.estimates import Resamples
from compbench.benchmark.scoring.groups import resampled_share
from compbench.benchmark.scoring.metrics import Definition
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError

BINDING_ERROR = Definition("Binding error", "how often the distractor's operation is predicted, where it differs")


class _Distractor(msgspec.Struct):
    operation: str


class _Metadata(msgspec.Struct):
    distractor: _Distractor


def binding_error(submission: Submission, predicted_operations: NDArray[np.uint8]) -> Resamples | None:
    """Return the share of pairs on which one fit predicts the distractor's operation, in each resample.

    Only pairs whose distractor edit and labelled edit have different operations count. The result is None if there is
    no such pair, or if the distractor edits are not available.
    """
    dataset, positions = submission.dataset, submission.positions
    if (distractors := distractor_operations(dataset)) is None:
        return None
    distractors = distractors[positions]
    differs = distractors != dataset.test_labels.cells[positions] % len(dataset.grid.operations)
    if not differs.any():
        return None
    return resampled_share(dataset, positions[differs], (predicted_operations == distractors)[differs])


@lru_cache(maxsize=8)
def distractor_operations(dataset: Dataset) -> NDArray[np.intp] | None:
    """Return the operation index of each test pair's distractor edit.

    The result is None if the dataset has no distractor edits, if its test is private, or if it has no test shards.
    """
    manifest = dataset.manifest
    if not manifest.has_distractors or manifest.is_private or not dataset.has_test_shards:
        return None
    try:
        names = [msgspec.json.decode(each, type=_Metadata).distractor.operation for each in dataset.iter_test_json()]
        return np.array([manifest.operations.index(name) for name in names])
    except (msgspec.DecodeError, OSError, ValueError) as error:
        raise CompbenchError(
            f"cannot read the distractor edits from the test shards of {dataset.folder} ({error}). "
            "Check it with `compbench verify`."
        ) from None
