"""The `retrieval` readout, which needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from compbench.baselines.companions.retrieval.captions import LEVELS, N_REFERENCES, Level, caption, side_by_side
from compbench.baselines.encoders.repository import public_name
from compbench.baselines.readouts.batches import SceneTable
from compbench.baselines.readouts.task import Examples, Prediction, Supervision, Task
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.extras import optional_imports
from compbench.utils.progress import progress_bar

if TYPE_CHECKING:
    from compbench.baselines.companions.retrieval.models import Captioner, TextEncoder

SHOTS = 16
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
QUERIES_PER_BLOCK = 4096


@dataclass(frozen=True)
class Retrieval:
    """A readout that predicts from each test pair's nearest neighbours in a gallery of training pairs.

    A pair has two embeddings: the means of the source's tokens and of LayerNorm(Δz), weighted by ‖Δz‖², where Δz is the
    change in the tokens. The nearest neighbour by the first gives the support, and by the second the operation. Each
    axis is retrieved separately, because a single neighbour could never give the held-out cell.

    Attributes:
        shots: How many random training pairs of each seen cell the gallery has, at most.
        captioner: A Hugging Face image-text model. If given, it captions each pair, and the caption's embedding is
            joined to both of the pair's embeddings.
        captions: How captions are made: "plain", "structured", "random-references", or by default
            "similar-references".
        text_encoder: The Hugging Face model that embeds the captions.

    Example:
        >>> submission = compbench.run("mujoco", "pixels", compbench.Retrieval(shots=4), seeds=1)
        >>> submission.method
        'pixels + retrieval (4-shot)'
    """

    shots: int = SHOTS
    captioner: str | None = None
    captions: Level | None = None
    text_encoder: str = TEXT_ENCODER

    def __post_init__(self) -> None:
        if self.shots < 1:
            raise CompbenchError(f"the number of shots must be at least 1, not {self.shots}.")
        if self.captions is not None and self.captions not in LEVELS:
            raise CompbenchError(unknown_name_message("caption level", self.captions, LEVELS))
        if self.captioner is None and (self.captions or self.text_encoder != TEXT_ENCODER):
            raise CompbenchError("captions need a model to write them. Name one with --captioner.")

    @property
    def name(self) -> str:
        """The readout's name, with any settings that differ from the defaults."""
        settings = [f"{self.shots}-shot"] * (self.shots != SHOTS)
        if self.captioner:
            settings += [f"{self._level} captions by {public_name(self.captioner)}"]
            settings += [public_name(self.text_encoder)] * (self.text_encoder != TEXT_ENCODER)
        return f"retrieval ({', '.join(settings)})" if settings else "retrieval"

    @property
    def supervision(self) -> Supervision:
        """The labels that the gallery needs, which are always "axis labels"."""
        return "axis labels"

    @property
    def _level(self) -> Level:
        return self.captions or "similar-references"

    def predict(self, tasks: Sequence[Task]) -> list[Prediction]:
        """Draw a gallery for each task, and predict its test pairs.

        Args:
            tasks: One task for each fold and seed.

        Returns:
            One prediction for each task, in the same order.
        """
        models = None
        if self.captioner:
            with optional_imports():
                from compbench.baselines.companions.retrieval.models import Captioner, TextEncoder

            models = Captioner(self.captioner, tasks[0].device), TextEncoder(self.text_encoder, tasks[0].device)
        train = _embed([task.train for task in tasks], tasks[0])
        test = _embed([task.test for task in tasks], tasks[0])
        return [self._retrieve(task, train, test[task.test.positions], models) for task in tasks]

    def _retrieve(
        self, task: Task, train: Tensor, queries: Tensor, models: tuple[Captioner, TextEncoder] | None
    ) -> Prediction:
        assert task.label_axes is not None
        order = np.random.default_rng(task.seed).permutation(len(task.train))
        shots = np.concatenate([order[task.train.labels[order] == n][: self.shots] for n in range(task.label_count)])
        gallery, labels = train[task.train.positions[shots]], task.train.labels[shots]
        embeddings = _centred(torch.cat([gallery, queries]), len(gallery))
        if models:
            texts = self._captions(task, shots, embeddings, models[0])
            text_embeddings = _centred(models[1].embed(texts), len(gallery))
            embeddings = torch.cat([embeddings, text_embeddings[:, None].expand(-1, 2, -1)], dim=-1)
        gallery, queries = embeddings[: len(gallery)], embeddings[len(gallery) :]
        nearest = torch.cat(
            [
                torch.einsum("qad,gad->qag", block, gallery).argmax(dim=-1)
                for block in torch.split(queries, QUERIES_PER_BLOCK)
            ]
        ).numpy()
        return Prediction(*(task.label_axes[labels[nearest[:, axis]], axis] for axis in (0, 1)))

    def _captions(self, task: Task, shots: NDArray[np.intp], embeddings: Tensor, captioner: Captioner) -> list[str]:
        """Caption the gallery's pairs and then the test pairs. References come only from the gallery."""
        pairs = [(task.train, shot) for shot in shots] + [(task.test, pair) for pair in range(len(task.test))]
        labels, flat = task.train.labels[shots], embeddings.flatten(1).numpy()
        by_label = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        prototypes = normalize(torch.from_numpy(np.array([flat[each].mean(axis=0) for each in by_label]))).numpy()
        rng, texts = np.random.default_rng(task.seed), []
        with progress_bar("captioning", len(pairs), "pairs") as bar:
            for index, (examples, pair) in enumerate(pairs):
                is_random = self._level == "random-references"
                ranked = rng.permutation(len(by_label)) if is_random else np.argsort(-prototypes @ flat[index])
                others = (by_label[label][by_label[label] != index] for label in ranked)
                chosen = [shots[rng.choice(each)] for each in others if len(each)][:N_REFERENCES]
                references = [side_by_side(*task.train.images(shot)) for shot in chosen]
                texts.append(caption(captioner.reply, side_by_side(*examples.images(pair)), references, self._level))
                bar.update()
        return texts


def _embed(examples: Sequence[Examples], task: Task) -> Tensor:
    """Return both embeddings of each pair, by its position in the split, in the shape (pairs, 2, channels)."""
    table = SceneTable(examples, task)
    embeddings = torch.zeros(int(table.positions.max()) + 1, 2, examples[0].features.token_shape[1])
    for rows in table.in_order():
        embeddings[table.positions[rows]] = torch.unflatten(table.batch(rows).summary, -1, (2, -1)).cpu()
    return embeddings


def _centred(embeddings: Tensor, gallery_size: int) -> Tensor:
    """Subtract the gallery's mean, which would otherwise dominate the cosines, and normalise to unit length."""
    return normalize(embeddings - embeddings[:gallery_size].mean(dim=0), dim=-1)
