"""Finished scenes are staged on disk, one to a file, until the shards are written.

A file's name is a hash of everything that went into it. So an interrupted run finds its work again, and never picks up
that of another recipe or another input.
"""

import mmap
from collections.abc import Sequence
from pathlib import Path

import msgspec

from compbench import __version__
from compbench.benchmark.datasets.storage import ID_LENGTH
from compbench.generators.editing.edits import edit_scene
from compbench.generators.pipeline.duplicates import perceptual_hash
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.sources.interface import Candidate, UnusableError, check_scene
from compbench.generators.writing.encoding import encode_pair, encode_source
from compbench.utils.files import digest, write_atomically


class SceneRecord(msgspec.Struct, frozen=True, gc=False):
    """What the main process keeps in memory about a staged scene."""

    key: str
    digest: str
    group: str
    license: str
    perceptual_hash: int | None


class StagedScene(msgspec.Struct):
    """A scene with its edited images, encoded as the shards will store them."""

    record: SceneRecord
    versions: dict[str, str]
    source: memoryview
    regions: memoryview
    pairs: list[dict[str, memoryview]]
    """For each cell, the columns that its pair does not share with the others."""


class Outcome(msgspec.Struct, frozen=True):
    """What became of a candidate: a staged scene, or the reason why it was left out."""

    digest: str
    result: SceneRecord | str
    versions: dict[str, str] = {}


class StagingArea(msgspec.Struct, frozen=True):
    """The folder in which the scenes of one recipe are staged."""

    folder: Path
    recipe: Recipe

    def pair_id(self, scene: SceneRecord, cell: int) -> str:
        """Return the id of a scene's pair for one cell."""
        # The leading letter keeps spreadsheets from reading an id as a number.
        return ("p" + digest(self.recipe.identity, scene.key, scene.digest, cell))[:ID_LENGTH]

    def add(self, candidates: Sequence[Candidate]) -> list[Outcome]:
        """Load, edit and stage each candidate that is not staged already, and return every candidate's outcome."""
        return [self._add(candidate) for candidate in candidates]

    def read(self, scene: SceneRecord) -> StagedScene:
        """Read a scene that has been staged."""
        return _read(self._path(scene.key, scene.digest))

    def _path(self, key: str, scene_digest: str) -> Path:
        name = digest(__version__, self.recipe.identity, key, scene_digest)
        return self.folder / name[:2] / name[2:34]

    def _add(self, candidate: Candidate) -> Outcome:
        scene_digest = candidate.digest()
        path = self._path(candidate.key, scene_digest)
        if (staged := self._reusable(path)) is None:
            try:
                staged = self._encode(candidate, scene_digest)
            except UnusableError as reason:
                return Outcome(scene_digest, str(reason))
            write_atomically(path, msgspec.msgpack.encode(staged))
        return Outcome(scene_digest, staged.record, staged.versions)

    def _reusable(self, path: Path) -> StagedScene | None:
        """Return the scene that an earlier run staged at `path`, if it can be trusted."""
        if self.recipe.plugin_paths:  # The file's name does not cover the code that a plugin imports.
            return None
        try:
            return _read(path)
        except FileNotFoundError, ValueError, msgspec.DecodeError:  # It is not staged yet, or is damaged.
            return None

    def _encode(self, candidate: Candidate, scene_digest: str) -> StagedScene:
        scene = candidate.load()
        check_scene(scene, candidate.key, self.recipe)
        pairs = list(edit_scene(scene, candidate.key, self.recipe))  # Check every edit before encoding any.
        source, regions = encode_source(scene, self.recipe)
        image_hash = perceptual_hash(scene.image) if scene.is_photograph else None
        return StagedScene(
            SceneRecord(candidate.key, scene_digest, scene.group, scene.license, image_hash),
            scene.versions,
            source,
            regions,
            [encode_pair(pair, scene, candidate.key, self.recipe) for pair in pairs],
        )


def _read(path: Path) -> StagedScene:
    """Read a staged scene as views into the memory-mapped file, so that a shard reads only the images it uses."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return msgspec.msgpack.decode(mapped, type=StagedScene)
