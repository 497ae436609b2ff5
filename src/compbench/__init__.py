"""Can a vision encoder read out a combination of where and what that it was never trained on?

Names are imported on first use, so that scoring never loads what generation or training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from compbench.utils.extras import optional_imports

if TYPE_CHECKING:
    from compbench.baselines.companions.diagnosis.measuring import diagnose as diagnose
    from compbench.baselines.companions.ijepa.training import pretrain as pretrain
    from compbench.baselines.companions.retrieval.readout import Retrieval as Retrieval
    from compbench.baselines.companions.slot_contrast.evaluation import evaluate_slots as evaluate_slots
    from compbench.baselines.controls.pixel_statistics import simple_baselines as simple_baselines
    from compbench.baselines.encoders import load_encoder as load_encoder
    from compbench.baselines.features.cache import cached_features as cached_features
    from compbench.baselines.features.cache import clear_features as clear_features
    from compbench.baselines.readouts.task import Prediction as Prediction
    from compbench.baselines.readouts.task import Readout as Readout
    from compbench.baselines.readouts.task import Task as Task
    from compbench.baselines.vlm.question import Message as Message
    from compbench.benchmark.datasets.dataset import Dataset as Dataset
    from compbench.benchmark.datasets.dataset import Fold as Fold
    from compbench.benchmark.datasets.dataset import open_dataset as open_dataset
    from compbench.benchmark.datasets.pairs import Pair as Pair
    from compbench.benchmark.datasets.pairs import Pairs as Pairs
    from compbench.benchmark.datasets.suites import Suite as Suite
    from compbench.benchmark.datasets.suites import load_suite as load_suite
    from compbench.benchmark.scoring.by_name import NamedResult as NamedResult
    from compbench.benchmark.scoring.score import Result as Result
    from compbench.benchmark.scoring.score import load_submission as load_submission
    from compbench.benchmark.scoring.score import score as score
    from compbench.benchmark.submissions.submission import Submission as Submission
    from compbench.generators.audit import Audit as Audit
    from compbench.generators.audit import verify as verify
    from compbench.generators.operations import Operation as Operation
    from compbench.generators.pipeline.generate import generate as generate
    from compbench.generators.publishing import publish as publish
    from compbench.generators.recipes.loading import built_in_recipes as built_in_recipes
    from compbench.generators.recipes.loading import load_recipe as load_recipe
    from compbench.generators.recipes.loading import recipe_text as recipe_text
    from compbench.generators.recipes.recipe import Recipe as Recipe
    from compbench.generators.sources.interface import Input as Input
    from compbench.generators.sources.interface import Scene as Scene
    from compbench.generators.sources.interface import Source as Source
    from compbench.generators.sources.interface import Supply as Supply
    from compbench.generators.sources.interface import UnusableError as UnusableError
    from compbench.leaderboard.ranking.comparison import Comparison as Comparison
    from compbench.leaderboard.ranking.comparison import compare as compare
    from compbench.leaderboard.ranking.rank import Leaderboard as Leaderboard
    from compbench.leaderboard.ranking.rank import rank as rank
    from compbench.leaderboard.website.site import write_report as write_report
    from compbench.leaderboard.website.site import write_site as write_site
    from compbench.parallel.executor import Executor as Executor
    from compbench.utils.errors import CompbenchError as CompbenchError
    from compbench.workflows.ask import ModelSpec as ModelSpec
    from compbench.workflows.ask import ask as ask
    from compbench.workflows.controls import run_controls as run_controls
    from compbench.workflows.demo import demo as demo
    from compbench.workflows.diagnosis_page import write_diagnosis as write_diagnosis
    from compbench.workflows.run import run as run
    from compbench.workflows.sweeps.jobs import EncoderSpec as EncoderSpec
    from compbench.workflows.sweeps.results import Sweep as Sweep
    from compbench.workflows.sweeps.sweep import sweep as sweep

__version__ = "0.3.0.dev0"

_EXPORTS = {
    "workflows.ask": ["ModelSpec", "ask"],
    "baselines.features.cache": ["cached_features", "clear_features"],
    "baselines.companions.diagnosis.measuring": ["diagnose"],
    "baselines.encoders": ["load_encoder"],
    "baselines.companions.ijepa.training": ["pretrain"],
    "baselines.readouts.task": ["Prediction", "Readout", "Task"],
    "baselines.companions.retrieval.readout": ["Retrieval"],
    "baselines.controls.pixel_statistics": ["simple_baselines"],
    "baselines.companions.slot_contrast.evaluation": ["evaluate_slots"],
    "baselines.vlm.question": ["Message"],
    "benchmark.scoring.by_name": ["NamedResult"],
    "benchmark.datasets.dataset": ["Dataset", "Fold", "open_dataset"],
    "utils.errors": ["CompbenchError"],
    "parallel.executor": ["Executor"],
    "benchmark.datasets.pairs": ["Pair", "Pairs"],
    "benchmark.scoring.score": ["Result", "load_submission", "score"],
    "benchmark.submissions.submission": ["Submission"],
    "benchmark.datasets.suites": ["Suite", "load_suite"],
    "workflows.controls": ["run_controls"],
    "workflows.demo": ["demo"],
    "workflows.diagnosis_page": ["write_diagnosis"],
    "generators.audit": ["Audit", "verify"],
    "generators.pipeline.generate": ["generate"],
    "generators.operations": ["Operation"],
    "generators.publishing": ["publish"],
    "generators.recipes.recipe": ["Recipe"],
    "generators.recipes.loading": ["built_in_recipes", "load_recipe", "recipe_text"],
    "generators.sources.interface": ["Input", "Scene", "Source", "Supply", "UnusableError"],
    "leaderboard.ranking.comparison": ["Comparison", "compare"],
    "leaderboard.ranking.rank": ["Leaderboard", "rank"],
    "leaderboard.website.site": ["write_report", "write_site"],
    "workflows.run": ["run"],
    "workflows.sweeps.jobs": ["EncoderSpec"],
    "workflows.sweeps.results": ["Sweep"],
    "workflows.sweeps.sweep": ["sweep"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "__version__"])


if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'compbench' has no attribute {name!r}")
        with optional_imports():
            return getattr(import_module(f"compbench.{_MODULE_OF[name]}"), name)
