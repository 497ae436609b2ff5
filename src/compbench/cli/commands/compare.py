"""The `compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted, format_json
from compbench.utils.formatting import format_interval, text_table

if TYPE_CHECKING:
    from compbench.leaderboard.ranking.comparison import Comparison, Difference


def compare(
    first: Annotated[Path, Argument(help="The file of submission A.")],
    second: Annotated[Path, Argument(help="The file of submission B, which is subtracted from A.")],
    data: options.Data = Path("data"),
    key: options.Key = None,
    as_json: options.AsJson = False,
    across_datasets: Annotated[
        bool, Option("--across-datasets", help="Allow different datasets, if they have the same test scenes and folds.")
    ] = False,
    zero_shot: options.ZeroShot = False,
    few_shot: options.FewShot = False,
) -> None:
    """Test whether two submissions differ significantly.

    Prints the difference in each metric, with a 95% confidence interval that is paired by test scene.
    """
    kind = options.submission_kind(zero_shot, few_shot)
    one, other = (compbench.load_submission(file, data, key=key, kind=kind) for file in (first, second))
    comparison = compbench.compare(one, other, across_datasets=across_datasets)
    print(format_json(comparison) if as_json else _describe_comparison(comparison))


def _describe_comparison(comparison: Comparison) -> str:
    def section(title: str, differences: dict[str, Difference]) -> str:
        rows = [
            [
                name,
                f"{each.first:.3f}",
                f"{each.second:.3f}",
                f"{each.difference:+z.3f}",
                format_interval(each.interval),
                "*" * each.is_clear,
            ]
            for name, each in differences.items()
        ]
        return text_table([[title, "A", "B", "A - B", "95% interval", ""], *rows], "<>>><<")

    lines = [f"A: {comparison.first}\nB: {comparison.second}\nOn {comparison.dataset}, paired by test scene."]
    if comparison.missing_folds:
        lines.append(
            f"INCOMPLETE: these folds are not in both, and are left out: {', '.join(comparison.missing_folds)}"
        )
    if comparison.missing_pairs:
        lines.append(f"INCOMPLETE: left out {counted(comparison.missing_pairs, 'test pair')} missing from A or B.")
    metric = "injective" if "injective" in comparison.overall else "accuracy"
    by_cell = {cell: metrics[metric] for cell, metrics in comparison.cells.items()}
    lines += [section("", comparison.overall), section(f"{metric} on", by_cell)]
    return "\n\n".join([*lines, "* The interval excludes 0. There is no correction for testing several rows."])
