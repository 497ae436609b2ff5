import json

import numpy as np
import pytest
import safetensors.torch
import torch

import compbench
from compbench.baselines.companions.diagnosis.lost import box_iou, discover
from helpers import cli
from tiny_models import saved


def local_tokens(images):
    """Each has its own patch's pixels and its position, and nothing else."""
    pixels = torch.nn.functional.pixel_unshuffle(images, 8).flatten(2).mT
    return torch.cat([pixels, 3 * torch.eye(64, device=images.device).expand(len(images), -1, -1)], dim=-1)


def planted_places(images):
    return (255 * images).round().long().sum(dim=(1, 2, 3)).cpu() % 64


def with_artefacts(images):
    """One token of each image forgets its patch, and has ten times the norm."""
    tokens = local_tokens(images)
    tokens[torch.arange(len(images)), planted_places(images)] = 80 / 16
    return tokens


def test_local_tokens_have_no_outliers_and_keep_the_change_in_its_region(dataset):
    findings = compbench.diagnose(dataset, local_tokens).findings
    assert [layer.outlier_share for layer in findings.layers] == [0]
    assert findings.probes["outlier"] is None
    assert findings.probes["normal"].position_accuracy == 1
    assert findings.probes["normal"].pixel_error < 8
    assert findings.energy["inside"].share.value > 0.8 > 0.5 > findings.energy["inside"].area
    assert sum(part.share.value for part in findings.energy.values()) == pytest.approx(1)


def test_planted_outliers_are_found_and_shown_for_what_they_are(built):
    dataset = built("shapes3d", scenes=60)
    diagnosis, train = compbench.diagnose(dataset, with_artefacts), dataset.pairs("train")
    pairs = train.select(train.one_per_scene())
    images = torch.tensor(np.array([image for pair in pairs for image in (pair.source, pair.edited)]))
    expected = torch.cat([planted_places(four.permute(0, 3, 1, 2).contiguous() / 255) for four in images.split(4)])
    assert np.array_equal(diagnosis.outliers.reshape(-1, 64), np.eye(64)[expected])
    normal, outlier = diagnosis.findings.probes.values()
    assert outlier.position_accuracy < 0.3 < 0.9 < normal.position_accuracy
    assert outlier.pixel_error > 3 * normal.pixel_error
    assert diagnosis.findings.energy["outliers"].share.value > 0.8


@pytest.mark.parametrize("family", ["dinov2", "dinov2_with_registers", "siglip", "ijepa", "vit"])
def test_norms_are_taken_before_the_final_norm_and_without_the_leading_tokens(family, dataset, tmp_path):
    """The sixth patch gets a huge position embedding, which a final LayerNorm would hide."""
    weights = safetensors.torch.load_file(path := saved(family, tmp_path) / "model.safetensors")
    places = [each for name, each in weights.items() if "position_embedding" in name and "text" not in name]
    for embedding in places:
        embedding[..., -11, :] = 100 * torch.randn(32)
    safetensors.torch.save_file(weights, path)
    diagnosis = compbench.diagnose(dataset, tmp_path, scenes=4)
    assert len(diagnosis.findings.layers) == 3
    assert np.flatnonzero(diagnosis.outliers.all(axis=(0, 1))).tolist() == [5]


def test_a_cnns_stages_are_diagnosed_up_to_the_chosen_one(dataset, tmp_path):
    diagnosis = compbench.diagnose(dataset, compbench.load_encoder(saved("convnext", tmp_path), layer=-1), scenes=4)
    assert diagnosis.findings.encoder.endswith(" layer 2")
    assert (len(diagnosis.findings.layers), diagnosis.norms.shape) == (3, (4, 2, 8, 8))


def test_lost_finds_the_smaller_of_two_objects():
    rng, owners = np.random.default_rng(0), np.zeros((12, 12), int)
    owners[1:4, 2:6], owners[6:11, 3:11] = 1, 2
    looks = np.array([[1, 0.6, -1], [-2, -2, 3], [0.6, 1, -1]]) + 5
    found = discover(looks[owners.ravel()] + 0.05 * rng.normal(size=(144, 3)), 12)
    assert np.array_equal(found, owners == 1)
    assert box_iou(found, np.roll(found, 2, axis=1)) == 1 / 3


def test_the_command_writes_a_page_with_pictures(dataset, tmp_path):
    process = cli("diagnose", dataset.folder, "--encoder", "pixels", "--scenes", 9, "--json", cwd=tmp_path)
    assert json.loads(process.stdout)["scenes"] == 9
    assert (tmp_path / "diagnoses/shapes3d-pixels.html").read_text("utf-8").count("<img ") == 6 * 5


def test_tokens_that_are_no_grid_are_refused(dataset):
    with pytest.raises(compbench.CompbenchError, match="square grid of patches"):
        compbench.diagnose(dataset, lambda images: local_tokens(images)[:, 1:])
