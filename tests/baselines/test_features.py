"""Extracting features, and the cache that keeps them."""

import collections
import shutil
import tempfile
import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.extraction import FeatureExtractor, extract_features
from compbench.baselines.features.split_features import Scaling
from compbench.baselines.features.token_store import PackedTokens, TokenStore
from helpers import cli, train_briefly
from tiny_models import saved

PROBE = 1  # One image is encoded to learn the shape of the tokens.


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    train_briefly(monkeypatch, 30)
    return tmp_path / "cache"


@pytest.fixture
def passes(monkeypatch):
    """The number of images, the layers and the thread of each forward pass."""
    calls, encode = [], Encoder.encode

    def recorded(self, images, layers):
        calls.append((len(images), list(layers), threading.get_ident()))
        return encode(self, images, layers)

    monkeypatch.setattr(Encoder, "encode", recorded)
    return calls


@pytest.fixture(scope="module")
def small(built):
    return built("shapes3d")


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return saved("vit", tmp_path_factory.mktemp("models") / "vit")


def coarse(images):
    return torch.nn.functional.pixel_unshuffle(2 * images[:, :, ::4, ::4] - 1, 2).flatten(2).transpose(1, 2)


def images_in(dataset, *splits):
    return sum(dataset.manifest.pairs[split] + dataset.manifest.scenes[split] for split in splits)


def count(passes):
    total = sum(images for images, _, _ in passes)
    passes.clear()
    return total


def extract(dataset, encoder, **options):
    return extract_features(dataset, compbench.load_encoder(encoder, **options))


def run(dataset, encoder, **options):
    return compbench.run(dataset, encoder, "retrieval", seeds=1, **options)


def assert_tokens_are_their_pairs(dataset, features, encoder, layer=0):
    encoder = compbench.load_encoder(encoder, precision="float32")
    for split, stored in features.items():
        pairs = list(dataset.pairs(split))
        for rows, column in ((stored.source_rows, "source"), (stored.edited_rows, "edited")):
            (expected,) = encoder.encode([getattr(pair, column) for pair in pairs], [layer])
            torch.testing.assert_close(stored.read_unscaled(rows), expected, rtol=1e-3, atol=1e-4)


def test_each_distinct_image_is_encoded_once_and_kept_in_half_precision(small, passes):
    run(small, "pixels")
    assert count(passes) == PROBE + images_in(small, "train", "test")
    (entry,) = compbench.cached_features()
    assert entry.bytes == pytest.approx(images_in(small, "train", "test") * 196 * 192 * 2, rel=0.02)
    run(small, "pixels")
    assert count(passes) == PROBE


def test_validation_is_encoded_only_when_it_is_read(small, passes):
    features = extract(small, "pixels")
    count(passes)
    features["validation"].read(np.arange(2))
    assert count(passes) == images_in(small, "validation") > 0
    assert_tokens_are_their_pairs(small, features, "pixels")


def test_datasets_share_the_tokens_of_the_images_that_they_share(built, passes):
    extract(built("mujoco"), "pixels")
    first = count(passes)
    features = extract(built("mujoco-material"), "pixels")
    assert 0 < count(passes) - PROBE < first / 2
    assert_tokens_are_their_pairs(built("mujoco-material"), features, "pixels")


def test_several_layers_come_from_one_pass_and_only_missing_layers_are_computed(small, vit, passes):
    encoder = compbench.load_encoder(vit, precision="float32")
    FeatureExtractor(encoder, [2]).features(small, 2)
    count(passes)
    extractor = FeatureExtractor(encoder, [0, 1, 2], batch_size=50)
    by_layer = {layer: extractor.features(small, layer) for layer in (0, 1, 2)}
    assert {tuple(layers) for _, layers, _ in passes[1:]} == {(0, 1)}
    assert max(images for images, _, _ in passes) == 50
    assert count(passes) == PROBE + images_in(small, "train", "test")
    for layer, features in by_layer.items():
        assert_tokens_are_their_pairs(small, {"test": features["test"]}, vit, layer)


def test_results_do_not_depend_on_what_was_cached_before(built):
    fresh = compbench.score(run(built("mujoco"), "pixels"))
    compbench.clear_features()
    run(built("mujoco-material"), "pixels")
    assert compbench.score(run(built("mujoco"), "pixels")) == fresh


