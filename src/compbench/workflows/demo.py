"""The whole job in small: generate, predict, score and rank."""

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
    datasets: list[Dataset]
    submissions: list[Path]
    leaderboard: Leaderboard
    page: Path


def demo(out: PathLike = "compbench-demo", *, overwrite: bool = False) -> Demo:
    """Generate a small version of `core`, and score and rank some baselines, with no download and no torch.

    Args:
        out: The folder in which to make `data/`, `submissions/` and `site/`.
        overwrite: Replace submissions and pages even if the demo did not write them, or they were edited since.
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
