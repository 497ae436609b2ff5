"""This module rebuilds a private dataset from its answer key, so that existing submissions stay valid."""

import logging
import re
from pathlib import Path

import msgspec

from compbench.benchmark.datasets.dataset import open_dataset
from compbench.benchmark.datasets.labels import KEYS_FOLDER, AnswerKey, parse_labels
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.writing.dataset_files import Selection
from compbench.generators.writing.output_folder import OutputFolder
from compbench.generators.writing.staging import StagingArea
from compbench.utils.errors import CompbenchError

NEW_SECRET_HINT = "Pass --new-secret to start a new challenge, for which earlier submissions will be invalid."

logger = logging.getLogger(__name__)


def find_key(recipe: Recipe, output: OutputFolder, given: Path | None) -> AnswerKey | None:
    """Return the key that a private dataset must be rebuilt from, or None if this is a new challenge.

    Args:
        recipe: The recipe that is being generated.
        output: The dataset's folder, which may be damaged or missing.
        given: The user's key file or folder of keys. The default is `answer-keys` beside the dataset.
    """
    if given is not None and given.is_file():
        return _read_key(given)
    manifest = output.manifest()
    if manifest is None or not manifest.is_private:
        return _only_key(recipe.name, given or output.folder.parent / KEYS_FOLDER, required=given is not None)
    changed = changed_keys(recipe, manifest.recipe) - {"description"}
    if changed and given is None and output.is_intact():
        # With the old secret, scenes whose labels were public could move into the new test split.
        logger.warning("%s gets a new secret, as its recipe has changed. The old key is kept.", output.folder)
        return None
    if changed:
        raise CompbenchError(
            f"{output.folder} was made from another recipe (it differs in: {', '.join(sorted(changed))}). "
            f"To rebuild it from its key, use the recipe in its manifest.json. {NEW_SECRET_HINT}"
        )
    dataset = open_dataset(output.folder, given)
    if not dataset.has_test_labels:
        raise CompbenchError(
            f"{output.folder} can be rebuilt only from its answer key, which is not at {dataset.key_file}. "
            f"Pass it with --key, or get the dataset from its host again. {NEW_SECRET_HINT}"
        )
    return dataset.answer_key()


def check_rebuilt(key: AnswerKey, selection: Selection, staging: StagingArea) -> None:
    """Raise `CompbenchError` unless the selected scenes match a key's fingerprint and labels.

    Otherwise a different dataset could reuse the key's secret, or a damaged key could get a new checksum.
    """
    if selection.fingerprint != key.fingerprint:
        raise CompbenchError(
            f"this recipe and input do not give the dataset that the answer key of {key.dataset} was made for. "
            f"To rebuild it, use the original recipe, options and input. {NEW_SECRET_HINT}"
        )
    # An id is a digest of the scene and the cell, so it shows whether a label is still the right one.
    grid, scenes = staging.recipe.grid, {scene.key: scene for scene in selection.scenes}
    try:
        labels = parse_labels(grid, key.labels)
        labelled = zip(labels.scenes.tolist(), labels.cells.tolist(), strict=True)
        is_intact = labels.ids == [staging.pair_id(scenes[labels.scene_names[n]], cell) for n, cell in labelled]
    except KeyError, ValueError, StopIteration:
        is_intact = False
    if not is_intact:
        raise CompbenchError(f"the labels in the answer key of {key.dataset} have been changed. Restore the key.")


def changed_keys(recipe: Recipe, recorded: dict[str, object]) -> set[str]:
    """Return the keys in which a recipe differs from the one that a manifest records."""
    requested = recipe.to_dict()
    return {key for key in requested | recorded if requested.get(key) != recorded.get(key)}


def _only_key(name: str, folder: Path, required: bool) -> AnswerKey | None:
    files = sorted(path for path in folder.glob("*.json") if re.fullmatch(rf"{name}-[0-9a-f]{{12}}", path.stem))
    if len(files) > 1:
        listed = ", ".join(path.name for path in files)
        raise CompbenchError(
            f"{folder} has several keys of {name} ({listed}). Choose one with --key. {NEW_SECRET_HINT}"
        )
    if required and not files:
        raise CompbenchError(f"there is no answer key of {name} at {folder}.")
    return _read_key(files[0]) if files else None


def _read_key(path: Path) -> AnswerKey:
    try:
        return msgspec.json.decode(path.read_bytes(), type=AnswerKey)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CompbenchError(f"{path} is not an answer key, or is damaged: {error}. {NEW_SECRET_HINT}") from None
