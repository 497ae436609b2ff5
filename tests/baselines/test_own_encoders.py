"""Users' own functions, modules and precomputed features."""

import contextlib
import copy
import hashlib
import random

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import compbench
from compbench.baselines.hardware import isolated_torch_state
from helpers import code_blocks
from tiny_models import VISION

IMAGES = list(np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8))


def feature_map(images):
    return nn.functional.pixel_unshuffle(images[:, :, ::2, ::2], 4)


def tokens(images):
    return feature_map(images).flatten(2).mT


def encode(encoder, layers=(-1,), **options):
    return compbench.load_encoder(encoder, **{"device": "cpu"} | options).encode(IMAGES, layers)


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 6, 8, 8), nn.BatchNorm2d(6), nn.Dropout(0.5), nn.Conv2d(6, 6, 1), nn.LayerNorm(8))


@pytest.mark.parametrize(
    "function",
    [
        feature_map,
        lambda images: feature_map(images).permute(0, 2, 3, 1),
        lambda images: tokens(images).numpy(),
        lambda images: tokens(images).double(),
        lambda images: [images, tokens(images)],
        lambda images: {"stem": images, "last": feature_map(images)},
    ],
)
def test_tokens_feature_maps_and_lists_of_them_are_read_alike(function):
    assert torch.equal(*encode(function), *encode(tokens))


def test_several_outputs_are_layers():
    encoder = compbench.load_encoder(lambda images: (images, feature_map(images), 2 * tokens(images)), layer=-2)
    first, second, third = encoder.encode(IMAGES, [0, 1, 2])
    assert (encoder.n_layers, encoder.layer, encoder.identity, first.shape) == (2, 1, None, (3, 4096, 3))
    assert torch.equal(2 * second, third)
    with pytest.raises(compbench.CompbenchError, match="has no layer 3"):
        encoder.encode(IMAGES, [3])


def with_leading(count):
    return lambda images: nn.functional.pad(tokens(images), (0, 0, count, 0))


def hand_wrapped_mae(mask_ratio):
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION, mask_ratio=mask_ratio))
    return lambda images: model(images).last_hidden_state[:, 1:]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (hand_wrapped_mae(0.0), "different tokens for the same image"),
        (hand_wrapped_mae(0.75), "different tokens for the same image"),
        (lambda images: nn.functional.dropout(tokens(images), 0.01), "different tokens for the same image"),
        (lambda images: tokens(images - images.mean(dim=0)), "statistics of the batch"),
        (lambda images: tokens(images)[:, np.random.default_rng(0).permutation(64)], "not in the order"),
        (lambda images: tokens(images.mT), "not in the order"),
        (lambda images: tokens(images.flip(-1)), "not in the order"),
        (lambda images: tokens(images).mT, "48 channels first"),
        (lambda images: tokens(images)[..., :16].mT, "16 channels first"),
        (with_leading(1), r"tokens\[:, 1:\]"),
        (with_leading(5), r"tokens\[:, 5:\]"),
        (with_leading(17), "not in the order"),
        (lambda images: with_leading(1)(images)[:, :-1], "Drop tokens from the start"),
        (lambda images: [with_leading(1)(images), tokens(images)], "layer 0 of"),
        (lambda images: tokens(images).mean(dim=1), r"returned shape \(5, 48\)"),
        (lambda images: tokens(images).transpose(0, 1), r"returned shape \(64, 5, 48\)"),
        (lambda images: images[..., :32], "a square feature map"),
        (lambda images: None, "a NoneType"),
        (lambda images: tokens(images) * torch.inf, "NaN or infinite"),
    ],
)
def test_features_that_would_be_scored_wrongly_are_refused(function, message):
    with pytest.raises(compbench.CompbenchError, match=message):
        encode(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda images: 1e-9 * tokens(images),
        lambda images: 3000 + tokens(images),
        lambda images: 0 * tokens(images),
        lambda images: tokens(images).mean(dim=1, keepdim=True).expand(-1, 64, -1),
        lambda images: tokens(images)[..., :16],
    ],
)
def test_odd_but_valid_features_are_accepted(function):
    assert encode(function)[0].shape[:2] == (3, 64)


WAYS_IN = {
    "module": lambda model: model,
    "method": lambda model: model.forward,
    "function": lambda model: lambda images: model(images),
    "compiled": lambda model: torch.compile(model, backend="eager"),
    "parallel": nn.DataParallel,
}


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_model_in_training_is_evaluated_in_float32_and_left_as_it_was(way_in, dtype):
    model = small_model().to(dtype)
    model[3].eval()
    expected = encode(copy.deepcopy(model).float().eval())
    state, modes = copy.deepcopy(model.state_dict()), [module.training for module in model.modules()]
    addresses = [parameter.data_ptr() for parameter in model.parameters()]

    assert torch.equal(*encode(WAYS_IN[way_in](model)), *expected)
    assert [module.training for module in model.modules()] == modes
    assert [parameter.data_ptr() for parameter in model.parameters()] == addresses
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_a_function_may_cast_the_images_for_its_bfloat16_model():
    model = small_model().bfloat16()
    torch.testing.assert_close(*encode(lambda images: model(images.bfloat16())), *encode(model), rtol=0, atol=0.05)


