"""The `verify` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import compbench
from compbench.cli import options
from compbench.cli.formatting import short_path
from compbench.utils.errors import CompbenchError

if TYPE_CHECKING:
    from compbench import Audit


def verify(
    datasets: Annotated[
        list[str], Argument(help="Suites, and datasets by name, by folder or as hf://datasets/OWNER/NAME.")
    ],
    data: options.Data = Path("data"),
) -> None:
    """Check that datasets are intact and free of shortcuts.

    Prints one line for each check, and exits with an error if any check fails.
    """
    folders = dict.fromkeys(folder for name in datasets for folder in _dataset_folders(name, data))
    failures = []
    for folder in folders:
        audit = compbench.verify(folder)
        heading = f"{short_path(folder)}:\n" if len(folders) > 1 else ""
        print(heading + _describe_audit(audit), flush=True)
        if not audit.passed:
            failed = ", ".join(check.name for check in audit.checks if check.n_faults)
            failures.append(f"{short_path(folder)} fails these checks: {failed}.")
    if failures:
        raise CompbenchError(" ".join(failures))


def _dataset_folders(name: str, data: Path) -> list[Path]:
    """Return the folders that a name stands for. A dataset's folder takes precedence over a suite of the same name."""
    from compbench.benchmark.datasets.catalog import Catalog
    from compbench.benchmark.datasets.manifest import MANIFEST_FILE
    from compbench.benchmark.datasets.suites import expand_suites

    if Path(name, MANIFEST_FILE).is_file():
        return [Path(name)]
    return [Catalog(data).open(request.dataset).folder for request in expand_suites([name])]


def _describe_audit(audit: Audit) -> str:
    lines = []
    for check in audit.checks:
        lines.append(f"{'FAILED' if check.n_faults else 'ok':<7}{check.name:<13}{check.summary}")
        lines += [f"         - {fault}" for fault in check.faults]
        if check.n_faults > len(check.faults):
            lines.append(f"         - and {check.n_faults - len(check.faults):,} more")
    return "\n".join(lines)
