"""This module writes all the files of a dataset from its staged scenes."""

import io
import platform
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from compbench import __version__
from compbench.benchmark.datasets.labels import (
    GROUPS_FILE,
    KEY_FORMAT,
    LABELS_FILE,
    AnswerKey,
    default_key_file,
    format_labels,
)
from compbench.benchmark.datasets.manifest import (
    BASE_FORMAT,
    FOLDS_FORMAT,
    LATEST_FORMAT,
    MANIFEST_FILE,
    SPLITS,
    InputRecord,
    Manifest,
    Split,
    Storage,
)
from compbench.benchmark.datasets.storage import BASIC_COLUMNS, HIDDEN_LABEL, Index, index_file
from compbench.generators.recipes.recipe import GENERATOR_VERSION, Recipe
from compbench.generators.writing.card import render_card
from compbench.generators.writing.croissant import croissant_metadata
from compbench.generators.writing.output_folder import OutputFolder
from compbench.generators.writing.preview import render_preview
from compbench.generators.writing.private_tests import write_secret
from compbench.generators.writing.shards import plan_shards, write_shard
from compbench.generators.writing.splits import assign_splits
from compbench.generators.writing.staging import SceneRecord, StagingArea
from compbench.parallel.workers import Workers
from compbench.utils.errors import CompbenchError
from compbench.utils.files import content_checksum, pretty_json, write_atomically
from compbench.utils.progress import progress_bar


class Selection(NamedTuple):
    """The scenes that go into a dataset, and what its manifest and card record about them."""

    scenes: list[SceneRecord]
    fingerprint: str
    input: InputRecord
    left_out: Counter[str]
    """The number of candidates that were left out, by reason."""
    versions: Mapping[str, set[str]]
    """The versions that the scenes report, such as that of the GL driver, by name."""
    datasheet: str


def write_dataset(
    selection: Selection,
    staging: StagingArea,
    output: OutputFolder,
    storage: Storage,
    workers: Workers,
    earlier_key: AnswerKey | None,
) -> None:
    """Write the whole dataset into the output's draft folder.

    A private dataset also gets an answer key, outside that folder. One that is being rebuilt keeps `earlier_key`.
    """
    recipe, folder = staging.recipe, output.draft
    splits = assign_splits(selection.scenes)
    if not all(splits.values()):
        raise _too_few_scenes(selection, recipe)
    tasks = [workers.submit(write_shard, plan, staging, folder) for plan in plan_shards(splits, recipe, storage)]
    preview = render_preview(staging, splits["train"])
    files = {"preview.png": preview.png}
    written = []
    with progress_bar(f"{recipe.name}: shards", len(tasks), "shards") as bar:
        for task in tasks:
            written.append(workers.result(task))
            bar.update()
    indexes = {split: np.concatenate([rows for shard, rows in written if shard.split == split]) for split in SPLITS}
    labels = _test_labels(indexes["test"], splits, recipe)
    fingerprint = selection.fingerprint
    groups = dict(sorted((scene.key, scene.group) for scene in splits["test"]))
    key_sha256 = None
    if recipe.private_test:
        indexes["test"]["cell"] = HIDDEN_LABEL
        key = pretty_json(earlier_key or AnswerKey(KEY_FORMAT, recipe.name, fingerprint, recipe.seed, labels, groups))
        write_secret(default_key_file(output.folder, recipe.name, fingerprint), key)
        key_sha256 = content_checksum(key)
    else:
        files |= {LABELS_FILE: labels.encode(), GROUPS_FILE: msgspec.json.encode(groups)}
    files |= {index_file(split): _index_bytes(index, split) for split, index in indexes.items()}

    fold_cells = {name: tuple(recipe.grid.cells[cell] for cell in cells) for name, cells in recipe.fold_cells.items()}
    has_own_folds = recipe.held_out != 1
    manifest = Manifest(
        format=_lowest_format(recipe),
        name=recipe.name,
        fingerprint=fingerprint,
        generator_version=GENERATOR_VERSION,
        recipe=recipe.to_dict(),
        supports=recipe.supports,
        operations=recipe.operations,
        size=recipe.size,
        storage=storage,
        input=selection.input,
        scenes={split: len(scenes) for split, scenes in splits.items()},
        pairs={split: len(index) for split, index in indexes.items()},
        left_out=_by_frequency(selection.left_out),
        licenses=_by_frequency(Counter(scene.license for scene in selection.scenes)),
        versions=_versions(selection, recipe),
        shards=[shard for shard, _ in written],
        files={name: content_checksum(content) for name, content in files.items()},
        answer_key_sha256=key_sha256,
        folds=fold_cells if has_own_folds else None,
    )
    # These two files describe the others, so they are made from a manifest that does not list them yet.
    descriptions = {
        "README.md": render_card(manifest, selection.datasheet, recipe, preview.credits).encode(),
        "croissant.json": pretty_json(croissant_metadata(manifest, selection.datasheet)),
    }
    for name, content in (files | descriptions).items():
        write_atomically(folder / name, content)
    checksums = manifest.files | {name: content_checksum(content) for name, content in descriptions.items()}
    manifest = msgspec.structs.replace(manifest, files=dict(sorted(checksums.items())))
    write_atomically(folder / MANIFEST_FILE, pretty_json(manifest))


def _lowest_format(recipe: Recipe) -> int:
    """Return the oldest format that can store the recipe's dataset, so that older releases can open it."""
    if recipe.columns != BASIC_COLUMNS:
        return LATEST_FORMAT
    return FOLDS_FORMAT if recipe.held_out != 1 or recipe.random_split else BASE_FORMAT


def _test_labels(index: Index, splits: dict[Split, list[SceneRecord]], recipe: Recipe) -> str:
    keys = [scene.key for scenes in splits.values() for scene in scenes]
    rows = index[["id", "scene", "cell"]].tolist()
    return format_labels(recipe.grid, ((pair_id.decode(), keys[scene], cell) for pair_id, scene, cell in rows))


def _index_bytes(index: Index, split: Split) -> bytes:
    """Serialise the index of a split.

    Outside the test split each cell has its own shards, so the rows are sorted by id to shuffle the cells.
    """
    np.save(buffer := io.BytesIO(), index if split == "test" else index[np.argsort(index["id"])])
    return buffer.getvalue()


def _versions(selection: Selection, recipe: Recipe) -> dict[str, str]:
    return {
        "compbench": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
        **{name: version(name) for name in recipe.settings.libraries},
        **{name: "; ".join(sorted(found)) for name, found in sorted(selection.versions.items())},
    }


def _by_frequency(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _too_few_scenes(selection: Selection, recipe: Recipe) -> CompbenchError:
    n_groups = len({scene.group for scene in selection.scenes})
    message = (
        f"{recipe.name}: too few scenes to fill train, validation and test. "
        f"At least {len(SPLITS)} unrelated scenes are needed, and there are {n_groups}."
    )
    if len(selection.scenes) == recipe.scenes:
        return CompbenchError(f"{message} Ask for more with --scenes.")
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in _by_frequency(selection.left_out).items())
    return CompbenchError(f"{message} Left out: {reasons or 'none; the input has no more images'}.")