def test_a_model_is_restored_when_it_fails():
    model = nn.Sequential(small_model(), nn.Linear(5, 5)).bfloat16()
    with pytest.raises(RuntimeError, match="shapes"):
        encode(model)
    assert all(module.training for module in model.modules())
    assert {parameter.dtype for parameter in model.parameters()} == {torch.bfloat16}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_weights_that_change_between_calls_are_never_stale(precision):
    model = small_model()
    encoder = compbench.load_encoder(model, precision=precision, device="cpu")
    with torch.autocast("cpu", torch.bfloat16):
        (before,), digest = encoder.encode(IMAGES, [0]), encoder.about["weights_sha256"]
        model[0].weight.data.neg_()
        (after,) = encoder.encode(IMAGES, [0])
    assert not torch.equal(after, before)
    assert torch.equal(after, *encode(model, precision=precision))
    assert encoder.about["weights_sha256"] != digest


def torch_state():
    backends = torch.backends
    return {
        "modes": (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")),
        "defaults": (torch.get_default_dtype(), torch.get_default_device().type),
        "tf32": [each.fp32_precision for each in (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul)],
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),  # noqa: NPY002
        "threads": torch.get_num_threads(),
    }


@contextlib.contextmanager
def changed(setter, value):
    with isolated_torch_state():
        setter(value)
        yield


@pytest.mark.parametrize(
    "outer",
    [
        contextlib.nullcontext,
        torch.no_grad,
        torch.inference_mode,
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch.device("meta"),
        lambda: changed(torch.set_default_dtype, torch.float64),
        lambda: changed(torch.set_float32_matmul_precision, "medium"),
        lambda: changed(lambda value: setattr(torch.backends.cuda.matmul, "fp32_precision", value), "tf32"),
    ],
)
def test_the_callers_torch_settings_neither_reach_us_nor_change(outer):
    with outer():
        before = torch_state()
        with isolated_torch_state():
            inside = torch_state()
            torch.rand(1), random.random(), np.random.rand(700), torch.set_num_threads(3)  # noqa: NPY002
        assert torch_state() == before
    assert inside["modes"] == (True, False, False)
    assert inside["defaults"] == (torch.float32, "cpu")
    assert inside["tf32"] == ["ieee"] * 3


def save_features(images, folder, save):
    for image in images:
        maps = feature_map(torch.tensor(image).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0).numpy()
        save(folder / hashlib.sha256(image.tobytes()).hexdigest(), maps)
    return folder


@pytest.mark.parametrize(
    ("save", "n_layers"),
    [(np.save, 0), (lambda path, maps: np.savez_compressed(path, *[maps[::2, ::2]] * 11, maps), 11)],
)
def test_precomputed_features_are_matched_to_their_images(save, n_layers, tmp_path):
    encoder = compbench.load_encoder(save_features(IMAGES, tmp_path, save))
    assert (encoder.n_layers, encoder.identity) == (n_layers, None)
    assert torch.equal(*encoder.encode(IMAGES, [-1]), *encode(tokens))
    with pytest.raises(compbench.CompbenchError, match="no features for one of the dataset's images"):
        encoder.encode([IMAGES[0] // 2], [-1])


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path, maps: np.save(path, maps.reshape(64, -1)), r"\(rows, columns, channels\)"),
        (lambda path, maps: np.save(path, maps.transpose(2, 0, 1)), r"\(rows, columns, channels\)"),
        (lambda path, maps: np.save(path, maps.astype(object)), "cannot load"),
        (lambda path, maps: np.save(path, maps * np.nan), "NaN"),
        (lambda path, maps: np.save(path, maps[..., : 1 + int(path.name[:2], 16) // 8]), "holds the shapes"),
        (lambda path, maps: path.with_suffix(".npy").write_bytes(b""), "cannot load"),
    ],
)
def test_bad_precomputed_features_are_explained(save, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        encode(save_features(IMAGES, tmp_path, save))


def test_the_documented_folder_of_features_scores_as_the_same_function_does(built, tmp_path, monkeypatch):
    dataset = built("mujoco")
    monkeypatch.chdir(tmp_path)
    (example,) = code_blocks("docs/how-to/encoders.md", "python")
    exec(example.replace('"data/mujoco"', repr(str(dataset.folder))), {})

    def same(images):
        return nn.functional.adaptive_avg_pool2d((255 * images).round(), 8)

    from_files, direct = (compbench.run(dataset, each, "retrieval", seeds=1) for each in ("my-features", same))
    assert from_files.about["encoder"] == "my-features"
    assert compbench.score(from_files).seen == compbench.score(direct).seen > 1 / 9
