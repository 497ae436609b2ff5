"""Jobs, each of which does one encoder's part of a sweep, in this process or in a worker."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from compbench.baselines.encoders import EncoderLike, load_encoder
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.extraction import FeatureExtractor
from compbench.baselines.hardware import Precision, isolated_torch_state
from compbench.baselines.probing.probe import Probe
from compbench.baselines.readouts.registry import load_readout
from compbench.baselines.readouts.task import Readout
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike
from compbench.workflows.result_store import ResultStore, RunConfig, SavedRun

Layers = Sequence[int] | Literal["all"] | None

logger = logging.getLogger(__name__)

# torch's settings belong to the whole process, and a Dask worker may have several threads.
_ONE_JOB_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder and its options, for `sweep`.

    The encoder is loaded only when its turn comes, in the process that runs it, so one model is in memory at a time.

    Attributes:
        encoder: Anything that `load_encoder` takes.
        weights: A checkpoint to load into the encoder's architecture.
        precision: "float32" or "bfloat16". The default is that of `load_encoder`.
        device: The torch device. The default is a GPU if there is one.
        trust_remote_code: Whether the model's repository may run its own Python code.
        batch_size: The number of images in each forward pass. The default is 4 on a CPU and 64 on a GPU.

    Example:
        >>> print(compbench.EncoderSpec("facebook/dinov2-small", weights="step-1000.pt"))
        facebook/dinov2-small with step-1000.pt
    """

    encoder: EncoderLike
    _: KW_ONLY
    weights: PathLike | None = None
    precision: Precision | None = None
    device: str | None = None
    trust_remote_code: bool = False
    batch_size: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.encoder, Encoder) and (self.weights or self.precision or self.device):
            raise CompbenchError(f"{self} is loaded already. Give its weights, precision and device to `load_encoder`.")

    def __str__(self) -> str:
        if isinstance(self.encoder, Encoder):
            return self.encoder.name
        name = (
            getattr(self.encoder, "__name__", type(self.encoder).__name__) if callable(self.encoder) else self.encoder
        )
        return f"{name} with {self.weights}" if self.weights else str(name)

    def _load(self) -> Encoder:
        if isinstance(self.encoder, Encoder):
            return self.encoder
        return load_encoder(
            self.encoder,
            weights=self.weights,
            precision=self.precision,
            device=self.device,
            trust_remote_code=self.trust_remote_code,
        )

    def _with_absolute_paths(self) -> EncoderSpec:
        """Return the same encoder with absolute paths, as a worker may have another working folder."""
        encoder = self.encoder
        if not (isinstance(encoder, Encoder) or callable(encoder)) and Path(encoder).exists():
            encoder = Path(encoder).absolute()
        return replace(self, encoder=encoder, weights=self.weights and Path(self.weights).absolute())


class Experiment(NamedTuple):
    """One readout with one number of seeds, and the datasets that it is trained on."""

    readout: Readout | str
    seeds: int
    datasets: list[Dataset]


class Failure(NamedTuple):
    """A part of a sweep that gave no result: `what` names it, and `message` is the error."""

    what: str
    message: str


class _PendingProbe(NamedTuple):
    probe: Probe
    unfinished: list[Dataset]
    all_datasets: list[Dataset]


Outcome = SavedRun | Failure


