"""The feature cache."""

import numpy as np
import pytest
import torch

import compbench
from compbench.baselines.features import PROBE_IMAGES, extract_features
from helpers import cli
from tiny_models import saved


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))


class Counting:
    def __init__(self, scale=1.0, fail_after=None):
        self.scale, self.fail_after, self.images = scale, fail_after, -PROBE_IMAGES

    def __call__(self, images):
        if self.fail_after is not None and self.images >= self.fail_after:
            raise KeyboardInterrupt
        self.images += len(images)
        return self.scale * images[:, :, ::8, ::8].flatten(2).transpose(1, 2)


def extract(dataset, encoder, **options):
    return extract_features(dataset, compbench.load_encoder(encoder, **options))


def assert_tokens_are_their_pairs(dataset, features, encoder):
    encoder = compbench.load_encoder(encoder)
    for split, stored in features.items():
        pairs = list(dataset.pairs(split))
        assert torch.equal(stored.read(stored.source_rows), encoder.encode([pair.source for pair in pairs]))
        assert torch.equal(stored.read(stored.edited_rows), encoder.encode([pair.edited for pair in pairs]))


def test_each_distinct_image_is_encoded_once_and_kept_in_half_precision(built):
    dataset = built("shapes3d")
    features = extract(dataset, first := Counting())
    assert first.images == 20 * 10
    assert features["train"].path.stat().st_size == 20 * 10 * 64 * 3 * 2
    assert_tokens_are_their_pairs(dataset, features, Counting())
    extract(dataset, second := Counting())
    assert second.images == 0


def test_datasets_share_the_tokens_of_the_images_that_they_share(built):
    for name, images in (("mujoco", 200), ("mujoco-sparse", 200), ("mujoco-material", 260)):
        features = extract(built(name), "pixels")
        assert features["test"].path.stat().st_size == images * 196 * 192 * 2
        assert_tokens_are_their_pairs(built(name), features, "pixels")


def test_results_do_not_depend_on_what_was_cached_before(built, monkeypatch):
    monkeypatch.setattr("compbench.baselines.readouts.training.MIN_STEPS", 10)

    def figures():
        return compbench.score(compbench.run(built("mujoco", scenes=40), "pixels", "linear", seeds=1))

    fresh = figures()
    compbench.clear_features()
    extract(built("mujoco-material", scenes=40), "pixels")
    assert figures() == fresh


def test_a_run_that_outlives_the_cache_never_reads_another_runs_rows(built):
    stale = extract(built("mujoco"), "pixels")["train"]
    compbench.clear_features()
    extract(built("mujoco-material"), "pixels")
    with pytest.raises(FileNotFoundError):
        stale.read(stale.source_rows)


def test_batches_side_by_side_keep_their_order(built):
    assert_tokens_are_their_pairs(built("shapes3d"), extract(built("shapes3d"), "pixels"), "pixels")


def test_an_interrupted_run_goes_on_where_it_stopped(built, tmp_path):
    dataset = built("shapes3d")
    with pytest.raises(KeyboardInterrupt):
        extract(dataset, interrupted := Counting(fail_after=130))
    for name in ("*.f16", "keys"):
        with next(tmp_path.rglob(name)).open("ab") as file:
            file.write(b"half a row")
    features = extract(dataset, rest := Counting())
    assert interrupted.images + rest.images == 200
    assert_tokens_are_their_pairs(dataset, features, Counting())


def test_the_key_covers_weights_layer_precision_preprocessing_and_size(built, tmp_path):
    dataset, model = built("shapes3d", scenes=3), saved("vit", tmp_path / "model")
    folders = []

    def note(dataset, encoder, **options):
        folders.append(extract(dataset, encoder, **{"precision": "float32"} | options)["test"].path.parent)

    note(dataset, model)
    note(dataset, saved("vit", tmp_path / "same"))
    assert folders.pop() == folders[0]
    note(dataset, model, layer=1)
    note(dataset, model, precision="bfloat16")
    note(built("shapes3d", scenes=3, size=32), model)
    (model / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    note(dataset, model)
    weights = np.memmap(model / "model.safetensors", np.uint8)
    weights[len(weights) // 8 * 4] ^= 1
    weights.flush()
    note(dataset, model)
    note(dataset, Counting(1))
    note(dataset, Counting(2))
    assert len(set(folders)) == len(folders)


def test_users_can_see_the_cache_and_clear_it(built):
    extract(built("shapes3d"), "pixels")
    (entry,) = compbench.cached_features()
    assert entry.bytes == pytest.approx(200 * 196 * 192 * 2, abs=5000)
    assert "pixels  float32  0.02 GB" in cli("cache").stdout
    assert cli("cache", "--clear").stdout == "Freed 0.02 GB.\n"
    assert compbench.cached_features() == []
