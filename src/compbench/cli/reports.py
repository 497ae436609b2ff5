"""Results as plain text, for the terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from compbench.utils.markup import format_interval, text_table

if TYPE_CHECKING:
    from compbench.baselines.companions.diagnosis.findings import Findings
    from compbench.baselines.companions.ijepa.training import Pretrained
    from compbench.baselines.companions.slot_contrast.evaluation import SlotEvaluation
    from compbench.benchmark.datasets.dataset import Dataset
    from compbench.benchmark.scoring.by_name import NamedResult
    from compbench.benchmark.scoring.estimates import Estimate
    from compbench.benchmark.scoring.score import Result
    from compbench.generators.audit import Audit
    from compbench.leaderboard.ranking.comparison import Comparison, Difference

table = text_table


def as_json(value: object) -> str:
    from compbench.utils.files import pretty_json  # Kept out of the start-up of --help.

    return pretty_json(value).decode().rstrip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(path: Path) -> Path:
    """Relative to the current folder where it is inside it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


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


def describe_result(result: "Result | NamedResult") -> str:
    from compbench.benchmark.scoring.score import Result  # Kept out of the start-up of --help.

    return _describe_trained(result) if isinstance(result, Result) else _describe_named(result)


def _describe_trained(result: "Result") -> str:
    fits = sum(map(len, result.seeds.values()))
    lines = [
        f"{result.method} on {result.dataset} ({result.fingerprint[:12]}): {counted(len(result.cells), 'fold')}, "
        f"{counted(fits, 'fit')}, {counted(result.test_scenes, 'test scene')}"
        + (f" in {counted(result.test_groups, 'group')}" if result.test_groups < result.test_scenes else "")
    ]
    if not result.complete:
        lines.append(f"INCOMPLETE, so never ranked. Folds missing: {', '.join(result.missing_folds)}")
    if result.random_split:
        lines.append("A CONTROL: its folds train on their own cells too, and lack random pairs instead.")
    if result.repeats < max(map(len, result.seeds.values())):
        lines.append(f"Identical fits count as one repeat, and some fold has only {result.repeats} distinct.")
    if result.permuted_names:
        lines.append(
            "NAMES PERMUTED: the slots have the dataset's own names, but were remapped like any others. Some fits read "
            f"{', '.join(result.permuted_names[:6])}.\nTo score the names as they are, pass --few-shot or --zero-shot."
        )
    cells = {name: f"{each.injective:.3f} ({each.many_to_one:.3f})" for name, each in result.when_held_out.items()}
    return _with_tables(lines, result, "By held-out cell: injective (many_to_one)", cells)


def _describe_named(result: "NamedResult") -> str:
    lines = [
        f"{result.method} on {result.dataset} ({result.fingerprint[:12]}): {result.kind}, scored by name, "
        f"{counted(result.test_pairs, 'pair')} of {counted(result.test_scenes, 'test scene')}; "
        f"chance is {1 / len(result.supports) / len(result.operations):.3f}"
    ]
    if result.missing_pairs:
        lines.append(f"INCOMPLETE, so never ranked: a sample that lacks {counted(result.missing_pairs, 'test pair')}.")
    if result.missing_folds:
        lines.append(f"INCOMPLETE, so never ranked. Folds missing: {', '.join(result.missing_folds)}")
    if result.unknown_answers:
        unknown = ", ".join(f"{answer!r} ({count:,})" for answer, count in result.unknown_answers.items())
        lines.append(f"Unknown answers count as wrong. The most frequent: {unknown}")
    cells = {name: f"{each['accuracy']:.3f}" for name, each in result.cells.items()}
    return _with_tables(
        lines, result, f"By {'cell' if result.kind == 'zero-shot' else 'held-out cell'}: accuracy", cells
    )


def _with_tables(lines: list[str], result: "Result | NamedResult", title: str, cells: Mapping[str, str]) -> str:
    """Add the table of metrics and the grid of cells to the opening lines."""
    rows = [[name, *(cells.get(f"{name}-{each}", "-") for each in result.operations)] for name in result.supports]
    metrics = table([["", "", "95% interval", ""], *result.metric_rows()], "<><<")
    grid = table([["", *result.operations], *rows], "<" * (1 + len(result.operations)))
    return "\n".join([*lines, "", metrics, "", title, grid])


def describe_comparison(comparison: "Comparison") -> str:
    def section(title: str, differences: dict[str, "Difference"]) -> str:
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
        return table([[title, "A", "B", "A - B", "95% interval", ""], *rows], "<>>><<")

    lines = [f"A: {comparison.first}\nB: {comparison.second}\nOn {comparison.dataset}, paired by test scene."]
    if comparison.missing_folds:
        lines.append(
            f"INCOMPLETE: these folds are not in both, and are left out: {', '.join(comparison.missing_folds)}"
        )
    if comparison.missing_pairs:
        lines.append(f"INCOMPLETE: {counted(comparison.missing_pairs, 'test pair')} that either lacks are left out.")
    metric = "injective" if "injective" in comparison.overall else "accuracy"
    by_cell = {cell: metrics[metric] for cell, metrics in comparison.cells.items()}
    lines += [section("", comparison.overall), section(f"{metric} on", by_cell)]
    return "\n\n".join([*lines, "* The interval does not include 0. Each row is tested by itself."])


def describe_audit(audit: "Audit") -> str:
    lines = []
    for check in audit.checks:
        lines.append(f"{'FAILED' if check.fault_count else 'ok':<7}{check.name:<13}{check.summary}")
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


def describe_recipes(descriptions: dict[str, str]) -> str:
    return table(list(descriptions.items()), "<<") + "\n\nTo start from one: compbench recipes NAME > my.toml"


def _figure(estimate: "Estimate") -> str:
    return f"{estimate.value:z.3f} ({format_interval(estimate.interval)})"
