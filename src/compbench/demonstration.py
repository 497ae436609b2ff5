"""The whole job in small: generate, predict, score and rank."""

from pathlib import Path
from typing import NamedTuple

from compbench.baselines.simple import simple_baselines
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.files import PathLike
from compbench.generators.generation import generate
from compbench.generators.recipe_files import load_recipe
from compbench.leaderboard.ranking import Leaderboard, rank
from compbench.leaderboard.site import write_site

DEMO_SCENES = 100


class Demo(NamedTuple):
    dataset: Dataset
    submissions: list[Path]
    leaderboard: Leaderboard
    page: Path


def demo(out: PathLike = "compbench-demo") -> Demo:
    """Make `data/`, `submissions/` and `site/` under `out`, with no download and no torch."""
    data, folder = Path(out) / "data", Path(out) / "submissions"
    dataset = generate(load_recipe("mujoco", scenes=DEMO_SCENES), data)
    files = [baseline.save(folder / f"{baseline.method}.json") for baseline in simple_baselines(dataset)]
    leaderboard = rank(folder, data)
    return Demo(dataset, files, leaderboard, write_site(leaderboard, Path(out) / "site"))
