"""The commands that score and rank predictions."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import compbench
from compbench.cli import reports
from compbench.cli.options import AsJson, Data, Key
from compbench.utils.errors import CompbenchError

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files even if compbench did not write them, or they were edited.")
]
ZeroShot = Annotated[bool, Option("--zero-shot", help="Score a table of id, support and operation by name.")]
FewShot = Annotated[bool, Option("--few-shot", help="Score predictions that have folds by name, with no remapping.")]


def score(
    file: Annotated[Path, Argument(help="Predictions as JSON, JSON Lines or CSV; plain, gzipped or zipped.")],
    data: Data = Path("data"),
    dataset: Annotated[str | None, Option(help="For a table: the dataset's name or folder.")] = None,
    method: Annotated[str | None, Option(help="For a table: the method's name.")] = None,
    key: Key = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(help="Also write a page with the pairs that it got wrong.")] = None,
    zero_shot: ZeroShot = False,
    few_shot: FewShot = False,
    save: Annotated[Path | None, Option(help="Also write it as JSON that states its kind, for a leaderboard.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a submission."""
    from compbench.utils.files import check_output
    from compbench.utils.stamps import check_page

    for option, path, check in (("--report", report, check_page), ("--save", save, check_output)):
        if path:
            if path.resolve() == file.resolve():
                raise CompbenchError(f"{option} would replace the predictions, {file}. Give it another name.")
            check(path, overwrite)
    kind = _kind(zero_shot, few_shot)
    submission = compbench.load_submission(file, data, dataset=dataset, method=method, key=key, kind=kind)
    if save:
        print(f"Submission: {submission.save(save)}", file=sys.stderr)
    result = compbench.score(submission)
    print(reports.as_json(result) if as_json else reports.describe_result(result))
    if report:
        print(f"Report: {compbench.write_report(submission, report, overwrite=overwrite)}", file=sys.stderr)


def compare(
    first: Path,
    second: Path,
    data: Data = Path("data"),
    key: Key = None,
    as_json: AsJson = False,
    across_datasets: Annotated[
        bool, Option("--across-datasets", help="Allow two datasets that have the same test scenes and folds.")
    ] = False,
    zero_shot: ZeroShot = False,
    few_shot: FewShot = False,
) -> None:
    """Give the difference between two submissions, with its interval."""
    kind = _kind(zero_shot, few_shot)
    one, other = (compbench.load_submission(file, data, key=key, kind=kind) for file in (first, second))
    comparison = compbench.compare(one, other, across_datasets=across_datasets)
    print(reports.as_json(comparison) if as_json else reports.describe_comparison(comparison))


def _kind(zero_shot: bool, few_shot: bool) -> Literal["zero-shot", "few-shot"] | None:
    if zero_shot and few_shot:
        raise CompbenchError("give --zero-shot or --few-shot, not both.")
    return "zero-shot" if zero_shot else "few-shot" if few_shot else None


def leaderboard(
    folder: Annotated[Path, Argument(help="The folder of submissions.")],
    data: Data = Path("data"),
    out: Annotated[Path, Option(help="Where the site and the exports go.")] = Path("site"),
    key: Key = None,
    suite: Annotated[list[str] | None, Option(help="The TOML file of a suite of your own to score too.")] = None,
    docs: Annotated[str | None, Option(help="The address of compbench's docs folder, for the site to link to.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score and rank a folder of submissions."""
    from compbench.leaderboard.exports.formats import to_text
    from compbench.leaderboard.website.site import check_site

    check_site(out, overwrite)
    ranking = compbench.rank(folder, data, key=key, suites=suite or ())
    page = compbench.write_site(ranking, out, docs=docs, overwrite=overwrite)
    print(f"{to_text(ranking)}\n\nPage: {page}")


def demo(
    out: Annotated[Path, Option(help="Where it all goes.")] = Path("compbench-demo"), overwrite: Overwrite = False
) -> None:
    """Generate a small version of the core suite, then score and rank four baselines that need no torch."""
    from compbench.leaderboard.exports.formats import to_text

    made = compbench.demo(out, overwrite=overwrite)
    print("\n".join(map(reports.describe_dataset, made.datasets)), end="\n\n")
    print(reports.describe_result(made.leaderboard.boards[0].ranked[0].result), end="\n\n")
    print(to_text(made.leaderboard), end="\n\n")
    print(f"Contact sheet: {reports.shown(made.datasets[0].folder / 'preview.png')}")
    print(f"Submissions:   {made.submissions[0].parents[1]}\nPage:          {made.page}")
