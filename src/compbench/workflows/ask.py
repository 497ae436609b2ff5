"""`ask`: from a vision-language model to saved submissions."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from compbench.baselines.vlm.endpoint import Endpoint
from compbench.baselines.vlm.prompts import Prompts, Settings
from compbench.baselines.vlm.replies import ChatFunction, Model, OwnModel
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.extras import optional_imports
from compbench.utils.files import PathLike
from compbench.utils.plugins import import_object, is_import_path
from compbench.workflows.result_store import ResultStore, Run, SavedRun
from compbench.workflows.targets import expand_targets, open_targets

DEFAULT_CONCURRENCY = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSpec:
    """A vision-language model, and how to reach or load it.

    Attributes:
        name: Its name at the endpoint. With no endpoint: a Hugging Face name or folder, or a function of the chat as
            `module:attribute`.
        endpoint: The base address of an OpenAI-compatible API. The key comes from the environment.
        concurrency: For an endpoint, how many requests may be open at once. By default, 4.
        max_tokens: For an endpoint, the longest reply. By default, the server's own limit.
        device: For a Hugging Face model, where it runs. By default, a GPU if there is one.
        precision: For a Hugging Face model. By default, bfloat16 where the hardware has it.
        trust_remote_code: Let a Hugging Face model's repository run code of its own.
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
                where = "does not go with" if is_remote else "needs"
                raise CompbenchError(f"--{option.replace('_', '-')} {where} --endpoint.")
        if any(number is not None and number < 1 for number in (self.concurrency, self.max_tokens)):
            raise CompbenchError("--concurrency and --max-tokens must be at least 1.")

    @property
    def public_name(self) -> str:
        """The name that is published, which leaves out where a folder is on this machine."""
        return (
            Path(self.name).resolve().name if self.name.startswith(("/", ".")) or Path(self.name).drive else self.name
        )

    def load(self) -> Model:
        if self.endpoint is not None:
            return Endpoint(self.endpoint, self.name, self.concurrency or DEFAULT_CONCURRENCY, self.max_tokens)
        if is_import_path(self.name):
            if not callable(function := import_object(self.name)):
                raise CompbenchError(f"{self.name} must be a function that takes a chat and returns text.")
            return OwnModel(function)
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

    Args:
        datasets: One or more datasets or suites. A missing built-in dataset that needs no download is generated.
        model: A Hugging Face name or folder, a `ModelSpec`, or a function from a list of `Message` to the reply.
        shots: How many of each fold's training pairs come before the question as examples. With 0, there are no folds.
        seeds: How many times to ask, each with another order of the options and other examples.
        limit: Ask about only this many test pairs, spread evenly over the cells. The result is then incomplete.
        blind: Show no images, as a control.
        method: The entry's name. By default, the model's name with the shots.
        data: The folder that holds the datasets.
        out: A folder to save in, where finished runs are found again, or a `.json` or `.json.gz` file for one dataset.
        overwrite: Do finished runs again, and replace their files.
        refresh: Ask again even where the cache has a reply, as when a server has new weights under an old name.

    Returns:
        For each dataset, the `submission`, its `path`, and whether it `was_skipped` as already finished.
    """
    settings = Settings(shots, seeds, limit, blind)
    spec = ModelSpec(model) if isinstance(model, str) else model
    name = spec.public_name if isinstance(spec, ModelSpec) else getattr(spec, "__name__", type(spec).__name__)
    remarks = [f"{shots}-shot"] * bool(shots) + ["blind"] * blind
    method = method or name + (f" ({', '.join(remarks)})" if remarks else "")

    given = [datasets] if isinstance(datasets, str | os.PathLike | Dataset | Suite) else list(datasets)
    opened = {each.dataset.fingerprint: each.dataset for each in open_targets(expand_targets(given), data)}
    if not opened:
        raise CompbenchError("there is no dataset to ask about.")
    is_file = out is not None and str(out).lower().endswith((".json", ".json.gz"))
    if is_file and len(opened) > 1:
        raise CompbenchError(f"{out} is one file, and there are {len(opened)} datasets. Give a folder.")
    # Everything is checked before a model is loaded or paid for.
    store = ResultStore(None if out is None else Path(out), list(opened.values()), is_file=is_file, overwrite=overwrite)
    prompts = {fingerprint: Prompts(dataset, settings) for fingerprint, dataset in opened.items()}
    method = Submission(next(iter(opened.values())), method).method

    loaded = spec.load() if isinstance(spec, ModelSpec) else OwnModel(spec)
    about = {"encoder": name} | settings.about | loaded.about
    run = Run(method, asdict(settings) | about | {"model": loaded.identity}, is_reproducible=bool(loaded.identity))

    def answer(dataset: Dataset) -> Submission:
        return prompts[dataset.fingerprint].ask(loaded, method, about, refresh)

    try:
        results = list(store.complete(run, list(opened.values()), answer))
    except CompbenchError as error:
        if isinstance(loaded, Endpoint) and loaded.has_replied:
            raise CompbenchError(f"{error} The replies so far are kept, so the same command resumes.") from None
        raise
    for result in results:
        if result.was_skipped:
            logger.info("%s is already done. To ask the model again, pass --overwrite and --refresh.", result.path)
    return results
