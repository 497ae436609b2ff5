"""Results as plain text, for the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from compbench.baselines.cache import CachedFeatures
    from compbench.baselines.diagnosis.findings import Findings
    from compbench.baselines.pretraining.training import Pretrained
    from compbench.baselines.slots.evaluation import SlotEvaluation
    from compbench.benchmark.dataset import Dataset
    from compbench.benchmark.estimates import Figure
    from compbench.benchmark.scoring import Result
    from compbench.generators.audit import Audit
    from compbench.leaderboard.comparison import Comparison, Difference
    from compbench.leaderboard.entries import Entry
    from compbench.leaderboard.ranking import Leaderboard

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


def as_json(value: object) -> str:
    from compbench.benchmark.files import pretty_json  # Kept out of the start-up of --help.

    return pretty_json(value).decode().rstrip()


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
    if manifest.is_private:
        lines.append(f"  answer key, not to be handed out: {shown(dataset.key_file)}")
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
    if result.random_split:
        lines.append("A CONTROL: its folds train on their own cells too, and lack random pairs instead.")
    figures = [
        [metric, f"{getattr(result, metric):z.3f}", _range(result.intervals[metric]), meaning]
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


def describe_leaderboard(leaderboard: "Leaderboard") -> str:
    parts = []
    if leaderboard.overall:
        rows = [
            [str(each.rank), each.method, f"{each.score:.3f}", _range(each.interval), each.supervision]
            for each in leaderboard.overall
        ]
        parts.append("overall\n" + table([["rank", "method", "score", "95% interval", "supervision"], *rows], "><><<"))
    for board in leaderboard.boards:
        title = f"{board.dataset.name} ({board.dataset.fingerprint[:12]})"
        for heading, entries in ((title, board.ranked), (f"{title}: incomplete, so not ranked", board.incomplete)):
            if entries:
                header = ["rank", "method", "score", "95% interval", *BOARD_METRICS, "supervision"]
                parts.append(f"{heading}\n" + table([header, *map(_board_row, entries)], "><><>>>><"))
    return "\n\n".join([*parts, "Entries that the data cannot tell apart share a rank."])


def describe_comparison(comparison: "Comparison") -> str:
    def section(title: str, differences: dict[str, "Difference"]) -> str:
        rows = [
            [
                name,
                f"{each.first:.3f}",
                f"{each.second:.3f}",
                f"{each.difference:+z.3f}",
                _range(each.interval),
                "*" * each.is_clear,
            ]
            for name, each in differences.items()
        ]
        return table([[title, "A", "B", "A - B", "95% interval", ""], *rows], "<>>><<")

    lines = [f"A: {comparison.first}\nB: {comparison.second}\nOn {comparison.dataset}, paired by test scene."]
    if comparison.missing_folds:
        lines.append(
            f"INCOMPLETE: these folds are not in both, and are left out: {', '.join(comparison.missing_folds)}"
        )
    by_cell = {cell: metrics["injective"] for cell, metrics in comparison.cells.items()}
    lines += [section("", comparison.overall), section("injective on", by_cell)]
    return "\n\n".join([*lines, "* The interval does not include 0. Each row is tested by itself."])


def describe_audit(audit: "Audit") -> str:
    lines = []
    for check in audit.checks:
        lines.append(f"{'FAILED' if check.fault_count else 'ok':<7}{check.name:<11}{check.summary}")
        lines += [f"         - {fault}" for fault in check.faults]
        if check.fault_count > len(check.faults):
            lines.append(f"         - and {check.fault_count - len(check.faults):,} more")
    return "\n".join(lines)


def describe_findings(findings: "Findings") -> str:
    last = findings.layers[-1]
    energy = [[name, _figure(part.share), f"{part.area:.3f}"] for name, part in findings.energy.items()]
    lost = [[name, _figure(found.corloc), _figure(found.iou)] for name, found in findings.lost.items()]
    return "\n\n".join(
        [
            f"{findings.encoder} on {counted(findings.scenes, 'scene')} of {findings.dataset}: "
            f"{last.outlier_share:.2%} of the tokens have a norm above {last.cutoff:.1f} (median {last.median:.1f})",
            table([["patches", "share of the change", "of the area"], *energy], "<<>"),
            table([["LOST against", "CorLoc", "IoU"], *lost], "<<<"),
        ]
    )


def describe_slots(evaluation: "SlotEvaluation") -> str:
    rows = [[name, _figure(each.fg_ari), _figure(each.mbo)] for name, each in evaluation.losses.items()]
    return (
        f"Slots on {evaluation.encoder}, {evaluation.dataset}, fold {evaluation.fold}: "
        f"{counted(evaluation.clips, 'test clip')}, {counted(evaluation.seeds, 'seed')}\n"
        + table([["", "video FG-ARI", "video mBO"], *rows], "<<<")
    )


def describe_pretraining(made: "Pretrained") -> str:
    loss = f"; the loss went from {made.losses[0]:.3f} to {made.losses[-1]:.3f}" if made.losses else ""
    rows = [
        [name, f"{each.effective_rank:.1f}", f"{each.mean_cosine:.3f}", f"{each.image_share:.3f}"]
        for name, each in (("before", made.before), ("after", made.after))
    ]
    header, collapsed = ["", "effective rank", "mean cosine", "variance from the image"], ["collapsed", "1", "1", "0"]
    spread = table([header, *rows, collapsed], "<>>>")
    return f"{counted(made.settings.steps, 'step')} on {counted(made.images, 'image')}{loss}\n{spread}"


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.2f} GB"


def describe_recipes(descriptions: dict[str, str]) -> str:
    return table(list(descriptions.items()), "<<") + "\n\nTo start from one: compbench recipes NAME > my.toml"


def describe_cache(entries: Sequence["CachedFeatures"]) -> str:
    if not entries:
        return "No features are cached."
    rows = [[each.label.encoder, each.label.precision, gigabytes(each.bytes)] for each in entries]
    total = gigabytes(sum(each.bytes for each in entries))
    return f"{total} of features in {entries[0].folder.parent}\n{table(rows, '<<>')}"


def _board_row(entry: "Entry") -> list[str]:
    result = entry.result
    figures = (f"{getattr(result, metric):z.3f}" for metric in BOARD_METRICS)
    return [
        str(entry.rank or "-"),
        result.method,
        f"{result.score:.3f}",
        _range(result.intervals["score"]),
        *figures,
        entry.supervision,
    ]


def _range(interval: tuple[float, float]) -> str:
    return "{:z.3f} to {:z.3f}".format(*interval)


def _figure(figure: "Figure") -> str:
    return f"{figure.value:z.3f} ({_range(figure.interval)})"


def _cell(result: "Result", cell: str) -> str:
    figures = result.when_held_out.get(cell)
    return "-" if figures is None else f"{figures.injective:.3f} ({figures.many_to_one:.3f})"
