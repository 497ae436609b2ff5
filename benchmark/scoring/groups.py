"""The groups of a dataset's test scenes, which are the units that the bootstrap resamples."""

from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.labels import GROUPS_FILE
from compbench.benchmark.scoring.estimates import Resamples, resample_weights
from compbench.utils.errors import CompbenchError


class SceneWeights(NamedTuple):
    weights: NDArray[np.uint8]
    """How often each test scene occurs in each resample. The scenes of a group occur together."""
    n_groups: int


def scene_origin(dataset: Dataset) -> str:
    """Identify what a dataset's scenes were drawn from. A scene name means the same scene only within one origin."""
    recipe = dataset.manifest.recipe
    if dataset.manifest.is_private:
        return f"the secret seed of {dataset.fingerprint[:12]}"
    return f"source {recipe['source']['kind']} with seed {recipe.get('seed', 0)}"


@lru_cache(maxsize=8)
def scene_weights(dataset: Dataset) -> SceneWeights:
    origin, groups = scene_origin(dataset), scene_groups(dataset)
    return SceneWeights(resample_weights([f"{origin}/{group}" for group in groups]), len(set(groups)))


def resampled_share(dataset: Dataset, positions: NDArray[np.intp], hits: NDArray[np.bool_]) -> Resamples:
    """Return the share of hits among some test pairs. A resample that has none of them takes the test set's value."""
    scenes, inverse = np.unique(dataset.test_labels.scenes[positions], return_inverse=True)
    part, whole = np.array([np.bincount(inverse, hits), np.bincount(inverse)]) @ scene_weights(dataset).weights[scenes]
    shares: Resamples = np.where(whole > 0, part / np.maximum(whole, 1), part[0] / whole[0])
    return shares


def scene_groups(dataset: Dataset) -> list[str]:
    """Return the group of each test scene, in the order of `dataset.test_labels.scene_names`."""
    if dataset.manifest.is_private:
        recorded = dataset.answer_key().groups
    elif GROUPS_FILE in dataset.manifest.files:
        recorded = msgspec.json.decode(dataset._read_checked(GROUPS_FILE), type=dict[str, str])
    else:
        recorded = _groups_in_shards(dataset)
    return [recorded.get(scene) or _group_from_name(dataset, scene) for scene in dataset.test_labels.scene_names]


def _groups_in_shards(dataset: Dataset) -> dict[str, str]:
    """Release 0.2.0 stored the groups only with the pairs. A copy that has just the labels has none to read."""
    if not any((dataset.folder / shard.path).exists() for shard in dataset.manifest.shards if shard.split == "test"):
        return {}
    test, answers = dataset.pairs("test"), dataset.test_labels
    order, starts = answers.by_scene
    first_pairs = zip(answers.scene_names, order[starts[:-1]].tolist(), strict=True)
    try:
        return {scene: test.metadata(position)["group"] for scene, position in first_pairs}
    except (KeyError, OSError, ValueError) as error:
        raise CompbenchError(
            f"cannot read the test scenes' groups from the shards of {dataset.folder} ({error}). "
            "Check it with `compbench verify`."
        ) from None


def _group_from_name(dataset: Dataset, scene: str) -> str:
    """Recover a group that 0.2.0 did not record. A 3D Shapes scene is named by its factors, the three hues first."""
    if dataset.manifest.recipe["source"]["kind"] == "shapes3d":
        return "_".join(["hues", *scene.split("_")[1:4]])
    return scene
