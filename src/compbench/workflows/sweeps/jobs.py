"""The work of one encoder in a sweep, in this process or in a worker."""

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
from compbench.workflows.result_store import ResultStore, Run, SavedRun

Layers = Sequence[int] | Literal["all"] | None

logger = logging.getLogger(__name__)

# torch's settings belong to the whole process, and a Dask worker may have several threads.
_ONE_JOB_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder with its options. A sweep loads it only when its turn comes, in the process that runs it.

    Attributes:
        encoder: Anything that `load_encoder` takes. So are `weights`, `precision`, `device` and `trust_remote_code`.
        batch_size: Images in each forward pass. The default is 4 on a CPU and 64 on a GPU.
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

    def load(self) -> Encoder:
        if isinstance(self.encoder, Encoder):
            return self.encoder
        return load_encoder(
            self.encoder,
            weights=self.weights,
            precision=self.precision,
            device=self.device,
            trust_remote_code=self.trust_remote_code,
        )

    def with_absolute_paths(self) -> "EncoderSpec":
        """The same encoder for a worker, whose working folder may be another."""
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
    """A part of a sweep that gave no result."""

    what: str
    message: str


Outcome = SavedRun | Failure


@dataclass(frozen=True)
class Job:
    """Every experiment and layer of one encoder, with one forward pass over each image.

    Attributes:
        share: The only dataset to do, if other jobs do the encoder's other datasets.
        stop_on_error: Raise errors, in place of reporting them and going on.
    """

    spec: EncoderSpec
    experiments: Sequence[Experiment]
    layers: Layers
    folds: tuple[str, ...] | None
    method: str | None
    store: ResultStore
    stop_on_error: bool
    share: Path | None = None

    def run(self, report: Callable[[Outcome], None]) -> None:
        """Do the work, and report each outcome as soon as it is known."""
        with self.reporting_errors(str(self.spec), report), isolated_torch_state():
            encoder = self.spec.load()
            encoder.prepare(self.experiments[0].datasets[0].manifest.size)
            pending = self._pending(encoder, report)
            layers = [probe.layer for probe, _, _ in pending]
            with FeatureExtractor(encoder, layers, self.spec.batch_size) as extractor:
                extractor.reserve(dataset for _, datasets, _ in pending for dataset in datasets)
                for probe, datasets, all_datasets in pending:
                    self._train(probe, datasets, all_datasets, extractor, report)

    def run_in_worker(self) -> list[Outcome]:
        outcomes: list[Outcome] = []
        with _ONE_JOB_AT_A_TIME:
            self.run(outcomes.append)
        return outcomes

    def _pending(
        self, encoder: Encoder, report: Callable[[Outcome], None]
    ) -> list[tuple[Probe, list[Dataset], list[Dataset]]]:
        """Report what is finished. Return each other probe with its datasets that are to do, and all its datasets."""
        pending = []
        for layer in self._chosen_layers(encoder, report):
            for readout, seeds, datasets in self.experiments:
                probe = Probe(encoder, load_readout(readout), layer, seeds, self.folds, self.method)
                to_do = []
                for dataset in self._own_datasets(probe, datasets):
                    if finished := self.store.find(_run_of(probe), dataset):
                        report(finished)
                    else:
                        to_do.append(dataset)
                if to_do:
                    pending.append((probe, to_do, datasets))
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

    def _own_datasets(self, probe: Probe, datasets: list[Dataset]) -> list[Dataset]:
        if self.share is None:
            return datasets
        if probe.is_reproducible:
            return [dataset for dataset in datasets if dataset.folder == self.share]
        # Such a run is identified by its predictions on its first dataset, so one job does them all.
        return datasets if datasets[0].folder == self.share else []

    def _train(
        self,
        probe: Probe,
        datasets: list[Dataset],
        all_datasets: list[Dataset],
        extractor: FeatureExtractor,
        report: Callable[[Outcome], None],
    ) -> None:
        def train(dataset: Dataset) -> Submission:
            return probe.train(dataset, extractor.features(dataset, probe.layer))

        # An error in encoding ends the job, as every probe would meet it. An error in training ends only this probe.
        for dataset in datasets:
            extractor.encode(dataset)
        with self.reporting_errors(probe.method, report):
            for saved in self.store.complete(_run_of(probe), datasets, train, all_datasets):
                report(saved)

    @contextmanager
    def reporting_errors(self, what: str, report: Callable[[Outcome], None]) -> Iterator[None]:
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


def _run_of(probe: Probe) -> Run:
    return Run(probe.method, probe.settings, probe.is_reproducible)
