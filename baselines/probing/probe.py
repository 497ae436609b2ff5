"""Training a readout on a frozen encoder's features, to make a submission."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from compbench.baselines.companions.retrieval.readout import Retrieval
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.extraction import FeatureExtractor
from compbench.baselines.features.split_features import Features
from compbench.baselines.hardware import isolated_torch_state
from compbench.baselines.probing.fits import resolve_folds, training_about
from compbench.baselines.probing.tasks import make_tasks
from compbench.baselines.readouts.registry import READOUTS, load_readout
from compbench.baselines.readouts.task import Readout
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.manifest import Split
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError


@dataclass(frozen=True, eq=False)
class Probe:
    """A readout on one layer of an encoder, to be trained on any dataset. The encoder must have been prepared.

    Attributes:
        encoder: The frozen encoder.
        readout: The readout.
        chosen_layer: The layer that the user chose, or None to leave it to the readout.
        seeds: The number of fits of each fold.
        folds: The folds to train, or None for all.
        name: The method's name, if the user gave one.
    """

    encoder: Encoder
    readout: Readout
    chosen_layer: int | None
    seeds: int
    folds: tuple[str, ...] | None = None
    name: str | None = None

    @property
    def layer(self) -> int:
        """The layer that is read: the user's choice, or else the one nearest to the readout's `depth`."""
        if self.chosen_layer is not None:
            return self.chosen_layer
        return math.floor(float(getattr(self.readout, "depth", 1.0)) * self.encoder.n_layers + 0.5)

    @property
    def method(self) -> str:
        """The entry's name, which by default names the encoder, any chosen layer and the readout."""
        layer = "" if self.chosen_layer is None else f" layer {self.chosen_layer}"
        return self.name or f"{self.encoder.name}{layer} + {self.readout.name}"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that, with the dataset, determine the predictions if `is_reproducible`."""
        return {
            "encoder": self.encoder.identity,
            "precision": self.encoder.precision,
            "layer": self.layer,
            "readout": self.readout.name,
            "seeds": self.seeds,
            "folds": self.folds and sorted({fold.strip().casefold() for fold in self.folds}),
        }

    @property
    def is_reproducible(self) -> bool:
        """Whether `settings` identify the run. They do not if it uses a user's code, which may have changed."""
        if type(self.readout) is Retrieval:
            return self.encoder.identity is not None and self.readout.captioner is None
        return self.encoder.identity is not None and self.readout is READOUTS.get(self.readout.name)

    def train(self, dataset: Dataset, features: Mapping[Split, Features]) -> Submission:
        """Train a fit for each fold and seed on the features of `layer`, and predict the test pairs."""
        readout = self.readout
        submission = Submission(dataset, self.method, self._about(dataset))
        named_tasks = make_tasks(dataset, self.encoder, readout.supervision, self.seeds, self.folds, features)
        names, tasks = zip(*named_tasks, strict=True)
        predictions = list(readout.predict(tasks))
        if len(predictions) != len(tasks):
            raise CompbenchError(
                f"the readout {readout.name} returned {len(predictions)} predictions for {len(tasks)} tasks."
            )
        ids = dataset.pairs("test").ids
        for held_out, task, (support, operation) in zip(names, tasks, predictions, strict=True):
            submission.add(held_out, ids, support, operation, seed=task.seed)
        return submission

    def _about(self, dataset: Dataset) -> dict[str, Any]:
        self.encoder.prepare(dataset.manifest.size)
        control = {"control": True} if getattr(self.readout, "is_control", False) else {}
        about = {"encoder": self.encoder.name, "readout": self.readout.name, "layer": self.layer}
        return about | training_about(self.readout.supervision, **(control | self.encoder.about))


@isolated_torch_state()
def run_readout(
    dataset: Dataset,
    encoder: EncoderLike,
    readout: Readout | str,
    *,
    seeds: int,
    folds: Iterable[str] | None = None,
    method: str | None = None,
    batch_size: int | None = None,
) -> Submission:
    """Encode one dataset and train one readout on it, leaving torch's global state as it was."""
    readout, folds = load_readout(readout), tuple(resolve_folds(dataset, seeds, folds))
    encoder = as_encoder(encoder)
    encoder.prepare(dataset.manifest.size)
    probe = Probe(encoder, readout, encoder.layer, seeds, folds, method)
    Submission(dataset, probe.method)  # Refuses a bad name before the work.
    with FeatureExtractor(encoder, [probe.layer], batch_size) as extractor:
        extractor.reserve([dataset])
        return probe.train(dataset, extractor.features(dataset, probe.layer))
