"""I-JEPA."""

import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import compbench
from compbench.baselines.companions.ijepa import training
from compbench.baselines.companions.ijepa.collapse import measure_collapse
from compbench.baselines.companions.ijepa.model import Jepa
from compbench.baselines.companions.ijepa.sampling import draw_masks
from helpers import cli

SMALL = {"width": 32, "depth": 1}


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@given(st.integers(0, 2**32), st.sampled_from([4, 14, 32]))
def test_targets_are_blocks_that_the_context_never_shows(seed, side):
    contexts, targets = draw_masks(np.random.default_rng(seed), side, 3)
    assert targets.shape[:2] == (3, 4)
    assert side == 4 or 0.12 < targets.shape[2] / side**2 < 0.23
    for context, blocks in zip(contexts, targets, strict=True):
        assert len(set(context) - set(blocks.ravel())) == len(context) > 0
        for rows, columns in map(np.divmod, blocks, [side] * 4, strict=True):
            assert (np.ptp(rows) + 1) * (np.ptp(columns) + 1) == len(rows)


def test_a_prediction_depends_on_the_contexts_pixels_alone():
    torch.manual_seed(0)
    model, images = Jepa(4, 32, 2), torch.randn(1, 3, 64, 64, requires_grad=True)
    model(images, torch.tensor([[0, 6, 15]]), torch.tensor([[[1, 2], [8, 9]]])).backward()
    assert images.grad.abs().view(3, 4, 16, 4, 16).sum(dim=(0, 2, 4)).flatten().nonzero().ravel().tolist() == [0, 6, 15]
    assert all(each.grad is None for each in model.target.parameters())


def test_the_measures_of_collapse_tell_each_kind():
    healthy = torch.randn(20, 9, 16, generator=torch.Generator().manual_seed(0))
    assert measure_collapse(healthy).effective_rank > 15
    assert measure_collapse(healthy).image_share > 0.9
    assert measure_collapse(healthy[..., :1].expand(-1, -1, 16)).effective_rank == pytest.approx(1)
    assert measure_collapse(healthy[:1].expand(20, -1, -1)).image_share == pytest.approx(0)
    assert measure_collapse(healthy[:1, :1].expand(20, 9, -1)).mean_cosine == pytest.approx(1)


def test_it_learns_without_collapsing_and_its_folder_is_an_encoder(dataset, tmp_path):
    process = cli("pretrain", dataset.folder, "--steps", 200, "--width", 32, "--depth", 1, cwd=tmp_path)
    assert "200 steps on 30 images" in process.stdout
    made = compbench.pretrain(dataset, folder := tmp_path / "encoders/ijepa-shapes3d", steps=200, **SMALL)
    assert made.losses[1] < 0.9 * made.losses[0]
    assert made.after != made.before
    assert made.after.effective_rank > 8
    assert made.after.image_share > 0.2
    result = compbench.score(compbench.run(dataset, folder, "retrieval", seeds=1))
    assert result.method.startswith("ijepa-shapes3d@")
    assert result.seen > 0.33


def test_an_interrupted_run_ends_with_the_same_weights(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS_PER_CHECKPOINT", 4)
    compbench.pretrain(dataset, tmp_path / "whole", steps=10, **SMALL)
    step, done = training._step, []

    def failing_once(*arguments):
        done.append(arguments[-1])
        if len(done) == 7:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(training, "_step", failing_once)
    with pytest.raises(KeyboardInterrupt):
        compbench.pretrain(dataset, tmp_path / "resumed", steps=10, **SMALL)
    with pytest.raises(compbench.CompbenchError, match="these settings"):
        compbench.pretrain(dataset, tmp_path / "resumed", steps=11, **SMALL)
    compbench.pretrain(dataset, tmp_path / "resumed", steps=10, **SMALL)
    assert done == [*range(7), *range(4, 10)]
    assert weights(tmp_path / "resumed") == weights(tmp_path / "whole")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:9000] + bytes(9000) + data[18000:]]
)
def test_a_damaged_checkpoint_is_made_again(damage, dataset, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(training, "STEPS_PER_CHECKPOINT", 2)
    compbench.pretrain(dataset, tmp_path / "whole", steps=4, **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(training, "quietly", Mock(side_effect=KeyboardInterrupt))  # Just before the model is saved.
        with pytest.raises(KeyboardInterrupt):
            compbench.pretrain(dataset, folder := tmp_path / "resumed", steps=4, **SMALL)
    (folder / "checkpoint.pt").write_bytes(damage((folder / "checkpoint.pt").read_bytes()))
    compbench.pretrain(dataset, folder, steps=4, **SMALL)
    assert "checkpoint.pt is damaged" in caplog.text
    assert weights(folder) == weights(tmp_path / "whole")


@pytest.mark.parametrize("file", ["model.safetensors", "pretraining.json", "config.json"])
def test_a_truncated_result_is_made_again_whatever_torchs_settings(file, dataset, tmp_path):
    compbench.pretrain(dataset, tmp_path, steps=2, **SMALL)
    whole = (tmp_path / file).read_bytes()
    (tmp_path / file).write_bytes(whole[:-20])
    with torch.inference_mode(), torch.autocast("cpu"):
        compbench.pretrain(dataset, tmp_path, steps=2, **SMALL)
    assert (tmp_path / file).read_bytes() == whole


def test_it_reads_only_the_sources_of_train(dataset, tmp_path):
    bare = compbench.open_dataset(shutil.copytree(dataset.folder, tmp_path / "bare"))
    for split in ("validation", "test"):
        shutil.rmtree(bare.folder / split)
    train = bare.pairs("train")
    for entry in train.entries:
        for offset, length in entry["spans"][1:]:
            np.memmap(train.shards[entry["shard"]], np.uint8)[offset : offset + length] = 0
    for name, each in (("a", dataset), ("b", bare)):
        compbench.pretrain(each, tmp_path / name, steps=5, **SMALL)
    compbench.pretrain(dataset, tmp_path / "untrained", steps=0, **SMALL)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "untrained")


def test_a_folder_of_the_users_is_left_alone(dataset, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(compbench.CompbenchError, match="Use another --out"):
        compbench.pretrain(dataset, tmp_path, steps=0, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
