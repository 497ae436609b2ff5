from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.generators.writing.shards import plan_shards
from compbench.generators.writing.splits import assign_splits
from compbench.generators.writing.staging import SceneRecord

PHOTOGRAPH_PAIR_BYTES = 220_000


def scene(group):
    return SceneRecord("key", "digest", str(group), "licence", None)


@given(st.lists(st.integers(0, 30)))
def test_a_group_is_in_one_split_and_three_groups_fill_every_split(groups):
    splits = assign_splits(map(scene, groups))
    placed = {(each.group, split) for split, scenes in splits.items() for each in scenes}
    assert len(placed) == len(set(groups))
    assert sum(map(len, splits.values())) == len(groups)
    assert sum(map(bool, splits.values())) == min(3, len(set(groups)))


@given(st.integers(10, 500))
def test_unrelated_scenes_split_to_within_one(count):
    sizes = [len(scenes) for scenes in assign_splits(map(scene, range(count))).values()]
    assert sizes == pytest.approx([0.6 * count, 0.1 * count, 0.3 * count], abs=0.99)


@pytest.mark.parametrize(("count", "test_shards"), [(20, 3), (1000, 8), (1_000_000, 1322)])
def test_shards_suit_the_hub_and_loaders_at_any_size(count, test_shards):
    tenth = [scene(0)] * (count // 10)
    plans = plan_shards(
        {"train": 6 * tenth, "validation": tenth, "test": 3 * tenth}, compbench.load_recipe("coco"), "parquet"
    )
    pairs = [sum(map(len, plan.cells)) for plan in plans]
    folders = Counter(plan.path.rpartition("/")[0] for plan in plans)
    assert sum(pairs) == 9 * count
    assert min(pairs) > 0
    assert max(pairs) * PHOTOGRAPH_PAIR_BYTES < 500e6
    assert folders["test"] == test_shards
    assert folders.total() < 10_000
