"""A private test has a secret seed and one pair for each test scene, stored without its labels."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compbench.benchmark.datasets.images import decode_image, encode_png
from compbench.benchmark.datasets.storage import CLASS_COLUMNS, HIDDEN_LABEL, SHARD_COLUMNS
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.seeding import seeded_rng
from compbench.generators.writing.staging import SceneRecord
from compbench.utils.errors import CompbenchError
from compbench.utils.files import atomic_path, digest

PUBLIC_IMAGES = ("source.png", "edited.png")
PUBLIC_FIELDS = {"license", "license_name", "url"}  # A photograph's licence requires its credit.
_HIDDEN_LABEL = b"%d" % HIDDEN_LABEL


def write_secret(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read."""
    with atomic_path(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_bytes(content)


def secret_seed(path: Path) -> int:
    """Return the secret seed stored at `path`, drawing it first if there is none.

    The seed is stored so that an interrupted run resumes with the same one.
    """
    if not path.exists():
        write_secret(path, b"%d" % secrets.randbits(64))
    return int(path.read_bytes())


def draw_secret_cells(scenes: Sequence[SceneRecord], recipe: Recipe) -> list[tuple[int]]:
    """Choose the one cell that each test scene contributes.

    Every cell occurs at least once. The rest are drawn independently, so counting cannot reveal a label.
    """
    n_cells = len(recipe.grid.cells)
    if len(scenes) < n_cells:
        raise CompbenchError(
            f"{recipe.name}: a private test needs a scene for each of its {n_cells} cells, but has {len(scenes)}. "
            "Ask for more with --scenes."
        )
    keys = sorted((scene.key for scene in scenes), key=lambda key: digest(recipe.seed, "turn", key))
    cells = {
        key: rank if rank < n_cells else int(seeded_rng(recipe.seed, "cell", key).random() * n_cells)
        for rank, key in enumerate(keys)
    }
    return [(cells[scene.key],) for scene in scenes]


def without_labels(columns: Mapping[str, bytes | memoryview], size: int) -> dict[str, bytes | memoryview]:
    """Return a pair's columns with blank labels and masks, and with only the licence and credit in its `json`.

    The columns are blanked and not removed, because data loaders cannot batch missing values.
    """
    metadata = msgspec.json.decode(columns["json"], type=dict[str, Any])
    credit = msgspec.json.encode({name: value for name, value in metadata.items() if name in PUBLIC_FIELDS})
    blanks = {name: _HIDDEN_LABEL if name in CLASS_COLUMNS else _blank_mask(size) for name in columns}
    return blanks | {name: columns[name] for name in PUBLIC_IMAGES} | {"json": credit}


def find_leaks(columns: Mapping[str, bytes]) -> set[str]:
    """Return the columns and `json` fields that a pair of a private test has, but must not have."""
    fields = msgspec.json.decode(columns.get("json", b""), type=dict[str, Any]).keys() - PUBLIC_FIELDS
    others = columns.keys() - {*PUBLIC_IMAGES, "json"}
    return fields | {name for name in others if not _is_blank(name, columns[name])}


def _is_blank(name: str, content: bytes) -> bool:
    if name in CLASS_COLUMNS:
        return content == _HIDDEN_LABEL
    return name in SHARD_COLUMNS and not decode_image(content).any()


@cache
def _blank_mask(size: int) -> bytes:
    return encode_png(np.zeros((size, size), np.uint8))
