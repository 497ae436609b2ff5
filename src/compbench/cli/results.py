"""The commands that score and rank predictions."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import compbench
from compbench.benchmark.errors import CompbenchError
from compbench.cli import reports
from compbench.cli.options import AsJson, Data, Key

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files even if compbench did not write them, or they were edited.")
]


def score(
    file: Annotated[Path, Argument(help="Predictions as JSON, JSON Lines or CSV; plain, gzipped or zipped.")],
    data: Data = Path("data"),
    dataset: Annotated[str | None, Option(help="For a table: the dataset's name or folder.")] = None,
    method: Annotated[str | None, Option(help="For a table: the method's name.")] = None,
    key: Key = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(help="Also write a page with the pairs that it got wrong.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a submission."""
    from compbench.benchmark.stamps import check_page

    if report:
        if report.resolve() == file.resolve():
            raise CompbenchError(f"--report would replace the predictions, {file}. Give it another name.")
        check_page(report, overwrite)
    submission = compbench.load_submission(file, data, dataset=dataset, method=method, key=key)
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
) -> None:
    """Give the difference between two submissions, with its interval."""
    one, other = (compbench.load_submission(file, data, key=key) for file in (first, second))
    comparison = compbench.compare(one, other, across_datasets=across_datasets)
    print(reports.as_json(comparison) if as_json else reports.describe_comparison(comparison))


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
    from compbench.leaderboard.exports import to_text
    from compbench.leaderboard.site import check_site

    check_site(out, overwrite)
    ranking = compbench.rank(folder, data, key=key, suites=suite or ())
    page = compbench.write_site(ranking, out, docs=docs, overwrite=overwrite)
    print(f"{to_text(ranking)}\n\nPage: {page}")


def demo(
    out: Annotated[Path, Option(help="Where it all goes.")] = Path("compbench-demo"), overwrite: Overwrite = False
) -> None:
    """Generate a small version of the core suite, then score and rank four baselines that need no torch."""
    from compbench.leaderboard.exports import to_text

    made = compbench.demo(out, overwrite=overwrite)
    print("\n".join(map(reports.describe_dataset, made.datasets)), end="\n\n")
    print(reports.describe_result(made.leaderboard.boards[0].ranked[0].result), end="\n\n")
    print(to_text(made.leaderboard), end="\n\n")
    print(f"Contact sheet: {reports.shown(made.datasets[0].folder / 'preview.png')}")
    print(f"Submissions:   {made.submissions[0].parents[1]}\nPage:          {made.page}")
