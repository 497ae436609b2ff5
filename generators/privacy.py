"""Private tests: a secret seed, one pair for each test scene, and nothing that gives its label away."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import digest, replacing
from compbench.generators.recipe import Recipe
from compbench.generators.scene import seeded
from compbench.generators.spool import SceneRecord

PUBLIC_MEMBERS = {"source.png", "edited.png", "json"}
PUBLIC_FIELDS = {"license", "license_name", "url"}  # A photograph's licence requires its credit.


def write_secret(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_bytes(content)


def secret_seed(path: Path) -> int:
    """Drawn once and kept at `path`, so that an interrupted run goes on with the same one."""
    if not path.exists():
        write_secret(path, b"%d" % secrets.randbits(64))
    return int(path.read_bytes())


def secret_cells(scenes: Sequence[SceneRecord], recipe: Recipe) -> list[tuple[int]]:
    """Each cell occurs at least once. Beyond that they are drawn freely, so that no count gives any away."""
    count = len(recipe.grid.cells)
    if len(scenes) < count:
        raise CompbenchError(
            f"{recipe.name}: a private test needs a scene for each of its {count} cells, and has {len(scenes)}. "
            "Ask for more with --scenes."
        )
    keys = sorted((scene.key for scene in scenes), key=lambda key: digest(recipe.seed, "turn", key))
    cells = {
        key: turn if turn < count else int(seeded(recipe.seed, "cell", key).random() * count)
        for turn, key in enumerate(keys)
    }
    return [(cells[scene.key],) for scene in scenes]


def without_labels(members: Mapping[str, bytes | memoryview]) -> dict[str, bytes | memoryview]:
    metadata = msgspec.json.decode(members["json"], type=dict[str, Any])
    credit = msgspec.json.encode({name: value for name, value in metadata.items() if name in PUBLIC_FIELDS})
    return {name: content for name, content in members.items() if name in PUBLIC_MEMBERS} | {"json": credit}
