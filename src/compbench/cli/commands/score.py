"""The `score` command."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted, format_json
from compbench.utils.errors import CompbenchError
from compbench.utils.formatting import text_table

if TYPE_CHECKING:
    from compbench import NamedResult, Result

MAX_PERMUTED_NAMES_SHOWN = 6


def score(
    file: Annotated[
        Path, Argument(help="The predictions as JSON, JSON Lines or CSV. The file may be gzipped or zipped.")
    ],
    data: options.Data = Path("data"),
    dataset: Annotated[
        str | None,
        Option(help="For a CSV or JSON Lines table: the dataset's name or folder. By default, the one with its ids."),
    ] = None,
    method: Annotated[
        str | None, Option(help="For a CSV or JSON Lines table: the method's name. By default, the file's name.")
    ] = None,
    key: options.Key = None,
    as_json: options.AsJson = False,
    report: Annotated[
        Path | None, Option(help="Also write an HTML report to this file, with test pairs that were predicted wrongly.")
    ] = None,
    zero_shot: options.ZeroShot = False,
    few_shot: options.FewShot = False,
    save: Annotated[
        Path | None, Option(help="Also save the predictions to this file as a JSON submission, for a leaderboard.")
    ] = None,
    overwrite: options.OverwriteFiles = False,
) -> None:
    """Score a file of predictions.

    Prints each metric with its 95% confidence interval, and the accuracy on each cell.
    """
    from compbench.utils.files import check_output
    from compbench.utils.stamps import check_page

    for option, path, check in (("--report", report, check_page), ("--save", save, check_output)):
        if path:
            if path.resolve() == file.resolve():
                raise CompbenchError(f"{option} would replace the predictions, {file}. Give it another name.")
            check(path, overwrite)
    kind = options.submission_kind(zero_shot, few_shot)
    submission = compbench.load_submission(file, data, dataset=dataset, method=method, key=key, kind=kind)
    if save:
        print(f"Submission: {submission.save(save)}", file=sys.stderr)
    result = compbench.score(submission)
    print(format_json(result) if as_json else describe_result(result))
    if report:
        print(f"Report: {compbench.write_report(submission, report, overwrite=overwrite)}", file=sys.stderr)


def describe_result(result: Result | NamedResult) -> str:
    """Return a result as text: what was scored, any warnings, the metrics, and the accuracy on each cell."""
    return _describe_trained(result) if isinstance(result, compbench.Result) else _describe_named(result)


def _describe_trained(result: Result) -> str:
    n_fits = sum(map(len, result.seeds.values()))
    lines = [
        f"{result.method} on {result.dataset} ({result.fingerprint[:12]}): {counted(len(result.cells), 'fold')}, "
        f"{counted(n_fits, 'fit')}, {counted(result.test_scenes, 'test scene')}"
        + (f" in {counted(result.test_groups, 'group')}" if result.test_groups < result.test_scenes else "")
    ]
    if not result.complete:
        lines.append(f"INCOMPLETE, so it cannot be ranked. Missing folds: {', '.join(result.missing_folds)}")
    if result.random_split:
        lines.append("A CONTROL DATASET: each fold holds out random pairs, not whole cells.")
    if result.repeats < max(map(len, result.seeds.values())):
        lines.append(
            f"Identical fits count as one repeat, so some fold has only {counted(result.repeats, 'distinct repeat')}."
        )
    if result.permuted_names:
        lines.append(
            "NAMES PERMUTED: the predictions use the dataset's own names, but were treated as anonymous slots. "
            f"In some fits the scorer read {', '.join(result.permuted_names[:MAX_PERMUTED_NAMES_SHOWN])}.\n"
            "To score the names as they are, pass --few-shot or --zero-shot."
        )
    cells = {name: f"{each.injective:.3f} ({each.many_to_one:.3f})" for name, each in result.when_held_out.items()}
    return _with_tables(lines, result, "By held-out cell: injective (many_to_one)", cells)


def _describe_named(result: NamedResult) -> str:
    lines = [
        f"{result.method} on {result.dataset} ({result.fingerprint[:12]}): {result.kind}, scored by name, "
        f"{counted(result.test_pairs, 'pair')} of {counted(result.test_scenes, 'test scene')}; "
        f"chance is {1 / len(result.supports) / len(result.operations):.3f}"
    ]
    if result.missing_pairs:
        lines.append(f"INCOMPLETE, so it cannot be ranked. It lacks {counted(result.missing_pairs, 'test pair')}.")
    if result.missing_folds:
        lines.append(f"INCOMPLETE, so it cannot be ranked. Missing folds: {', '.join(result.missing_folds)}")
    if result.unknown_answers:
        unknown = ", ".join(f"{answer!r} ({count:,})" for answer, count in result.unknown_answers.items())
        lines.append(f"Unknown answers count as wrong. The most frequent: {unknown}")
    cells = {name: f"{each['accuracy']:.3f}" for name, each in result.cells.items()}
    return _with_tables(
        lines, result, f"By {'cell' if result.kind == 'zero-shot' else 'held-out cell'}: accuracy", cells
    )


def _with_tables(lines: list[str], result: Result | NamedResult, title: str, cells: Mapping[str, str]) -> str:
    """Return the opening lines, followed by the table of metrics and the grid of cells."""
    rows = [[name, *(cells.get(f"{name}-{each}", "-") for each in result.operations)] for name in result.supports]
    metrics = text_table([["", "", "95% interval", ""], *result.metric_rows()], "<><<")
    grid = text_table([["", *result.operations], *rows], "<" * (1 + len(result.operations)))
    return "\n".join([*lines, "", metrics, "", title, grid])
