"""Loading a user's checkpoint into a named architecture."""

import argparse
import copy
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import transformers

import compbench
from tiny_models import VISION, saved

ARCHITECTURE = "timm/test_vit"


def trained(seed=0, **options):
    torch.manual_seed(seed)
    return timm.create_model("test_vit", num_classes=5, **options)


def prefixed(prefix, model):
    return {prefix + key: value for key, value in model.state_dict().items()}


def digest_of(checkpoint, path, encoder=ARCHITECTURE, prefix=""):
    torch.save(checkpoint, path)
    return compbench.load_encoder(encoder, weights=f"{path}{prefix}").about["weights_sha256"]


def test_the_tokens_come_from_the_checkpoint(tmp_path):
    model, image = trained().eval(), np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    safetensors.torch.save_file(model.state_dict(), path := tmp_path / "model.safetensors")
    encoder = compbench.load_encoder(ARCHITECTURE, weights=path, precision="float32", device="cpu")
    expected = model.forward_features(torch.tensor(image).permute(2, 0, 1)[None] / 127.5 - 1)[:, 1:]
    torch.testing.assert_close(encoder.encode([image], [-1])[0], expected, rtol=0, atol=1e-4)
    assert "revision" not in encoder.about


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: prefixed("module.", model),
        lambda model: prefixed("module._orig_mod.", model),
        lambda model: {"state_dict": prefixed("backbone.", model) | {"probe.weight": torch.ones(3)}, "epoch": 3},
        lambda model: {"model": model.state_dict(), "args": argparse.Namespace(lr=0.1), "best": np.float64(0.5)},
        lambda model: {"model": model.state_dict(), "optimizer": {"state": dict(enumerate(model.parameters()))}},
        lambda model: {"student": model.state_dict(), "teacher": copy.deepcopy(model).state_dict()},
        lambda model: model.state_dict() | {"mask_token": torch.ones(1), "decoder_embed.weight": torch.ones(9)},
        lambda model: {key: value for key, value in model.state_dict().items() if not key.startswith("head")},
    ],
)
def test_checkpoints_as_training_scripts_save_them_give_the_same_model(wrap, tmp_path):
    model = trained()
    assert digest_of(wrap(model), tmp_path / "wrapped.ckpt") == digest_of(model.state_dict(), tmp_path / "plain.pt")


def test_the_user_must_choose_between_two_models_in_one_file(tmp_path):
    both = {"student": prefixed("module.backbone.", trained(1)), "teacher": prefixed("backbone.", trained(2))}
    with pytest.raises(compbench.CompbenchError, match=r"holds 2 such models.*both\.pth#teacher\.backbone"):
        digest_of(both, tmp_path / "both.pth")
    teacher = digest_of(both, tmp_path / "both.pth", prefix="#teacher")
    assert teacher == digest_of(trained(2).state_dict(), tmp_path / "teacher.pt")
    assert teacher != digest_of(both, tmp_path / "both.pth", prefix="#student")


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        (lambda: trained(depth=5).state_dict(), r"lacks \d+ .* such as blocks\.5"),
        (lambda: trained(img_size=96).state_dict(), "another shape, such as pos_embed"),
        (lambda: trained(depth=7).state_dict(), r"no place for, such as blocks\.6"),
        (lambda: trained().state_dict() | {"blocks.0.attn.lora_a": torch.ones(2)}, "no place for"),
        (lambda: trained().state_dict() | {"reg_token": torch.ones(2)}, "no place for"),
        (lambda: {"epoch": 3}, "has no weights"),
        (trained, "Save the weights alone"),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(checkpoint, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        digest_of(checkpoint(), tmp_path / "model.pt")


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(compbench.CompbenchError, match="could run code"):
        digest_of({"model": trained().state_dict(), "extra": Touch()}, tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.pt", "model.safetensors"])
@pytest.mark.parametrize("keep", [0, 100, -100])
def test_a_truncated_checkpoint_is_named(name, keep, tmp_path):
    save = torch.save if name.endswith("pt") else safetensors.torch.save_file
    save(trained().state_dict(), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(compbench.CompbenchError, match=name):
        compbench.load_encoder(ARCHITECTURE, weights=path)


def test_a_transformers_checkpoint_loads_under_its_names_in_memory_or_on_disk(tmp_path):
    architecture = saved("vit", tmp_path / "architecture")
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    model.save_pretrained(tmp_path / "trained")
    expected = compbench.load_encoder(tmp_path / "trained").about["weights_sha256"]
    assert digest_of({"state_dict": prefixed("net.", model)}, tmp_path / "last.ckpt", architecture) == expected
    for depth, message in ((1, "would be random"), (3, "no place for")):
        other = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION | {"num_hidden_layers": depth}))
        with pytest.raises(compbench.CompbenchError, match=message):
            digest_of(other.state_dict(), tmp_path / "other.pt", architecture)


def test_a_users_module_is_copied_and_not_overwritten(tmp_path):
    mine, other = torch.nn.Conv2d(3, 4, 8, 8), torch.nn.Conv2d(3, 4, 8, 8)
    before = mine.weight.clone()
    loaded = digest_of(other.state_dict(), tmp_path / "other.pt", mine)
    assert loaded == compbench.load_encoder(other).about["weights_sha256"]
    assert torch.equal(mine.weight, before)


@pytest.mark.parametrize("encoder", ["pixels", "random-vit", lambda images: images])
def test_weights_are_never_ignored(encoder, tmp_path):
    with pytest.raises(compbench.CompbenchError, match="Leave --weights out"):
        digest_of(trained().state_dict(), tmp_path / "model.pt", encoder)
