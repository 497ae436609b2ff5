"""Loading of a submission from a JSON, JSON Lines or CSV file."""

import re
from pathlib import Path

from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.json_format import parse_json
from compbench.benchmark.submissions.raw import RawSubmission
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.benchmark.submissions.table_format import parse_csv
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import PathLike
from compbench.utils.text import read_text

MAX_SUBMISSION_BYTES = 512 * 2**20

_QUOTED_FINGERPRINT_LENGTH = 70  # Enough to show a SHA-256 in full.
_JSON_START = re.compile(r"\s*(\{|\[\s*[\[\]{])")


def load_submission(
    path: PathLike,
    data: PathLike = "data",
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
    key: PathLike | None = None,
    kind: Kind | None = None,
) -> Submission:
    """Read a file of predictions, and validate it against its dataset.

    Args:
        path: A JSON, JSON Lines or CSV file, which may be gzipped or zipped.
        data: The folder that holds the dataset.
        dataset: The dataset's name, folder or Hub address. The default is the dataset that the file names or, for a
            table, the one that has its ids.
        method: The name of the method. The default is the name in the file or, for a table, the file's own name.
        key: The answer key of a private test, or a folder of keys.
        kind: "zero-shot" or "few-shot", for answers that are scored by name in a file that does not state its kind.

    Returns:
        The submission.

    Raises:
        CompbenchError: If the file is malformed, or does not match the dataset's test pairs.

    Example:
        >>> submission = compbench.load_submission("preds.json", method="my-probe")
        >>> submission
        <Submission 'my-probe' on mujoco: 9 fits>
    """
    return read_submission(path, Catalog(data, key), dataset=dataset, method=method, kind=kind)


def as_submission(submission: Submission | PathLike, data: PathLike) -> Submission:
    """Load a submission from its file, unless it is already loaded."""
    return submission if isinstance(submission, Submission) else load_submission(submission, data)


def read_submission(
    path: PathLike,
    catalog: Catalog,
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
    kind: Kind | None = None,
) -> Submission:
    """Load a submission as `load_submission` does, with a catalog that several calls can share."""
    path = Path(path)
    try:
        text = read_text(path, MAX_SUBMISSION_BYTES)
        if not text or text.isspace():
            raise CompbenchError("it is empty.")
        raw = (parse_json if _JSON_START.match(text) else parse_csv)(text, has_folds=kind != "zero-shot")
        if kind and raw.kind not in (None, kind):
            raise CompbenchError(f"it says that it is {raw.kind}, so it cannot be scored as {kind}.")
        if not raw.fits:
            raise CompbenchError("it has no predictions.")
        if dataset is None:
            found = catalog.find(raw.dataset, raw.fingerprint, raw.fits[0].ids)
        else:
            found = catalog.open(dataset)
        _check_dataset_matches(raw, found)
        default_method = Path(re.sub(r"(?i)\.(gz|zip)$", "", path.name)).stem if raw.method is None else raw.method
        sample = raw.fits[0].ids if raw.is_sample else None
        kind = kind or raw.kind or "trained"
        submission = Submission(found, method or default_method, raw.about, kind=kind, sample=sample)
        for fit in raw.fits:
            submission.add(
                fit.held_out,
                fit.ids,
                fit.support,
                fit.operation,
                seed=fit.seed,
                describe_position=fit.describe_position,
            )
    except CompbenchError as error:
        raise CompbenchError(f"{path}: {error}") from None
    return submission


def _check_dataset_matches(raw: RawSubmission, dataset: Dataset) -> None:
    if raw.fingerprint not in (None, dataset.fingerprint):
        stated = quoted(raw.fingerprint, _QUOTED_FINGERPRINT_LENGTH)
        raise CompbenchError(
            f"it is for the dataset with fingerprint {stated}, but {dataset.folder} has "
            f"{dataset.fingerprint!r}. Point --data at the dataset that was predicted, or generate it again "
            "with the same recipe, --seed and --scenes."
        )
    if raw.dataset is not None and raw.dataset.strip().casefold() != dataset.name:
        raise CompbenchError(
            f"it names the dataset {quoted(raw.dataset)}, but has the fingerprint of {dataset.name!r}. "
            "Correct whichever is wrong."
        )
