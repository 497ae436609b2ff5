"""The `ask` function, which evaluates a vision-language model."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from compbench.baselines.vlm.endpoint import Endpoint
from compbench.baselines.vlm.prompts import PromptSet, PromptSettings
from compbench.baselines.vlm.replies import ChatFunction, FunctionModel, Model
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.extras import optional_imports
from compbench.utils.files import PathLike
from compbench.utils.plugins import import_object, is_import_path
from compbench.workflows.arguments import as_list, has_json_suffix
from compbench.workflows.result_store import ResultStore, RunConfig, SavedRun
from compbench.workflows.targets import expand_targets, open_targets

DEFAULT_CONCURRENCY = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSpec:
    """A vision-language model for `ask`, and how to reach or load it.

    Attributes:
        name: The model's name at the endpoint. Without an endpoint, it is a Hugging Face name or folder, or a chat
            function of your own as `module:attribute`.
        endpoint: The base URL of an OpenAI-compatible API. Its API key is read from `COMPBENCH_API_KEY`.
        concurrency: With an endpoint, the number of simultaneous requests. The default is 4.
        max_tokens: With an endpoint, the largest number of tokens in a reply. The default is the server's limit.
        device: The torch device of a Hugging Face model. The default is a GPU if there is one.
        precision: The precision of a Hugging Face model. The default is bfloat16 if the hardware supports it.
        trust_remote_code: Whether a Hugging Face model's repository may run its own Python code.

    Example:
        >>> model = compbench.ModelSpec("my-model", endpoint="http://localhost:8000/v1", concurrency=8)
        >>> model.name
        'my-model'
    """

    name: str
    endpoint: str | None = None
    concurrency: int | None = None
    max_tokens: int | None = None
    device: str | None = None
    precision: Literal["float32", "bfloat16"] | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        is_remote = self.endpoint is not None
        for option in ("device", "precision", "trust_remote_code") if is_remote else ("concurrency", "max_tokens"):
            if getattr(self, option):
                verb = "cannot be used with" if is_remote else "needs"
                raise CompbenchError(f"--{option.replace('_', '-')} {verb} --endpoint.")
        if any(number is not None and number < 1 for number in (self.concurrency, self.max_tokens)):
            raise CompbenchError("--concurrency and --max-tokens must be at least 1.")

    @property
    def _public_name(self) -> str:
        """Return the name to publish. For a local folder it is only the last component of the path."""
        is_path = self.name.startswith(("/", ".")) or Path(self.name).drive
        return Path(self.name).resolve().name if is_path else self.name

    def _load(self) -> Model:
        if self.endpoint is not None:
            return Endpoint(self.endpoint, self.name, self.concurrency or DEFAULT_CONCURRENCY, self.max_tokens)
        if is_import_path(self.name):
            if not callable(function := import_object(self.name)):
                raise CompbenchError(f"{self.name} must be a function that takes a chat and returns text.")
            return FunctionModel(function)
        with optional_imports():
            from compbench.baselines.hardware import choose_device
            from compbench.baselines.vlm.local import LocalModel
        return LocalModel(self.name, choose_device(self.device), self.precision, self.trust_remote_code)


def ask(
    datasets: Dataset | Suite | PathLike | Iterable[Dataset | Suite | PathLike],
    model: str | ModelSpec | ChatFunction,
    *,
    shots: int = 0,
    seeds: int = 1,
    limit: int | None = None,
    blind: bool = False,
    method: str | None = None,
    data: PathLike = "data",
    out: PathLike | None = None,
    overwrite: bool = False,
    refresh: bool = False,
) -> list[SavedRun]:
    """Ask a vision-language model what changed in each test pair.

    Nothing is trained. Each pair becomes a multiple-choice question, and the answers are scored by name.

    Args:
        datasets: One or more datasets or suites. A missing built-in dataset is generated, unless it needs a download.
        model: A Hugging Face name or folder, a `ModelSpec`, or a function that takes a list of `Message` and returns
            the reply.
        shots: The number of each fold's training pairs to show as examples before the question. With 0, the answers
            are zero-shot and have no folds.
        seeds: The number of times to ask, each with a new order of the options and new examples.
        limit: If given, ask about only this many test pairs, spread evenly over the cells. The submission is then
            incomplete, and is not ranked.
        blind: Whether to leave out the images, as a control.
        method: The name on the leaderboard. The default is the model's name with the number of shots.
        data: The folder that holds the datasets.
        out: The folder to save the submissions in, or a `.json` or `.json.gz` file for one dataset. Runs that are
            already finished there are skipped. By default, nothing is saved.
        overwrite: Whether to repeat finished runs and replace their files.
        refresh: Whether to ask the model again instead of using cached replies, as is needed when a server has new
            weights under an old name.

    Returns:
        A named tuple for each dataset, with the `submission`, the `path` of its file (None without `out`), and
        `was_skipped`, which is true if the run was already finished.

    Example:
        >>> (run,) = compbench.ask("mujoco", lambda chat: "A", limit=9, method="always A")
        >>> result = compbench.score(run.submission)
        >>> result.kind, result.test_pairs, result.answered
        ('zero-shot', 9, 1.0)
    """
    settings = PromptSettings(shots, seeds, limit, blind)
    spec = ModelSpec(model) if isinstance(model, str) else model
    name = spec._public_name if isinstance(spec, ModelSpec) else getattr(spec, "__name__", type(spec).__name__)
    qualifiers = [f"{shots}-shot"] * bool(shots) + ["blind"] * blind
    method = method or name + (f" ({', '.join(qualifiers)})" if qualifiers else "")

    targets = open_targets(expand_targets(as_list(datasets, "dataset")), data)
    opened = {target.dataset.fingerprint: target.dataset for target in targets}
    is_file = out is not None and has_json_suffix(out)
    if is_file and len(opened) > 1:
        raise CompbenchError(f"{out} is one file, and there are {len(opened)} datasets. Give a folder.")
    # Everything is checked before a model is loaded or paid for.
    store = ResultStore(None if out is None else Path(out), list(opened.values()), is_file=is_file, overwrite=overwrite)
    prompts = {fingerprint: PromptSet(dataset, settings) for fingerprint, dataset in opened.items()}
    method = Submission(next(iter(opened.values())), method).method

    loaded = spec._load() if isinstance(spec, ModelSpec) else FunctionModel(spec)
    about = {"encoder": name} | settings.about | loaded.about
    run = RunConfig(
        method, asdict(settings) | about | {"model": loaded.identity}, is_reproducible=bool(loaded.identity)
    )

    def answer(dataset: Dataset) -> Submission:
        return prompts[dataset.fingerprint].ask(loaded, method, about, refresh)

    try:
        results = list(store.find_or_run(run, list(opened.values()), answer))
    except CompbenchError as error:
        if isinstance(loaded, Endpoint) and loaded.has_replied:
            raise CompbenchError(f"{error} The replies so far are cached, so the same command resumes.") from None
        raise
    for result in results:
        if result.was_skipped:
            logger.info("%s is already done. To ask the model again, pass --overwrite and --refresh.", result.path)
    return results
