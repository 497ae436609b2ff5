"""An encoder's diagnosis as one page."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.files import PathLike
from compbench.benchmark.images import Image, as_uint8
from compbench.benchmark.stamps import write_page
from compbench.leaderboard.pictures import PICTURE_PX, data_url
from compbench.leaderboard.site import render_page

if TYPE_CHECKING:
    from compbench.baselines.diagnosis.findings import Diagnosis, Example

HISTOGRAM_BINS = 48


def write_diagnosis(diagnosis: "Diagnosis", path: PathLike, *, overwrite: bool = False) -> Path:
    layers = diagnosis.findings.layers
    logs = np.log10(np.array([[each.median, each.percentile_99, each.highest, each.cutoff] for each in layers]) + 1e-12)
    norms = np.log10(diagnosis.norms + 1e-12)
    decades = int(np.floor(min(logs.min(), np.percentile(norms, 0.1)))), int(np.floor(logs.max())) + 1
    counts, _ = np.histogram(norms, HISTOGRAM_BINS, decades)
    page = render_page(
        "diagnosis",
        findings=diagnosis.findings,
        decades=decades,
        curves=((logs - decades[0]) / (decades[1] - decades[0])).T.tolist(),
        bars=(np.log1p(counts) / np.log1p(counts.max())).tolist(),
        examples=[(each, _pictures(each, layers[-1].cutoff)) for each in diagnosis.examples],
    )
    return write_page(Path(path), page, overwrite)


def _pictures(example: "Example", cutoff: float) -> dict[str, str]:
    found = np.where(example.discovered[..., None], example.source, example.source // 4)
    images = {
        "source": example.source,
        "token norms": _heat(example.norms / cutoff),
        "LOST": found,
        "edit": example.edited,
        "‖Δz‖²": _heat(example.energy / (example.energy.max() or 1)),
    }
    return {name: data_url(image) for name, image in images.items()}


def _heat(shares: NDArray[np.float32]) -> Image:
    colours = cv2.applyColorMap((255 * shares.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    return as_uint8(cv2.resize(colours, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_NEAREST_EXACT))
