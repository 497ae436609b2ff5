"""Can a vision encoder read out a combination of where and what that it was never trained on?

Names are imported on first use, so that scoring never loads what generation or training needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from compbench.benchmark.extras import optional_imports

if TYPE_CHECKING:
    from compbench.asking import ModelSpec as ModelSpec
    from compbench.asking import ask as ask
    from compbench.baselines.cache import cached_features as cached_features
    from compbench.baselines.cache import clear_features as clear_features
    from compbench.baselines.diagnosis.measuring import diagnose as diagnose
    from compbench.baselines.encoders import load_encoder as load_encoder
    from compbench.baselines.pretraining.training import pretrain as pretrain
    from compbench.baselines.readouts.task import Prediction as Prediction
    from compbench.baselines.readouts.task import Readout as Readout
    from compbench.baselines.readouts.task import Task as Task
    from compbench.baselines.retrieval.readout import Retrieval as Retrieval
    from compbench.baselines.simple import simple_baselines as simple_baselines
    from compbench.baselines.slots.evaluation import evaluate_slots as evaluate_slots
    from compbench.baselines.vlm.question import Message as Message
    from compbench.benchmark.by_name import NamedResult as NamedResult
    from compbench.benchmark.dataset import Dataset as Dataset
    from compbench.benchmark.dataset import Fold as Fold
    from compbench.benchmark.dataset import open_dataset as open_dataset
    from compbench.benchmark.errors import CompbenchError as CompbenchError
    from compbench.benchmark.executor import Executor as Executor
    from compbench.benchmark.pairs import Pair as Pair
    from compbench.benchmark.pairs import Pairs as Pairs
    from compbench.benchmark.scoring import Result as Result
    from compbench.benchmark.scoring import load_submission as load_submission
    from compbench.benchmark.scoring import score as score
    from compbench.benchmark.submission import Submission as Submission
    from compbench.benchmark.suites import Suite as Suite
    from compbench.benchmark.suites import load_suite as load_suite
    from compbench.controls import run_controls as run_controls
    from compbench.demonstration import demo as demo
    from compbench.diagnosis_page import write_diagnosis as write_diagnosis
    from compbench.generators.audit import Audit as Audit
    from compbench.generators.audit import verify as verify
    from compbench.generators.generation import generate as generate
    from compbench.generators.operations import Operation as Operation
    from compbench.generators.publishing import publish as publish
    from compbench.generators.recipe import Recipe as Recipe
    from compbench.generators.recipe_files import built_in_recipes as built_in_recipes
    from compbench.generators.recipe_files import load_recipe as load_recipe
    from compbench.generators.recipe_files import recipe_text as recipe_text
    from compbench.generators.scene import Input as Input
    from compbench.generators.scene import Scene as Scene
    from compbench.generators.scene import Source as Source
    from compbench.generators.scene import Supply as Supply
    from compbench.generators.scene import UnusableError as UnusableError
    from compbench.leaderboard.comparison import Comparison as Comparison
    from compbench.leaderboard.comparison import compare as compare
    from compbench.leaderboard.ranking import Leaderboard as Leaderboard
    from compbench.leaderboard.ranking import rank as rank
    from compbench.leaderboard.site import write_report as write_report
    from compbench.leaderboard.site import write_site as write_site
    from compbench.running import run as run
    from compbench.sweeps.jobs import EncoderSpec as EncoderSpec
    from compbench.sweeps.results import Sweep as Sweep
    from compbench.sweeps.running import sweep as sweep

__version__ = "0.3.0.dev0"

_EXPORTS = {
    "asking": ["ModelSpec", "ask"],
    "baselines.cache": ["cached_features", "clear_features"],
    "baselines.diagnosis.measuring": ["diagnose"],
    "baselines.encoders": ["load_encoder"],
    "baselines.pretraining.training": ["pretrain"],
    "baselines.readouts.task": ["Prediction", "Readout", "Task"],
    "baselines.retrieval.readout": ["Retrieval"],
    "baselines.simple": ["simple_baselines"],
    "baselines.slots.evaluation": ["evaluate_slots"],
    "baselines.vlm.question": ["Message"],
    "benchmark.by_name": ["NamedResult"],
    "benchmark.dataset": ["Dataset", "Fold", "open_dataset"],
    "benchmark.errors": ["CompbenchError"],
    "benchmark.executor": ["Executor"],
    "benchmark.pairs": ["Pair", "Pairs"],
    "benchmark.scoring": ["Result", "load_submission", "score"],
    "benchmark.submission": ["Submission"],
    "benchmark.suites": ["Suite", "load_suite"],
    "controls": ["run_controls"],
    "demonstration": ["demo"],
    "diagnosis_page": ["write_diagnosis"],
    "generators.audit": ["Audit", "verify"],
    "generators.generation": ["generate"],
    "generators.operations": ["Operation"],
    "generators.publishing": ["publish"],
    "generators.recipe": ["Recipe"],
    "generators.recipe_files": ["built_in_recipes", "load_recipe", "recipe_text"],
    "generators.scene": ["Input", "Scene", "Source", "Supply", "UnusableError"],
    "leaderboard.comparison": ["Comparison", "compare"],
    "leaderboard.ranking": ["Leaderboard", "rank"],
    "leaderboard.site": ["write_report", "write_site"],
    "running": ["run"],
    "sweeps.jobs": ["EncoderSpec"],
    "sweeps.results": ["Sweep"],
    "sweeps.running": ["sweep"],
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
