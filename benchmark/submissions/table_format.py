"""Parsing of tabular submissions, which have a row for each pair of each fit."""

import csv
import itertools
import operator
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from compbench.benchmark.submissions.raw import RawFit, RawSubmission, Scalar, parse_seed
from compbench.benchmark.submissions.submission import MAX_FITS
from compbench.utils.errors import CompbenchError, quoted

COLUMNS = ("id", "held_out", "support", "operation", "seed")
SEPARATORS = (",", ";", "\t", "|", " ")
MAX_LINES_ABOVE_HEADER = 100
MAX_LINE_LENGTH = 2**20

_MAX_HEADER_LENGTH = 10_000
_SYNONYMS = {"key": "id", "heldout": "held_out"}
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_LIST_START = re.compile(r"\s*\[")
_SUPPORT_KEY = re.compile(r'"\s*support\s*"', re.IGNORECASE)
_RECORD_DECODER = msgspec.json.Decoder(dict[str, Any])
_CONTAINERS = {list, dict}
_Row = tuple[int, Sequence[Any]]
"""A row's number, and its values."""


def parse_csv(text: str, has_folds: bool) -> RawSubmission:
    """Parse a delimited table. `has_folds` says whether it must have a `held_out` column."""
    lines, required = _lines(text), _required_columns(has_folds)
    header_line, separator, header = _find_header(lines, required)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return _group_into_fits(header, ((header_line + reader.line_num, row) for row in reader), "line", required)
    except csv.Error as error:
        raise CompbenchError(f"line {header_line + reader.line_num} is not valid CSV: {error}") from None


def parse_records(text: str, has_folds: bool) -> RawSubmission:
    """Parse JSON Lines, or the JSON list that pandas writes for `orient="records"`."""
    required, is_list = _required_columns(has_folds), _LIST_START.match(text)
    # This refuses a huge list of anything else before it is decoded.
    if is_list and not _SUPPORT_KEY.search(text, 0, MAX_LINE_LENGTH):
        raise _missing_columns_error([], required)
    unit, records = ("record", _listed_records(text)) if is_list else ("line", _line_records(text))
    first = next(records, None)
    if first is None:
        return RawSubmission([])
    keys = list(first[1])
    header = [_column_name(key) for key in keys]
    used = [key for key, name in zip(keys, header, strict=True) if name in COLUMNS]

    def rows() -> Iterator[_Row]:
        for number, record in itertools.chain([first], records):
            if record.keys() != first[1].keys():
                raise CompbenchError(f"{unit} {number} has the keys {quoted(list(record))}, not {quoted(keys)}.")
            row = [record[key] for key in used]
            if not _CONTAINERS.isdisjoint(map(type, row)):
                raise CompbenchError(
                    f"{unit} {number} does not have one number or string in each column. "
                    'From pandas, write with orient="records".'
                )
            yield number, row

    return _group_into_fits([_column_name(key) for key in used], rows(), unit, required)


def _required_columns(has_folds: bool) -> list[str]:
    return ["id", *(["held_out"] if has_folds else []), "support", "operation"]


def _lines(text: str) -> Iterator[str]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > MAX_LINE_LENGTH:
            raise CompbenchError(
                f"line {number} is longer than {MAX_LINE_LENGTH:,} characters, the limit for a table's row. "
                'A JSON document needs the key "fits", and a table from pandas needs orient="records".'
            )
        yield line[0]


def _listed_records(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, record in enumerate(msgspec.json.decode(text, type=list[msgspec.Raw]), 1):
        if len(record) > MAX_LINE_LENGTH:
            raise CompbenchError(f"record {number} is longer than {MAX_LINE_LENGTH:,} bytes, the limit for a row.")
        yield number, _RECORD_DECODER.decode(record)


def _line_records(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(_lines(text), 1):
        if not line.isspace():
            try:
                yield number, _RECORD_DECODER.decode(line)
            except msgspec.DecodeError as error:
                raise CompbenchError(
                    f"it has no `fits`, so it was read as JSON Lines, and line {number} is not a row: {error}"
                ) from None


def _column_name(heading: str) -> str:
    name = re.sub(r"[\s_-]+", "_", heading.casefold()).strip("#_")
    return _SYNONYMS.get(name, name)


def _find_header(lines: Iterator[str], required: list[str]) -> tuple[int, str, list[str]]:
    """Consume lines up to the header, and return its line number, its separator and its column names."""
    closest: list[str] = []
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER), 1):
        if number > 1 and line.lstrip().startswith("{"):
            raise CompbenchError(f"its JSON starts at line {number}. Remove the text above it.")
        header = line[:_MAX_HEADER_LENGTH].removeprefix("# ")  # numpy writes the header as a comment.
        for separator in SEPARATORS:
            headings = next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])
            names = [_column_name(each) for each in headings]
            if set(required) <= set(names):
                return number, separator, names
            closest = max(closest, names, key=lambda found: len(set(found) & set(required)))
    raise _missing_columns_error(closest, required)