@dataclass(frozen=True)
class Job:
    """All the experiments and layers of one encoder, which need only one forward pass over each image.

    Attributes:
        stop_on_error: Whether to raise errors, instead of reporting them and continuing.
        only_dataset: The folder of the only dataset to do, if other jobs do the encoder's other datasets.
    """

    spec: EncoderSpec
    experiments: Sequence[Experiment]
    layers: Layers
    folds: tuple[str, ...] | None
    method: str | None
    store: ResultStore
    stop_on_error: bool
    only_dataset: Path | None = None

    def run(self, report: Callable[[Outcome], None]) -> None:
        """Do the work, and report each outcome as soon as it is known."""
        with self.reporting_errors(str(self.spec), report), isolated_torch_state():
            encoder = self.spec._load()
            encoder.prepare(self.experiments[0].datasets[0].manifest.size)
            pending = self._pending(encoder, report)
            layers = [each.probe.layer for each in pending]
            with FeatureExtractor(encoder, layers, self.spec.batch_size) as extractor:
                extractor.reserve(dataset for each in pending for dataset in each.unfinished)
                for each in pending:
                    self._train(each, extractor, report)

    def for_worker(self, dataset: Dataset) -> Job:
        """Return the part of this job that is on one dataset, in a form that a worker can run."""
        return replace(self, spec=self.spec._with_absolute_paths(), only_dataset=dataset.folder)

    def run_in_worker(self) -> list[Outcome]:
        """Do the work, and return all the outcomes at the end."""
        outcomes: list[Outcome] = []
        with _ONE_JOB_AT_A_TIME:
            self.run(outcomes.append)
        return outcomes

    def _pending(self, encoder: Encoder, report: Callable[[Outcome], None]) -> list[_PendingProbe]:
        """Report the runs that are already finished, and return the probes that still need training."""
        pending = []
        for layer in self._chosen_layers(encoder, report):
            for readout, seeds, datasets in self.experiments:
                probe = Probe(encoder, load_readout(readout), layer, seeds, self.folds, self.method)
                unfinished = []
                for dataset in self._assigned_datasets(probe, datasets):
                    if finished := self.store.find(_run_config(probe), dataset):
                        report(finished)
                    else:
                        unfinished.append(dataset)
                if unfinished:
                    pending.append(_PendingProbe(probe, unfinished, datasets))
        return pending

    def _chosen_layers(self, encoder: Encoder, report: Callable[[Outcome], None]) -> list[int | None]:
        if self.layers is None:
            return [encoder.layer]
        if self.layers == "all":
            return [*range(encoder.n_layers + 1)] if encoder.n_layers else [None]
        layers: list[int | None] = []
        for layer in self.layers:
            with self.reporting_errors(f"{self.spec} layer {layer}", report):
                layers.append(encoder.resolve_layer(layer))
        return list(dict.fromkeys(layers))

    def _assigned_datasets(self, probe: Probe, datasets: list[Dataset]) -> list[Dataset]:
        if self.only_dataset is None:
            return datasets
        if probe.is_reproducible:
            return [dataset for dataset in datasets if dataset.folder == self.only_dataset]
        # An irreproducible run is identified by its predictions on its first dataset, so one job does all its datasets.
        return datasets if datasets[0].folder == self.only_dataset else []

    def _train(self, pending: _PendingProbe, extractor: FeatureExtractor, report: Callable[[Outcome], None]) -> None:
        probe, datasets, all_datasets = pending

        def train(dataset: Dataset) -> Submission:
            return probe.train(dataset, extractor.features(dataset, probe.layer))

        # An error in encoding ends the job, as every probe would meet it. An error in training ends only this probe.
        for dataset in datasets:
            extractor.encode(dataset)
        with self.reporting_errors(probe.method, report):
            for saved in self.store.find_or_run(_run_config(probe), datasets, train, all_datasets):
                report(saved)

    @contextmanager
    def reporting_errors(self, what: str, report: Callable[[Outcome], None]) -> Iterator[None]:
        """Report an error in the block as a `Failure` of `what`, unless `stop_on_error` is set."""
        try:
            yield
        except Exception as error:
            if self.stop_on_error:
                raise
            if isinstance(error, CompbenchError):
                report(Failure(what, str(error)))
            else:
                logger.exception("%s raised an exception.", what)
                report(Failure(what, f"{type(error).__name__}: {error}"))


def _run_config(probe: Probe) -> RunConfig:
    return RunConfig(probe.method, probe.settings, probe.is_reproducible)
