"""The `demo` function, which generates, predicts, scores and ranks on a small scale."""

from pathlib import Path
from typing import NamedTuple

from compbench.baselines.controls import train_control
from compbench.baselines.controls.pixel_statistics import simple_baselines
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import SUITES
from compbench.generators.pipeline.generate import generate
from compbench.generators.recipes.loading import load_recipe
from compbench.leaderboard.ranking.rank import Leaderboard, rank
from compbench.leaderboard.website.site import check_site, write_site
from compbench.utils.files import PathLike, check_output

DEMO_SCENES = 20


class Demo(NamedTuple):
    """The outputs of `demo`."""

    datasets: list[Dataset]
    submissions: list[Path]
    leaderboard: Leaderboard
    page: Path


def demo(out: PathLike = "compbench-demo", *, overwrite: bool = False) -> Demo:
    """Generate a small version of the `core` suite, then score and rank four baselines on it.

    It needs no download and no torch.

    Args:
        out: The folder in which to create `data/`, `submissions/` and `site/`.
        overwrite: Whether to replace submissions and pages that the demo did not write, or that were edited since.

    Returns:
        A named tuple with the `datasets`, the paths of the `submissions`, their `leaderboard`, and the path of the
        site's first `page`.
    """
    data, folder, site = (Path(out, name) for name in ("data", "submissions", "site"))
    check_site(site, overwrite)
    datasets = [generate(load_recipe(name, scenes=DEMO_SCENES), data) for name in SUITES["core"].datasets]
    baselines = {
        folder / dataset.name / f"{baseline.method}.json": baseline
        for dataset in datasets
        for baseline in (train_control(dataset, "pixel-difference", seeds=1), *simple_baselines(dataset))
    }
    for path in baselines:
        check_output(path, overwrite, lambda existing: existing.read_bytes() == baselines[existing].to_json())
    files = [baseline.save(path) for path, baseline in baselines.items()]
    leaderboard = rank(folder, data)
    return Demo(datasets, files, leaderboard, write_site(leaderboard, site, overwrite=overwrite))
