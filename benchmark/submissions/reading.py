"""Reading a submission from JSON, JSON Lines or CSV."""

import re
from pathlib import Path

from compbench.benchmark.datasets.catalog import Catalog
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.content import Content
from compbench.benchmark.submissions.json_format import parse_json
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.benchmark.submissions.table_format import parse_csv
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import PathLike
from compbench.utils.text import read_text

MAX_BYTES = 512 * 2**20

_JSON_START = re.compile(r"\s*(\{|\[\s*[\[\]{])")


def read_submission(
    path: PathLike,
    catalog: Catalog,
    *,
    dataset: PathLike | None = None,
    method: str | None = None,
    kind: Kind | None = None,
) -> Submission:
    path = Path(path)
    try:
        text = read_text(path, MAX_BYTES)
        if not text or text.isspace():
            raise CompbenchError("it is empty.")
        content = (parse_json if _JSON_START.match(text) else parse_csv)(text, has_folds=kind != "zero-shot")
        if kind and content.kind not in (None, kind):
            raise CompbenchError(f"it says that it is {content.kind}, so it cannot be scored as {kind}.")
        if not content.fits:
            raise CompbenchError("it has no predictions.")
        if dataset is None:
            found = catalog.find(content.dataset, content.fingerprint, content.fits[0].ids)
        else:
            found = catalog.open(dataset)
        _check_same_task(content, found)
        named = Path(re.sub(r"(?i)\.(gz|zip)$", "", path.name)).stem if content.method is None else content.method
        sample = content.fits[0].ids if content.is_sample else None
        kind = kind or content.kind or "trained"
        submission = Submission(found, method or named, content.about, kind=kind, sample=sample)
        for fit in content.fits:
            submission.add(fit.held_out, fit.ids, fit.support, fit.operation, seed=fit.seed, place=fit.place)
    except CompbenchError as error:
        raise CompbenchError(f"{path}: {error}") from None
    return submission


def _check_same_task(content: Content, dataset: Dataset) -> None:
    if content.fingerprint not in (None, dataset.fingerprint):
        raise CompbenchError(
            f"it is for the dataset with fingerprint {quoted(content.fingerprint, 70)}, but {dataset.folder} has "
            f"{dataset.fingerprint!r}. Point --data at the dataset that was predicted, or generate it again "
            "with the same recipe, --seed and --scenes."
        )
    if content.dataset is not None and content.dataset.strip().casefold() != dataset.name:
        raise CompbenchError(
            f"it names the dataset {quoted(content.dataset)}, but has the fingerprint of {dataset.name!r}. "
            "Correct whichever is wrong."
        )
