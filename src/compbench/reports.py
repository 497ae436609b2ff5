"""Results as plain text, for the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from compbench.baselines.cache import CachedFeatures
    from compbench.benchmark.dataset import Dataset
    from compbench.benchmark.scoring import Result
    from compbench.generators.audit import Audit
    from compbench.leaderboard.ranking import Board, Entry

MEANINGS = {
    "score": "harmonic mean of injective and seen; it decides the rank",
    "injective": "accuracy on the held-out cell, each value in a slot of its own",
    "many_to_one": "the same, when values may share a slot",
    "laundering_gap": "many_to_one less injective",
    "seen": "accuracy on the seen cells",
    "collapse_rate": "share of fits with injective below 0.5",
    "slot_reuse": "share of fits in which two values share a slot",
    "grid_recovery": "share of seen cells that are mostly predicted right",
}
BOARD_METRICS = ("injective", "many_to_one", "laundering_gap", "seen")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(path: Path) -> Path:
    """Relative to the current folder where it is inside it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)) for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def describe_dataset(dataset: "Dataset") -> str:
    manifest = dataset.manifest
    scenes, asked = sum(manifest.scenes.values()), manifest.recipe.get("scenes")
    megabytes = sum(shard.bytes for shard in manifest.shards) / 1e6
    lines = [
        f"{shown(dataset.folder)}: {counted(scenes, 'scene')}, {counted(sum(manifest.pairs.values()), 'pair')}, "
        f"{counted(len(manifest.shards), 'shard')}, {megabytes:,.0f} MB",
        "  scenes: " + ", ".join(f"{count:,} {split}" for split, count in manifest.scenes.items()),
        f"  fingerprint: {manifest.fingerprint}",
    ]
    if asked is not None and scenes < asked:
        lines.append(f"  fewer than asked for: the input has only {scenes:,} usable scenes, not {asked:,}")
    lines.append(f"  left out: {counted(sum(manifest.left_out.values()), 'scene')}")
    lines += [f"  {count:>7,}  {reason}" for reason, count in manifest.left_out.items()]
    return "\n".join(lines)


def describe_result(result: "Result") -> str:
    fits = sum(map(len, result.seeds.values()))
    lines = [
        f"{result.method} on {result.dataset} ({result.fingerprint[:12]}): {counted(len(result.cells), 'fold')}, "
        f"{counted(fits, 'fit')}, {counted(result.test_scenes, 'test scene')}"
    ]
    if not result.complete:
        lines.append(f"INCOMPLETE, so never ranked. Folds missing: {', '.join(result.missing_folds)}")
    figures = [
        [metric, f"{getattr(result, metric):z.3f}", _interval(result, metric), meaning]
        for metric, meaning in MEANINGS.items()
    ]
    grid = [
        [support, *(_cell(result, f"{support}-{operation}") for operation in result.operations)]
        for support in result.supports
    ]
    return "\n".join(
        [
            *lines,
            "",
            table([["", "", "95% interval", ""], *figures], "<><<"),
            "",
            "By held-out cell: injective (many_to_one)",
            table([["", *result.operations], *grid], "<" * (1 + len(result.operations))),
        ]
    )


def describe_boards(boards: Sequence["Board"]) -> str:
    parts = []
    for board in boards:
        title = f"{board.dataset} ({board.fingerprint[:12]})"
        for heading, entries in ((title, board.ranked), (f"{title}: incomplete, so not ranked", board.incomplete)):
            if entries:
                header = ["rank", "method", "score", "95% interval", *BOARD_METRICS]
                parts.append(f"{heading}\n" + table([header, *map(_board_row, entries)], "><><>>>>"))
    return "\n\n".join(parts)


def describe_audit(audit: "Audit") -> str:
    lines = []
    for check in audit.checks:
        lines.append(f"{'FAILED' if check.fault_count else 'ok':<7}{check.name:<11}{check.summary}")
        lines += [f"         - {fault}" for fault in check.faults]
        if check.fault_count > len(check.faults):
            lines.append(f"         - and {check.fault_count - len(check.faults):,} more")
    return "\n".join(lines)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.2f} GB"


def describe_cache(entries: Sequence["CachedFeatures"]) -> str:
    if not entries:
        return "No features are cached."
    rows = [[each.label.dataset, each.label.encoder, each.label.precision, gigabytes(each.bytes)] for each in entries]
    total = gigabytes(sum(each.bytes for each in entries))
    return f"{total} of features in {entries[0].folder.parent}\n{table(rows, '<<<>')}"


def _board_row(entry: "Entry") -> list[str]:
    result = entry.result
    figures = (f"{getattr(result, metric):z.3f}" for metric in BOARD_METRICS)
    return [str(entry.rank or "-"), result.method, f"{result.score:.3f}", _interval(result, "score"), *figures]


def _interval(result: "Result", metric: str) -> str:
    return "{:z.3f} to {:z.3f}".format(*result.intervals[metric])


def _cell(result: "Result", cell: str) -> str:
    figures = result.cells.get(cell)
    return "-" if figures is None else f"{figures.injective:.3f} ({figures.many_to_one:.3f})"
