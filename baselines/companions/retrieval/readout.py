"""Retrieval with no training. Whole cells could never give a held-out one, so each axis is retrieved by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from compbench.baselines.companions.retrieval.captions import LEVELS, REFERENCES, Level, caption, side_by_side
from compbench.baselines.encoders.names import public_name
from compbench.baselines.readouts.batches import Scenes
from compbench.baselines.readouts.task import Examples, Prediction, Supervision, Task
from compbench.utils.errors import CompbenchError, unknown_name
from compbench.utils.extras import optional_imports
from compbench.utils.progress import progress_bar

if TYPE_CHECKING:
    from compbench.baselines.companions.retrieval.models import Captioner, TextEncoder

SHOTS = 16
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
QUERIES_PER_BLOCK = 4096


@dataclass(frozen=True)
class Retrieval:
    """A readout. Its gallery has `shots` random training pairs of each seen cell, or all where there are fewer.

    With a `captioner`, which is a Hugging Face image-text model, captions are embedded and joined to the images'
    embeddings. `captions` is how they are made: by default, with similar references.
    """

    shots: int = SHOTS
    captioner: str | None = None
    captions: Level | None = None
    text_encoder: str = TEXT_ENCODER

    def __post_init__(self) -> None:
        if self.shots < 1:
            raise CompbenchError(f"the number of shots must be at least 1, not {self.shots}.")
        if self.captions is not None and self.captions not in LEVELS:
            raise CompbenchError(unknown_name("caption level", self.captions, LEVELS))
        if self.captioner is None and (self.captions or self.text_encoder != TEXT_ENCODER):
            raise CompbenchError("captions need a model to write them. Name one with --captioner.")

    @property
    def name(self) -> str:
        settings = [f"{self.shots}-shot"] * (self.shots != SHOTS)
        if self.captioner:
            settings += [f"{self._level} captions by {public_name(self.captioner)}"]
            settings += [public_name(self.text_encoder)] * (self.text_encoder != TEXT_ENCODER)
        return f"retrieval ({', '.join(settings)})" if settings else "retrieval"

    @property
    def supervision(self) -> Supervision:
        return "axis labels"

    @property
    def _level(self) -> Level:
        return self.captions or "similar-references"

    def predict(self, tasks: Sequence[Task]) -> list[Prediction]:
        models = None
        if self.captioner:
            with optional_imports():
                from compbench.baselines.companions.retrieval.models import Captioner, TextEncoder

            models = Captioner(self.captioner, tasks[0].device), TextEncoder(self.text_encoder, tasks[0].device)
        train = _embed([task.train for task in tasks], tasks[0])
        test = _embed([task.test for task in tasks], tasks[0])
        return [self._retrieve(task, train, test[task.test.positions], models) for task in tasks]

    def _retrieve(
        self, task: Task, train: Tensor, queries: Tensor, models: "tuple[Captioner, TextEncoder] | None"
    ) -> Prediction:
        assert task.label_axes is not None
        order = np.random.default_rng(task.seed).permutation(len(task.train))
        shots = np.concatenate([order[task.train.labels[order] == n][: self.shots] for n in range(task.label_count)])
        gallery, labels = train[task.train.positions[shots]], task.train.labels[shots]
        embeddings = _centred(torch.cat([gallery, queries]), len(gallery))
        if models:
            texts = self._captions(task, shots, embeddings, models[0])
            words = _centred(models[1].embed(texts), len(gallery))
            embeddings = torch.cat([embeddings, words[:, None].expand(-1, 2, -1)], dim=-1)
        gallery, queries = embeddings[: len(gallery)], embeddings[len(gallery) :]
        nearest = torch.cat(
            [
                torch.einsum("qad,gad->qag", block, gallery).argmax(dim=-1)
                for block in torch.split(queries, QUERIES_PER_BLOCK)
            ]
        ).numpy()
        return Prediction(*(task.label_axes[labels[nearest[:, axis]], axis] for axis in (0, 1)))

    def _captions(self, task: Task, shots: NDArray[np.intp], embeddings: Tensor, captioner: "Captioner") -> list[str]:
        """For the gallery, and then for the test pairs. References come only from the gallery."""
        pairs = [(task.train, shot) for shot in shots] + [(task.test, pair) for pair in range(len(task.test))]
        labels, whole = task.train.labels[shots], embeddings.flatten(1).numpy()
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        prototypes = normalize(torch.from_numpy(np.array([whole[each].mean(axis=0) for each in members]))).numpy()
        rng, texts = np.random.default_rng(task.seed), []
        with progress_bar("captioning", len(pairs), "pairs") as bar:
            for number, (examples, pair) in enumerate(pairs):
                is_random = self._level == "random-references"
                classes = rng.permutation(len(members)) if is_random else np.argsort(-prototypes @ whole[number])
                others = (members[label][members[label] != number] for label in classes)
                chosen = [shots[rng.choice(each)] for each in others if len(each)][:REFERENCES]
                references = [side_by_side(*task.train.images(shot)) for shot in chosen]
                texts.append(caption(captioner.answer, side_by_side(*examples.images(pair)), references, self._level))
                bar.update()
        return texts


def _embed(examples: Sequence[Examples], task: Task) -> Tensor:
    """What changed and how, for each position in the split: (pairs, 2, channels). Each is of its own pair alone."""
    scenes = Scenes(examples, task)
    embeddings = torch.zeros(scenes.positions.max() + 1, 2, examples[0].features.token_shape[1])
    for which in scenes.in_order():
        embeddings[scenes.positions[which]] = torch.unflatten(scenes.batch(which).summary, -1, (2, -1)).cpu()
    return embeddings


def _centred(embeddings: Tensor, gallery_size: int) -> Tensor:
    """Unit vectors, less the gallery's mean: what all pairs share would swamp the cosines."""
    return normalize(embeddings - embeddings[:gallery_size].mean(dim=0), dim=-1)
