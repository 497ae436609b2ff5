"""The `standard` readout. test_readouts.py checks, for every readout, that a held-out cell stays out."""

import numpy as np
import pytest
import torch

import compbench
from compbench.baselines.readouts.standard.matching import changed_tokens
from helpers import train_briefly


def tokens_of(side, channels=64):
    return torch.randn(1, side * side, channels, generator=torch.Generator().manual_seed(side))


def edited(source, side, shift):
    """Replace a block of 2 × 2 tokens, and then move the camera by whole patches."""
    grid = source.clone().view(1, side, side, -1)
    grid[:, 5:7, 5:7] = tokens_of(2)[0].view(2, 2, -1)
    return grid.roll(shift, dims=(1, 2)).flatten(1, 2)


def share_on_the_edit(source, selected, side):
    """Of the salience in the source's half of the kept tokens."""
    half = selected.tokens.shape[1] // 2
    places = (selected.tokens[0, :half] @ source[0].T).argmax(dim=1)
    is_edited = torch.isin(places // side, torch.tensor([5, 6])) & torch.isin(places % side, torch.tensor([5, 6]))
    return float(selected.salience[0, :half][is_edited].sum() / selected.salience[0, :half].sum())


@pytest.mark.parametrize("shift", [(0, 0), (1, -2), (-2, 0)])
def test_matching_finds_the_edit_wherever_the_camera_moved(shift):
    source = tokens_of(16)
    assert share_on_the_edit(source, changed_tokens(source, edited(source, 16, shift)), 16) > 0.8
    unmatched = share_on_the_edit(source, changed_tokens(source, edited(source, 16, shift), match=False), 16)
    assert unmatched > 0.8 if shift == (0, 0) else unmatched < 0.2


@pytest.mark.parametrize("side", [2, 7, 14, 56])
def test_any_grid_and_blank_tokens_give_finite_values(side):
    for source in (tokens_of(side, 5), torch.zeros(1, side * side, 5)):
        assert all(each.isfinite().all() for each in changed_tokens(source, source.expand(2, -1, -1).clone()))


@pytest.fixture(scope="module")
def rooms(built):
    return built("furniture", size=96)


def test_every_encoder_is_read_at_two_thirds_of_its_depth(rooms, monkeypatch):
    train_briefly(monkeypatch, 2)

    def stages(images):
        return [torch.nn.functional.avg_pool2d(images, 2**stage * 2) for stage in range(5)]

    about = compbench.run(rooms, stages, seeds=1, folds=["chair-move"]).about
    assert (about["readout"], about["layer"]) == ("standard", 3)


def test_the_source_only_control_cannot_tell_a_scenes_pairs_apart(rooms, monkeypatch):
    train_briefly(monkeypatch, 20)
    scenes = rooms.pairs("test").scenes
    for name, is_blind in (("source-only", True), ("standard", False)):
        submission = compbench.run(rooms, "pixels", name, seeds=1, folds=["chair-move"])
        (fit,) = submission.fits
        n_distinct = np.unique([scenes, fit.support.codes, fit.operation.codes], axis=1).shape[1]
        assert (n_distinct == len(set(scenes))) == is_blind
