import json

import numpy as np
import pytest
import torch
import transformers

import compbench
from tiny_models import FAMILIES, TEXT, TINY, VISION, saved


def noise(size=64):
    return np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)


def load(name, **options):
    return compbench.load_encoder(name, **{"precision": "float32", "device": "cpu"} | options)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", [64, 96])
def test_each_token_is_its_own_patch_and_no_corner_is_cropped(family, size, tmp_path):
    encoder, image = load(saved(family, tmp_path), layer=0), noise(size)
    across = size // 16 if "dino" in family or family == "siglip2" else 4
    for row, column in ((0, 0), (0, across - 1), (across - 1, across - 1)):
        edited = image.copy()
        edited[slice(-2, None) if row else slice(2), slice(-2, None) if column else slice(2)] ^= 128
        before, after = encoder.encode([image, edited])
        assert before.shape == (across**2, 32)
        assert (before != after).any(dim=1).nonzero().tolist() == [[row * across + column]]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gets_its_normalisation_and_its_last_patch_tokens(family, tmp_path):
    _, leading, (mean, deviation) = FAMILIES[family]
    encoder, image, calls = load(saved(family, tmp_path)), noise(), []
    model = encoder.backbone.model
    with model.register_forward_pre_hook(lambda _, __, given: calls.append(given), with_kwargs=True):
        tokens = encoder.encode([image])
    (given,) = calls
    expected = model(**given).last_hidden_state
    expected = model.post_layernorm(expected) if family == "clip" else expected
    assert given["pixel_values"].flatten()[0].item() == pytest.approx(
        (image[0, 0, 0] / 255 - mean) / deviation, abs=1e-5
    )
    assert torch.equal(tokens, expected[:, leading:].half())
    assert not torch.equal(tokens, load(tmp_path, layer=1).encode([image]))


def test_the_models_own_normalisation_is_used_and_its_crop_is_not(tmp_path):
    usual = load(saved("vit", tmp_path)).encode([np.full((64, 64, 3), 255, np.uint8)])
    own = {"image_mean": [0.0] * 3, "image_std": [0.2] * 3, "do_center_crop": True, "crop_size": 8}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(own))
    assert torch.allclose(load(tmp_path).encode([np.full((64, 64, 3), 51, np.uint8)]), usual, atol=1e-2)


def test_real_dinov2_matches_a_plain_transformers_call(built):
    pair = built("mujoco", size=224).pairs("test")[0]
    pixels = (torch.tensor(pair.source) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained("facebook/dinov2-small")(pixels.permute(2, 0, 1)[None])
    tokens = load("facebook/dinov2-small").encode([pair.source])
    assert tokens.shape == (1, 256, 384)
    assert torch.allclose(tokens.float(), expected.last_hidden_state[:, 1:], atol=0.02)
    halved = load("facebook/dinov2-small", precision="bfloat16").encode([pair.source])
    assert 0 < (halved - tokens).float().norm() / tokens.float().norm() < 0.05


def test_remote_code_runs_only_when_asked(tmp_path):
    folder, marker = tmp_path / "model", tmp_path / "ran"
    transformers.ViTModel(transformers.ViTConfig(**VISION)).save_pretrained(folder, save_original_format=False)
    (folder / "custom.py").write_text(
        f"open({str(marker)!r}, 'w').close()\nimport transformers\n"
        "class Config(transformers.ViTConfig):\n    model_type = 'custom'\n"
        "class Model(transformers.ViTModel):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    with pytest.raises(compbench.CompbenchError, match="--trust-remote-code"):
        load(folder)
    assert not marker.exists()
    assert load(folder, trust_remote_code=True).encode([noise()]).shape == (1, 16, 32)
    assert marker.exists()


def test_the_random_vit_is_always_the_same_and_pixels_keep_their_place():
    first, second = (load("random-vit").encode([noise()]) for _ in range(2))
    assert first.shape == (1, 196, 384)
    assert torch.equal(first, second)
    image = np.zeros((224, 224, 3), np.uint8)
    image[16:32, :16] = 255
    assert (load("pixels").encode([image])[0] > 0).all(dim=1).nonzero().tolist() == [[14]]


def test_a_checkpoint_that_lacks_weights_is_refused(tmp_path):
    config = json.loads((saved("vit", tmp_path) / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(compbench.CompbenchError, match="they would be random"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda folder: saved("vit", folder), {"layer": 3}, "has no layer 3"),
        (lambda folder: saved("bert", folder, TEXT), {}, "not a vision transformer"),
        (lambda folder: saved("yolos", folder, TINY | {"image_size": [64, 64]}), {}, "not a vision transformer"),
        (lambda folder: folder, {}, "cannot load the encoder"),
        (lambda _: "no_such_module:encode", {}, "cannot import"),
        (lambda _: "math:pi", {}, "must be a function"),
        (lambda _: "pixels", {"layer": 1}, "no layers"),
        (lambda _: "pixels", {"device": "abacus"}, "cannot use the device"),
        (lambda _: lambda images: images, {}, r"gave shape \(1, 3, 64, 64\)"),
        (lambda _: lambda images: images[:, 0] * torch.inf, {}, "infinite"),
    ],
)
def test_a_bad_encoder_is_explained(make, options, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        load(make(tmp_path), **options).encode([noise()])
