"""This module selects a dataset's scenes, which are the first usable ones in the source's order."""

import hashlib
import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from compbench.benchmark.datasets.manifest import InputRecord, Manifest
from compbench.generators.pipeline.duplicates import DuplicateIndex
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.interface import Candidate, Supply, UnusableError
from compbench.generators.writing.dataset_files import Selection
from compbench.generators.writing.staging import Outcome, SceneRecord, StagingArea
from compbench.parallel.workers import Workers
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import digest
from compbench.utils.progress import progress_bar

SCENES_PER_TASK = 8
MAX_FAILURES_AT_START = 200  # A procedural source is abandoned if this many fail before any succeeds.


@dataclass
class _Tally:
    """A running account of the candidates that have been tried."""

    scenes: list[SceneRecord] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    versions: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _n_tried: int = 0
    _keys: set[str] = field(default_factory=set)
    input_hash: hashlib._Hash = field(default_factory=hashlib.sha256)
    _photographs: DuplicateIndex = field(default_factory=DuplicateIndex)

    def selection(self, supply: Supply, recipe: Recipe) -> Selection:
        """Return the scenes that were accepted, with the fingerprint of the dataset that they make."""
        fingerprint = digest(recipe.identity, [(scene.key, scene.digest) for scene in self.scenes])
        record = InputRecord(supply.origin, self._n_tried, self.input_hash.hexdigest())
        return Selection(self.scenes, fingerprint, record, self.left_out, self.versions, supply.datasheet)

    def candidates(self, supply: Supply) -> Iterator[Candidate]:
        """Yield the source's candidates, and count those that the source has already rejected."""
        for candidate in supply.candidates:
            if isinstance(candidate, UnusableError):
                self.left_out[str(candidate)] += 1
            else:
                yield candidate

    def record_input(self, scene_digest: str) -> None:
        """Add a candidate to the digest of the input."""
        self._n_tried += 1
        self.input_hash.update(scene_digest.encode())

    def add(self, outcome: Outcome) -> None:
        """Accept a staged scene, or count the reason why it is left out."""
        self.record_input(outcome.digest)
        scene = outcome.result
        if isinstance(scene, str):
            self.left_out[scene] += 1
            return
        if scene.perceptual_hash is not None:
            if self._photographs.find(scene.perceptual_hash) is not None:
                self.left_out["it is the same photograph as another"] += 1
                return
            self._photographs.add(scene.perceptual_hash)
        if scene.key in self._keys:
            raise CompbenchError(
                f"the source gives two scenes the key {quoted(scene.key)}. Every scene needs a unique key."
            )
        self._keys.add(scene.key)
        self.scenes.append(scene)
        for name, version in outcome.versions.items():
            self.versions[name].add(version)


def select_scenes(supply: Supply, staging: StagingArea, workers: Workers) -> Selection:
    """Load, edit and stage candidates on the workers until there are enough scenes, or no more candidates.

    No more candidates are submitted than could still be needed, so the counts do not depend on timing.
    """
    recipe, tally = staging.recipe, _Tally()
    candidates = tally.candidates(supply)
    n_wanted = recipe.scenes or math.inf
    running: deque[Future[list[Outcome]]] = deque()
    n_in_flight = 0
    with progress_bar(f"{recipe.name}: scenes", recipe.scenes, "scenes") as bar:
        while True:
            while len(running) < workers.queue_length:
                n_needed = n_wanted - len(tally.scenes) - n_in_flight
                batch = list(itertools.islice(candidates, int(min(n_needed, SCENES_PER_TASK))))
                if not batch:
                    break
                running.append(workers.submit(staging.add, batch))
                n_in_flight += len(batch)
            if not running:
                return tally.selection(supply, recipe)
            for outcome in workers.result(running.popleft()):
                tally.add(outcome)
                n_in_flight -= 1
                if supply.is_procedural and not tally.scenes and tally.left_out.total() == MAX_FAILURES_AT_START:
                    return tally.selection(supply, recipe)
            bar.update(len(tally.scenes) - bar.n)


def input_is_unchanged(supply: Supply, recipe: Recipe, manifest: Manifest) -> bool:
    """Return whether selecting again would try exactly the candidates that the manifest records."""
    tally = _Tally()
    was_exhausted = sum(manifest.scenes.values()) != recipe.scenes
    for candidate in itertools.islice(tally.candidates(supply), manifest.input.candidates + was_exhausted):
        tally.record_input(candidate.digest())
    return tally.input_hash.hexdigest() == manifest.input.digest
