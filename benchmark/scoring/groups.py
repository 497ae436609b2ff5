"""The groups of a dataset's test scenes, which are the units that the bootstrap resamples.

Scenes in one group, such as copies of one photograph, are not independent.
"""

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
    """The bootstrap weights of a dataset's test scenes.

    Attributes:
        weights: How often each scene occurs in each resample. The scenes of one group have the same row.
        groups: The group of each scene.
    """

    weights: NDArray[np.uint8]
    groups: list[str]


def scene_origin(dataset: Dataset) -> str:
    """Describe the source and seed that a dataset's scenes were drawn from.

    Two datasets mean the same scene by the same name only if they have the same origin.
    """
    recipe = dataset.manifest.recipe
    if dataset.manifest.is_private:
        return f"the secret seed of {dataset.fingerprint[:12]}"
    return f"source {recipe['source']['kind']} with seed {recipe.get('seed', 0)}"


@lru_cache(maxsize=8)
def scene_weights(dataset: Dataset) -> SceneWeights:
    """Return the bootstrap weights of the test scenes, which datasets of the same origin share."""
    origin, groups = scene_origin(dataset), scene_groups(dataset)
    return SceneWeights(resample_weights([f"{origin}/{group}" for group in groups]), groups)


def count_groups(dataset: Dataset, positions: NDArray[np.intp]) -> int:
    """Return the number of groups that the test pairs at these positions belong to."""
    groups = scene_weights(dataset).groups
    return len({groups[scene] for scene in np.unique(dataset.test_labels.scenes[positions]).tolist()})


def resampled_share(dataset: Dataset, positions: NDArray[np.intp], hits: NDArray[np.bool_]) -> Resamples:
    """Return the share of hits among the test pairs at `positions`, in each resample.

    A resample that has none of these pairs takes the value of the whole test set.
    """
    scenes, inverse = np.unique(dataset.test_labels.scenes[positions], return_inverse=True)
    by_scene = np.array([np.bincount(inverse, hits), np.bincount(inverse)])
    n_hits, n_pairs = by_scene @ scene_weights(dataset).weights[scenes]
    shares: Resamples = np.where(n_pairs > 0, n_hits / np.maximum(n_pairs, 1), n_hits[0] / n_pairs[0])
    return shares


def scene_groups(dataset: Dataset) -> list[str]:
    """Return the group of each test scene, in the order of `dataset.test_labels.scene_names`."""
    if dataset.manifest.is_private:
        recorded = dataset.answer_key().groups
    elif GROUPS_FILE in dataset.manifest.files:
        recorded = msgspec.json.decode(dataset.read_file(GROUPS_FILE), type=dict[str, str])
    else:
        recorded = _groups_in_shards(dataset)
    return [recorded.get(scene) or _group_from_name(dataset, scene) for scene in dataset.test_labels.scene_names]


def _groups_in_shards(dataset: Dataset) -> dict[str, str]:
    """Read the groups from the test pairs' metadata, which is the only place where 0.2.0 stored them."""
    if not dataset.has_test_shards:
        return {}
    test, labels = dataset.pairs("test"), dataset.test_labels
    order, starts = labels.by_scene
    first_pairs = zip(labels.scene_names, order[starts[:-1]].tolist(), strict=True)
    try:
        return {scene: test.metadata(position)["group"] for scene, position in first_pairs}
    except (KeyError, OSError, ValueError) as error:
        raise CompbenchError(
            f"cannot read the test scenes' groups from the shards of {dataset.folder} ({error}). "
            "Check it with `compbench verify`."
        ) from None


def _group_from_name(dataset: Dataset, scene: str) -> str:
    """Infer a scene's group from its name, for a dataset in which no group is recorded.

    A 3D Shapes scene is named by its factors and grouped by the first three, its hues. Any other is its own group.
    """
    if dataset.manifest.recipe["source"]["kind"] == "shapes3d":
        return "_".join(["hues", *scene.split("_")[1:4]])
    return scene
