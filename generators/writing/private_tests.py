"""Private tests: a secret seed, one pair for each test scene, and nothing that gives its label away."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import decode_image, encode_png
from compbench.benchmark.datasets.samples import HIDDEN, LABEL_MEMBERS, MEMBERS
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import seeded_rng
from compbench.generators.writing.staging import SceneRecord
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest, replacing

PUBLIC_IMAGES = ("source.png", "edited.png")
PUBLIC_FIELDS = {"license", "license_name", "url"}  # A photograph's licence requires its credit.
_HIDDEN_LABEL = b"%d" % HIDDEN


def write_secret(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_bytes(content)


def secret_seed(path: Path) -> int:
    """Drawn once and kept at `path`, so that an interrupted run goes on with the same one."""
    if not path.exists():
        write_secret(path, b"%d" % secrets.randbits(64))
    return int(path.read_bytes())


def draw_secret_cells(scenes: Sequence[SceneRecord], recipe: Recipe) -> list[tuple[int]]:
    """Each cell occurs at least once. Beyond that they are drawn freely, so that no n_cells gives any away."""
    n_cells = len(recipe.grid.cells)
    if len(scenes) < n_cells:
        raise CompbenchError(
            f"{recipe.name}: a private test needs a scene for each of its {n_cells} cells, and has {len(scenes)}. "
            "Ask for more with --scenes."
        )
    keys = sorted((scene.key for scene in scenes), key=lambda key: digest(recipe.seed, "turn", key))
    cells = {
        key: rank if rank < n_cells else int(seeded_rng(recipe.seed, "cell", key).random() * n_cells)
        for rank, key in enumerate(keys)
    }
    return [(cells[scene.key],) for scene in scenes]


def without_labels(columns: Mapping[str, bytes | memoryview], size: int) -> dict[str, bytes | memoryview]:
    """Blank the labels and the masks. They are not left out, as loaders cannot make batches of missing values."""
    metadata = msgspec.json.decode(columns["json"], type=dict[str, Any])
    credit = msgspec.json.encode({name: value for name, value in metadata.items() if name in PUBLIC_FIELDS})
    blanks = {name: _HIDDEN_LABEL if name in LABEL_MEMBERS else _blank_mask(size) for name in columns}
    return blanks | {name: columns[name] for name in PUBLIC_IMAGES} | {"json": credit}


def find_leaks(columns: Mapping[str, bytes]) -> set[str]:
    """The columns and the fields of `json` that a pair in a private test has, and must not have."""
    fields = msgspec.json.decode(columns.get("json", b""), type=dict[str, Any]).keys() - PUBLIC_FIELDS
    others = columns.keys() - {*PUBLIC_IMAGES, "json"}
    return fields | {name for name in others if not _is_blank(name, columns[name])}


def _is_blank(name: str, content: bytes) -> bool:
    if name in LABEL_MEMBERS:
        return content == _HIDDEN_LABEL
    return name in MEMBERS and not decode_image(content).any()


@cache
def _blank_mask(size: int) -> bytes:
    return encode_png(np.zeros((size, size), np.uint8))