def _missing_columns_error(found: list[str], required: list[str]) -> CompbenchError:
    missing = ", ".join(name for name in required if name not in found)
    hint = " Zero-shot answers have no folds: score them with --zero-shot, and add --save for a leaderboard."
    return CompbenchError(
        f"no column is named {missing}. A table needs a header with {', '.join(required[:-1])} and {required[-1]}."
        + (hint if missing == "held_out" else "")
    )


def _group_into_fits(header: list[str], rows: Iterable[_Row], unit: str, required: list[str]) -> RawSubmission:
    """Group rows into fits by fold and seed. `unit` is what error messages call a row, such as "line"."""
    if not set(required) <= set(header):
        raise _missing_columns_error(header, required)
    for name in COLUMNS:
        if header.count(name) > 1:
            raise CompbenchError(f"two columns are named {name}. Keep only the one with the predictions.")
    # For speed, a row is validated only if its values in these columns are new. A table without folds also needs the
    # id here, as nothing else would distinguish a data row from a blank one.
    key_columns = ("held_out", "seed") if "held_out" in required else ("id", "held_out", "seed")
    raw_key_of = operator.itemgetter(*(header.index(name) for name in key_columns if name in header))
    values_of = operator.itemgetter(*(header.index(name) for name in ("id", "support", "operation")))
    min_width = 1 + max(header.index(name) for name in COLUMNS if name in header)
    fits: dict[tuple[str | None, int], tuple[RawFit, array[int]]] = {}
    fits_by_raw_key: dict[Any, tuple[RawFit, array[int]]] = {}
    interned_ids: dict[Any, Any] = {}  # Every fit repeats the same ids, so one copy of each is kept.

    for number, row in rows:
        entry = fits_by_raw_key.get(raw_key_of(row)) if min_width <= len(row) <= len(header) else None
        if entry is None:
            # Files that were joined end to end repeat their header.
            if all(map(_is_blank, row)) or [_column_name(str(value)) for value in row] == header:
                continue
            if len(row) < min_width or not all(map(_is_blank, row[len(header) :])):
                raise CompbenchError(f"{unit} {number} has {len(row)} values, and the header has {len(header)}.")
            key = _fit_key(dict(zip(header, row, strict=False)), f"{unit} {number}", "held_out" in required)
            if key not in fits:
                if len(fits) == MAX_FITS:
                    raise CompbenchError(f"there are more than {MAX_FITS:,} fits, which is the limit.")
                row_numbers = array("L")
                fits[key] = RawFit(*key, [], [], [], partial(_describe_row, unit, row_numbers)), row_numbers
            entry = fits_by_raw_key[raw_key_of(row)] = fits[key]
        fit, row_numbers = entry
        pair_id, support, operation = values_of(row)
        row_numbers.append(number)
        fit.ids.append(interned_ids.get(pair_id) or interned_ids.setdefault(pair_id, str(pair_id)))
        fit.support.append(support)
        fit.operation.append(operation)
    return RawSubmission([fit for fit, _ in fits.values()])


def _is_blank(value: Scalar) -> bool:
    return value is None or not str(value).strip()


def _fit_key(row: dict[str, Scalar], where: str, has_folds: bool) -> tuple[str | None, int]:
    fold = None if _is_blank(row.get("held_out")) else str(row["held_out"]).strip().casefold()
    if has_folds and fold is None:
        raise CompbenchError(f"held_out is empty at {where}. Every row must name its fold.")
    return fold, parse_seed(row.get("seed", 0), where)


def _describe_row(unit: str, row_numbers: Sequence[int], position: int) -> str:
    return f"{unit} {row_numbers[position]}"
