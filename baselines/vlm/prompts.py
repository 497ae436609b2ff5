"""Putting the question to a model for every pair, and collecting its choices in a submission."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from compbench.baselines.vlm import question
from compbench.baselines.vlm.question import Message, Question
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
class Settings:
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
        least = 2 if self.shots else 1  # A fold needs a held-out pair and a seen one.
        if self.limit is not None and self.limit < least:
            raise CompbenchError(f"--limit must be at least {least}.")

    @property
    def about(self) -> dict[str, Any]:
        return {
            "readout": f"{self.shots}-shot question" if self.shots else "zero-shot question",
            "supervision": "axis labels" if self.shots else "none",
            "question_version": question.VERSION,
            "shots": self.shots,
            **({"control": True, "description": "It gets the question and no images."} if self.blind else {}),
        }


class _Prompt(NamedTuple):
    """One chat: a test pair, after the examples that have these ids."""

    seed: int
    examples: tuple[str, ...]
    position: int


class _Choice(NamedTuple):
    cell: int | None
    reply: str
    was_cached: bool


class Prompts:
    """The questions about one dataset. Making it checks the settings, and asks nothing yet."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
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
            for fold, pairs in choose_examples(dataset, settings.shots, seed).items():
                # A small sample may have no pair of a fold's held-out cell, and then says nothing about that fold.
                if dataset.manifest.is_private or not sampled.isdisjoint(dataset.fold_cells[fold]):
                    self._fits[fold, seed] = tuple(pairs.ids)
                    new = [position for position, name in enumerate(pairs.ids) if name not in self._examples]
                    self._examples |= {pair.id: pair for pair in map(pairs.__getitem__, new)}

    def ask(self, model: Model, method: str, about: dict[str, Any], refresh: bool = False) -> Submission:
        """Ask every question that has no cached reply, or with `refresh` every question."""
        grid, ids = self._dataset.grid, [self._dataset.test_ids[position] for position in self._positions]
        kind: Kind = "few-shot" if self._settings.shots else "zero-shot"
        submission = Submission(self._dataset, method, about, kind=kind, sample=ids)
        contexts = dict.fromkeys((seed, examples) for (_, seed), examples in self._fits.items())
        prompts = [_Prompt(*context, position) for position in self._positions for context in contexts]
        choices = {}
        with progress_bar(f"asking about {self._dataset.name}", len(prompts), "questions") as bar:
            for prompt, choice in _each_result(lambda each: self._choose(model, each, refresh), prompts, model):
                choices[prompt] = choice
                bar.update()
        _report(list(choices.values()))
        for (fold, seed), examples in self._fits.items():
            cells = [choices[_Prompt(seed, examples, position)].cell for position in self._positions]
            names = [("", "") if cell is None else grid.cells[cell].split("-") for cell in cells]
            submission.add(fold, ids, *zip(*names, strict=True), seed=seed)
        return submission

    def _choose(self, model: Model, prompt: _Prompt, refresh: bool) -> _Choice:
        pair = self._test[prompt.position]
        asked = Question(self._dataset.manifest, pair.id, prompt.seed)
        examples = (turn for name in prompt.examples for turn in self._turns_of(name, prompt.seed))
        chat = [*examples, self._message(asked, pair)]
        cached = CachedReply(model.identity, chat) if model.identity else None
        if cached and not refresh and (reply := cached.read()) is not None:
            return _Choice(asked.read(reply), reply, was_cached=True)
        reply = model.reply(chat, asked.labels)
        if cached:
            cached.write(reply)
        return _Choice(asked.read(reply), reply, was_cached=False)

    def _turns_of(self, name: str, seed: int) -> tuple[Message, Message]:
        pair, asked = self._examples[name], Question(self._dataset.manifest, name, seed)
        cell = pair.support * len(self._dataset.grid.operations) + pair.operation
        return self._message(asked, pair), Message("assistant", asked.reply_for(cell))

    def _message(self, asked: Question, pair: Pair) -> Message:
        return Message("user", asked.text, () if self._settings.blind else (pair.source, pair.edited))


def _each_result(
    choose: Callable[[_Prompt], _Choice], prompts: Sequence[_Prompt], model: Model
) -> Iterator[tuple[_Prompt, _Choice]]:
    """Yield the choices as they come. After a failure nothing more is sent, and open requests are waited for."""
    if model.concurrency == 1:
        yield from ((prompt, choose(prompt)) for prompt in prompts)
        return
    waiting, running = list(reversed(prompts)), dict[Future[_Choice], _Prompt]()
    with ThreadPoolExecutor(model.concurrency) as threads:
        try:
            while waiting or running:
                while waiting and len(running) < model.concurrency:
                    prompt = waiting.pop()
                    running[threads.submit(choose, prompt)] = prompt
                for task in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(task), task.result()
        except BaseException:
            model.stop()
            raise


def _report(choices: Sequence[_Choice]) -> None:
    if cached := sum(choice.was_cached for choice in choices):
        logger.info("%d of %d replies came from the cache.", cached, len(choices))
    if unclear := [choice.reply for choice in choices if choice.cell is None]:
        logger.warning("%d of %d replies choose no option, such as %s.", len(unclear), len(choices), quoted(unclear[0]))