def test_a_users_function_is_never_cached_and_leaves_no_file(small, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sign = 1

    def encoder(images):
        return sign * coarse(images)

    first = extract(small, encoder)["test"]
    sign = -1
    second = extract(small, encoder)["test"]
    assert torch.equal(first.read(first.edited_rows), -second.read(second.edited_rows))
    assert list(tmp_path.iterdir()) == []


def test_a_users_function_is_called_from_one_thread(small, passes):
    assert_tokens_are_their_pairs(small, extract(small, coarse), coarse)
    assert {thread for _, _, thread in passes} == {threading.get_ident()}


@pytest.mark.parametrize("readout", ["so-opf", "retrieval"])
def test_the_score_does_not_depend_on_the_units_of_the_tokens(readout, small):
    def predictions(scale, offset):
        def encoder(images):
            return coarse(images) * scale + offset

        fits = compbench.run(small, encoder, readout, seeds=1, folds=["floor-hue", "wall-invert"]).fits
        return np.array([np.take(slots.names, slots.codes) for fit in fits for slots in (fit.support, fit.operation)])

    original = predictions(1, 0)
    assert len(np.unique(original)) == 3
    for scale, offset in ((1e-9, 0), (1e12, 0), (1, 3000)):
        assert np.mean(predictions(scale, offset) == original) > 0.97


@given(st.integers(-30, 30), st.floats(0, 3000), st.integers(1, 9), st.integers(0, 2**16))
def test_a_small_change_survives_storage_at_any_scale_and_offset(exponent, offset, patches, seed):
    rng, unit = torch.Generator().manual_seed(seed), 10.0**exponent
    source = torch.randn(1, patches, 5, generator=rng) + offset * torch.randn(5, generator=rng)
    tokens = torch.cat([source, source + 0.1 * torch.randn(source.shape, generator=rng)]) * unit
    store = TokenStore((patches, 5), None)
    store.append(store.records(keys := [bytes(16), b"1" + bytes(15)], tokens))
    assert (store.read(keys).unpack().diff(dim=0) - tokens.diff(dim=0)).abs().max() < 0.01 * unit


def test_a_few_huge_tokens_neither_blur_nor_shrink_the_others():
    tokens = torch.randn(8, 256, 384, generator=torch.Generator().manual_seed(0))
    plain = Scaling.of(tokens)
    tokens[:, 0, 0] = 5000
    assert Scaling.of(tokens).deviation == pytest.approx(plain.deviation, rel=0.2)
    for offset in (0, 3000):
        assert (PackedTokens.pack(tokens + offset).unpack() - offset - tokens)[:, 1:].abs().max() < 0.005


def test_a_patch_that_is_not_edited_has_no_change_at_all():
    tokens = torch.randn(1, 16, 8, generator=torch.Generator().manual_seed(0)).repeat(2, 1, 1)
    tokens[1, 0] += 50
    assert not PackedTokens.pack(tokens).unpack().diff(dim=0)[0, 1:].any()


def test_tokens_that_stay_on_the_device_are_the_same_and_are_read_once(small, monkeypatch):
    streamed = extract(small, coarse)["train"]
    rows = streamed.edited_rows.reshape(-1, 3)[::-1]
    expected = streamed.read(rows)
    monkeypatch.setattr("compbench.baselines.features.split_features.device_budget", lambda _: 2**30)
    monkeypatch.setattr("compbench.baselines.features.split_features.IMAGES_PER_UPLOAD", 7)
    resident = extract(small, coarse)["train"]
    assert torch.equal(resident.read(rows), expected)
    monkeypatch.delattr(TokenStore, "read")
    assert torch.equal(resident.read(rows), expected)


def test_an_interrupted_run_goes_on_where_it_stopped(small, cache, passes, monkeypatch):
    append = TokenStore.append

    def interrupted(self, records):
        if compbench.cached_features()[0].bytes > 40 * self.bytes_per_image:
            raise KeyboardInterrupt
        append(self, records)

    with monkeypatch.context() as patch:
        patch.setattr(TokenStore, "append", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(small, "pixels")
    with next(cache.rglob("*.tokens")).open("ab") as file:
        file.write(b"half a record")
    count(passes)
    features = extract(small, "pixels")
    assert count(passes) == PROBE + images_in(small, "train", "test") - 40
    assert_tokens_are_their_pairs(small, features, "pixels")


def zero_a_stretch(cache, length):
    with next(cache.rglob("*.tokens")).open("r+b") as file:
        file.seek(1_000_000)
        file.write(bytes(length))


@pytest.mark.parametrize(("length", "damaged"), [(512, 1), (200_000, 3)])
def test_a_zeroed_stretch_is_encoded_again_once(length, damaged, small, cache, passes):
    run(small, "pixels")
    zero_a_stretch(cache, length)
    count(passes)
    run(small, "pixels")
    assert count(passes) == PROBE + damaged
    features = extract(small, "pixels")
    assert count(passes) == PROBE
    assert_tokens_are_their_pairs(small, features, "pixels")


def test_damage_during_a_run_is_an_error(small, cache):
    train = extract(small, "pixels")["train"]
    zero_a_stretch(cache, 512)
    with pytest.raises(compbench.CompbenchError, match="damaged while in use"):
        train.read(np.arange(50))


def test_two_jobs_fill_one_entry_at_the_same_time(small, built, monkeypatch):
    barrier, append, waited = threading.Barrier(2, timeout=60), TokenStore.append, set()

    def in_step(self, records):
        append(self, records)
        if self not in waited:
            waited.add(self)
            barrier.wait()

    monkeypatch.setattr(TokenStore, "append", in_step)
    results = {}
    jobs = [
        threading.Thread(
            target=lambda each=each: results.update({each: FeatureExtractor(each[1], [0]).features(each[0], 0)})
        )
        for each in ((small, compbench.load_encoder("pixels")), (built("mujoco"), compbench.load_encoder("pixels")))
    ]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert len(results) == 2
    assert len(compbench.cached_features()) == 1
    for (dataset, _), features in results.items():
        assert_tokens_are_their_pairs(dataset, features, "pixels")


def test_the_key_covers_weights_layer_precision_preprocessing_and_size(built, tmp_path):
    dataset, model = built("shapes3d", scenes=3), saved("vit", tmp_path / "model")

    def entries_after(dataset, encoder, **options):
        extract(dataset, encoder, **{"precision": "float32"} | options)
        return len({entry.label for entry in compbench.cached_features()})

    assert entries_after(dataset, model) == 1
    assert entries_after(dataset, saved("vit", tmp_path / "same")) == 1
    assert entries_after(dataset, model, layer=1) == 2
    assert entries_after(dataset, model, precision="bfloat16") == 3
    assert entries_after(built("shapes3d", scenes=3, size=32), model) == 4
    (model / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    assert entries_after(dataset, model) == 5
    weights = np.memmap(model / "model.safetensors", np.uint8)
    weights[len(weights) // 8 * 4] ^= 1
    weights.flush()
    assert entries_after(dataset, model) == 6


def cached_layers():
    return [entry.label.layer for entry in compbench.cached_features()]


def test_the_least_recently_used_entry_is_evicted_but_never_one_in_use(small, vit, monkeypatch):
    def use(layer):
        run(small, compbench.load_encoder(vit, layer=layer))

    use(0)
    monkeypatch.setenv("COMPBENCH_CACHE_LIMIT", f"{2.5 * compbench.cached_features()[0].bytes / 1e9:f}")
    for layer in (1, 0, 2):
        use(layer)
    assert cached_layers() == [0, 2]
    monkeypatch.setenv("COMPBENCH_CACHE_LIMIT", "0")
    with FeatureExtractor(compbench.load_encoder(vit), [0]) as running:
        running.reserve([small])
        use(1)
        assert compbench.clear_features() == 0
        assert cached_layers() == [0]
    assert cached_layers() == []


@pytest.mark.parametrize(("encoder", "variable"), [("pixels", "COMPBENCH_CACHE"), (coarse, "TMPDIR")])
def test_a_run_without_room_stops_before_it_encodes_or_evicts(encoder, variable, small, vit, passes, monkeypatch):
    run(small, vit)
    count(passes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(1000))
    with pytest.raises(compbench.CompbenchError, match=f"has room for .* Set {variable}"):
        run(small, encoder)
    assert count(passes) == PROBE
    assert 2 in cached_layers()


def test_a_bad_limit_is_explained(small, monkeypatch):
    monkeypatch.setenv("COMPBENCH_CACHE_LIMIT", "-1")
    with pytest.raises(compbench.CompbenchError, match="COMPBENCH_CACHE_LIMIT must be a number of gigabytes"):
        run(small, "pixels")


def test_users_can_see_the_cache_and_clear_one_encoder_or_all(small, vit, cache):
    run(small, "pixels")
    run(small, compbench.load_encoder(vit, layer=1, precision="float32"))
    (theirs := cache / "features" / "notes").mkdir()
    label = compbench.cached_features()[1].label
    assert cli("cache").stdout.splitlines()[2].split()[:6] == [label.encoder, label.model, "1", "float32", "64", "px"]
    with pytest.raises(compbench.CompbenchError, match="Did you mean 'pixels'"):
        compbench.clear_features("pixel")
    assert cli("cache", "--clear", "--encoder", "pixels").stdout == "Freed 0.01 GB.\n"
    (entry,) = compbench.cached_features()
    (entry.folder / "label.json").write_text("")
    assert "unknown" in cli("cache").stdout
    assert compbench.clear_features() > 0
    assert compbench.cached_features() == []
    assert theirs.exists()
