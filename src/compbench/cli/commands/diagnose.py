"""The `diagnose` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import compbench
from compbench.cli import options
from compbench.cli.formatting import counted, format_estimate, format_json
from compbench.utils.formatting import text_table

if TYPE_CHECKING:
    from compbench.baselines.companions.diagnosis.findings import Findings


def diagnose(
    dataset: options.DatasetName,
    encoder: options.EncoderName,
    scenes: Annotated[int, Option(help="The number of training scenes to analyse.")] = 120,
    data: options.Data = Path("data"),
    out: Annotated[
        Path | None, Option(help="The HTML report to write. By default, diagnoses/DATASET-ENCODER.html.")
    ] = None,
    overwrite: options.OverwriteFiles = False,
    as_json: options.AsJson = False,
    layer: options.Layer = None,
    weights: options.Weights = None,
    precision: options.Precision = None,
    device: options.Device = None,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Look for high-norm artefact tokens in an encoder.

    Measures whether such tokens hide where an image changed, and writes an HTML report with pictures.
    """
    from compbench.benchmark.datasets.catalog import as_dataset
    from compbench.utils.files import safe_file_name
    from compbench.utils.stamps import check_page

    loaded = compbench.load_encoder(
        encoder, layer=layer, weights=weights, precision=precision, device=device, trust_remote_code=trust_remote_code
    )
    opened = as_dataset(dataset, data)
    loaded.prepare(opened.manifest.size)
    path = out or Path("diagnoses", f"{opened.name}-{safe_file_name(loaded.display_name)}.html")
    check_page(path, overwrite)
    diagnosis = compbench.diagnose(opened, loaded, scenes=scenes)
    findings = diagnosis.findings
    page = compbench.write_diagnosis(diagnosis, path, overwrite=overwrite)
    print(format_json(findings) if as_json else _describe_findings(findings))
    print(f"Report: {page}", file=sys.stderr)


def _describe_findings(findings: Findings) -> str:
    last = findings.layers[-1]
    energy = [[name, format_estimate(part.share), f"{part.area:.3f}"] for name, part in findings.energy.items()]
    lost = [[name, format_estimate(found.corloc), format_estimate(found.iou)] for name, found in findings.lost.items()]
    return "\n\n".join(
        [
            f"{findings.encoder} on {counted(findings.scenes, 'scene')} of {findings.dataset}: "
            f"{last.outlier_share:.2%} of the tokens have a norm above {last.cutoff:.1f} (median {last.median:.1f})",
            text_table([["patches", "share of the change", "of the area"], *energy], "<<>"),
            text_table([["LOST against", "CorLoc", "IoU"], *lost], "<<<"),
        ]
    )
