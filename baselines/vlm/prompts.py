"""Asking a model the question about every test pair, and collecting its answers in a submission."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from compbench.baselines.vlm.question import QUESTION_VERSION, Message, Question
from compbench.baselines.vlm.replies import CachedReply, Model
from compbench.baselines.vlm.selection import balanced_order, choose_examples
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.pairs import Pair
from compbench.benchmark.submissions.submission import Kind, Submission
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.progress import progress_bar

MAX_SHOTS, MAX_SEEDS = 256, 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PromptSettings:
    """What a model is shown. `compbench.ask` describes the fields."""

    shots: int = 0
    seeds: int = 1
    limit: int | None = None
    blind: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.shots <= MAX_SHOTS:
            raise CompbenchError(f"--shots must be from 0 to {MAX_SHOTS}.")
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise CompbenchError(f"--seeds must be from 1 to {MAX_SEEDS}.")
        min_limit = 2 if self.shots else 1  # A fold needs a held-out pair and a seen one.
        if self.limit is not None and self.limit < min_limit:
            raise CompbenchError(f"--limit must be at least {min_limit}.")

    @property
    def about(self) -> dict[str, Any]:
        """The keys that these settings add to a submission's `about`."""
        return {
            "readout": f"{self.shots}-shot question" if self.shots else "zero-shot question",
            "supervision": "axis labels" if self.shots else "none",
            "question_version": QUESTION_VERSION,
            "shots": self.shots,
            **({"control": True, "description": "It gets the question and no images."} if self.blind else {}),
        }


class _Prompt(NamedTuple):
    """One chat: a test pair, after the examples that have these ids."""

    seed: int
    examples: tuple[str, ...]
    position: int


class _Answer(NamedTuple):
    """A model's reply, and the cell that it chooses, or None if it chooses none clearly."""

    cell: int | None
    reply: str
    was_cached: bool


class PromptSet:
    """The prompts for one dataset. Creating them checks the settings against the dataset, and calls no model."""

    def __init__(self, dataset: Dataset, settings: PromptSettings) -> None:
        self._dataset, self._settings, self._test = dataset, settings, dataset.pairs("test")
        chosen = balanced_order(self._test, 0)[: settings.limit]
        # A model may reuse its work on a source image if a scene's pairs come in a row.
        self._positions: list[int] = chosen[self._test.scenes[chosen].argsort(kind="stable")].tolist()
        self._examples: dict[str, Pair] = {}
        self._fits: dict[tuple[str | None, int], tuple[str, ...]] = {}
        for seed in range(settings.seeds):
            if not settings.shots:
                self._fits[None, seed] = ()
                continue
            sampled = set(self._test.cells[self._positions].tolist())
            for held_out, pairs in choose_examples(dataset, settings.shots, seed).items():
                # A small sample may have no pair of a fold's held-out cell, and then says nothing about that fold.
                if dataset.manifest.is_private or not sampled.isdisjoint(dataset.fold_cells[held_out]):
                    self._fits[held_out, seed] = tuple(pairs.ids)
                    new = [position for position, name in enumerate(pairs.ids) if name not in self._examples]
                    self._examples |= {pair.id: pair for pair in map(pairs.__getitem__, new)}

    def ask(self, model: Model, method: str, about: dict[str, Any], refresh: bool = False) -> Submission:
        """Ask every question that has no cached reply, or with `refresh` every question."""
        grid, ids = self._dataset.grid, [self._dataset.test_ids[position] for position in self._positions]
        kind: Kind = "few-shot" if self._settings.shots else "zero-shot"
        submission = Submission(self._dataset, method, about, kind=kind, sample=ids)
        contexts = dict.fromkeys((seed, examples) for (_, seed), examples in self._fits.items())
        prompts = [_Prompt(*context, position) for position in self._positions for context in contexts]
        answers = {}
        with progress_bar(f"asking about {self._dataset.name}", len(prompts), "questions") as bar:
            for prompt, answer in _answer_all(lambda each: self._answer(model, each, refresh), prompts, model):
                answers[prompt] = answer
                bar.update()
        _report(list(answers.values()))
        for (held_out, seed), examples in self._fits.items():
            cells = [answers[_Prompt(seed, examples, position)].cell for position in self._positions]
            names = [("", "") if cell is None else grid.cells[cell].split("-") for cell in cells]
            submission.add(held_out, ids, *zip(*names, strict=True), seed=seed)
        return submission

    def _answer(self, model: Model, prompt: _Prompt, refresh: bool) -> _Answer:
        pair = self._test[prompt.position]
        question = Question(self._dataset.manifest, pair.id, prompt.seed)
        examples = (turn for name in prompt.examples for turn in self._turns_of(name, prompt.seed))
        chat = [*examples, self._message(question, pair)]
        cached = CachedReply(model.identity, chat) if model.identity else None
        if cached and not refresh and (reply := cached.read()) is not None:
            return _Answer(question.read(reply), reply, was_cached=True)
        reply = model.reply(chat, question.letters)
        if cached:
            cached.write(reply)
        return _Answer(question.read(reply), reply, was_cached=False)

    def _turns_of(self, name: str, seed: int) -> tuple[Message, Message]:
        """Return the question and the correct reply for the few-shot example with this id."""
        pair, question = self._examples[name], Question(self._dataset.manifest, name, seed)
        cell = pair.support * len(self._dataset.grid.operations) + pair.operation
        return self._message(question, pair), Message("assistant", question.reply_for(cell))

    def _message(self, question: Question, pair: Pair) -> Message:
        return Message("user", question.text, () if self._settings.blind else (pair.source, pair.edited))


def _answer_all(
    get_answer: Callable[[_Prompt], _Answer], prompts: Sequence[_Prompt], model: Model
) -> Iterator[tuple[_Prompt, _Answer]]:
    """Yield the answers as they arrive. After a failure, no more requests are sent and open ones are waited for."""
    if model.concurrency == 1:
        yield from ((prompt, get_answer(prompt)) for prompt in prompts)
        return
    waiting, running = list(reversed(prompts)), dict[Future[_Answer], _Prompt]()
    with ThreadPoolExecutor(model.concurrency) as threads:
        try:
            while waiting or running:
                while waiting and len(running) < model.concurrency:
                    prompt = waiting.pop()
                    running[threads.submit(get_answer, prompt)] = prompt
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(task), task.result()
        except BaseException:
            model.stop()
            raise


def _report(answers: Sequence[_Answer]) -> None:
    """Log how many replies came from the cache, and how many chose no option."""
    if cached := sum(answer.was_cached for answer in answers):
        logger.info("%d of %d replies came from the cache.", cached, len(answers))
    if unclear := [answer.reply for answer in answers if answer.cell is None]:
        logger.warning("%d of %d replies choose no option, such as %s.", len(unclear), len(answers), quoted(unclear[0]))
