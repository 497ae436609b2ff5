"""Parsing of JSON submissions: the submission document, JSON Lines, or a list of records."""

import re
from typing import Annotated, Any

import msgspec

from compbench.benchmark.submissions.predictions import normalise_value
from compbench.benchmark.submissions.raw import RawFit, RawSubmission, Scalar, parse_seed
from compbench.benchmark.submissions.submission import BY_NAME_FORMAT, KINDS, MAX_FITS, TRAINED_FORMAT, Kind
from compbench.benchmark.submissions.table_format import parse_records
from compbench.utils.errors import CompbenchError, quoted, unknown_name_message

MAX_ABOUT_BYTES = 64 * 2**10
MAX_ABOUT_DEPTH = 16

# Python's json module writes a missing number as NaN, which JSON does not have.
_NAN_VALUE = re.compile(r"(?<=[\[,:])(\s*)NaN(?=\s*[\],}])")
_FIRST_KEY = re.compile(r'\s*\{\s*"')
_FITS_KEY = re.compile(r'"(fits|format)"\s*:')


class _Fit(msgspec.Struct, forbid_unknown_fields=True):
    support: list[Scalar]
    operation: list[Scalar]
    held_out: str | None = None
    seed: int | float | str = 0


class _Versioned(msgspec.Struct):
    format: int | float | str


class _Document(_Versioned):
    method: str
    dataset: str
    fingerprint: str
    ids: list[str]
    fits: Annotated[list[_Fit], msgspec.Meta(max_length=MAX_FITS)]
    about: msgspec.Raw = msgspec.Raw(b"null")
    kind: Any = None
    sample: Any = False


def parse_json(text: str, has_folds: bool) -> RawSubmission:
    """Parse any of the JSON layouts. `has_folds` says whether a table must have a `held_out` column."""
    if "NaN" in text:
        text = _NAN_VALUE.sub(r"\1null", text)
    try:
        is_document = _FIRST_KEY.match(text) and _FITS_KEY.search(text)
        return _parse_document(text) if is_document else parse_records(text, has_folds)
    except msgspec.ValidationError as error:
        raise CompbenchError(f"it is not in the submission format: {error}") from None
    except msgspec.DecodeError as error:
        raise CompbenchError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise CompbenchError("it is nested too deeply to be a submission.") from None


def _parse_document(text: str) -> RawSubmission:
    try:
        document = msgspec.json.decode(text, type=_Document)
    except msgspec.ValidationError:
        _check_format(msgspec.json.decode(text, type=_Versioned))  # Report a newer format rather than its symptoms.
        raise
    _check_format(document)
    fits = [
        RawFit(
            fit.held_out,
            parse_seed(fit.seed, f"fits[{position}]"),
            document.ids,
            fit.support,
            fit.operation,
            "index {}".format,
        )
        for position, fit in enumerate(document.fits)
    ]
    fingerprint = document.fingerprint.strip().casefold()
    about, kind = _parse_about(document.about), _parse_kind(document)
    is_sample = kind is not None and document.sample is True
    return RawSubmission(fits, document.method, document.dataset, fingerprint, about, kind, is_sample)


def _parse_kind(document: _Document) -> Kind | None:
    """Return the kind that a document states, if any.

    Format 1 allows extra keys, so an unknown `kind` is ignored there: it may be the user's own.
    """
    name = re.sub(r"[\s_-]+", "-", str(document.kind).strip().casefold())
    kind = next((kind for kind in KINDS if name in (kind, kind.replace("-", ""))), None)
    if kind is None and normalise_value(str(document.format)) != TRAINED_FORMAT:
        raise CompbenchError(
            f"format {BY_NAME_FORMAT} needs a `kind`: {unknown_name_message('kind', str(document.kind), KINDS)}"
        )
    return kind


def _check_format(document: _Versioned) -> None:
    if normalise_value(str(document.format)) not in (TRAINED_FORMAT, BY_NAME_FORMAT):
        raise CompbenchError(
            f"it has format {quoted(document.format)}, and this release reads up to {BY_NAME_FORMAT}. "
            "Upgrade compbench."
        )


def _parse_about(raw: msgspec.Raw) -> dict[str, Any]:
    if len(raw) > MAX_ABOUT_BYTES:
        raise CompbenchError(f"`about` is larger than {MAX_ABOUT_BYTES // 2**10} KiB, which is the limit.")
    about = msgspec.json.decode(raw) or {}
    if not isinstance(about, dict):
        raise CompbenchError('`about` must be an object, such as {"encoder": "…"}.')
    if _depth(about) > MAX_ABOUT_DEPTH:
        raise CompbenchError(f"`about` is nested more than {MAX_ABOUT_DEPTH} deep, which is the limit.")
    return about


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0
