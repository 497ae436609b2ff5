"""SlotContrast."""

import json
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import adjusted_rand_score, jaccard_score

import compbench
from compbench.baselines.companions.slot_contrast import training
from compbench.baselines.companions.slot_contrast.metrics import foreground_ari, mean_best_overlap
from compbench.baselines.companions.slot_contrast.model import N_OBJECT_SLOTS, SlotModel, slot_contrast
from compbench.utils.files import pretty_json

clips = arrays(np.uint8, (2, 4, 4), elements=st.integers(0, 3), fill=st.nothing())


def coarse_colours(images):
    """Wide enough that normalising a token keeps its colour."""
    colours = torch.nn.functional.avg_pool2d(images, 8).flatten(2).mT
    return torch.cat([colours, 1 - colours], dim=-1)


@given(clips.filter(np.any), clips)
def test_the_video_measures_agree_with_scikit_learn(regions, slots):
    inside = regions > 0
    assert foreground_ari(regions, slots) == pytest.approx(adjusted_rand_score(regions[inside], slots[inside]))
    best = [
        max(jaccard_score(regions.ravel() == region, slots.ravel() == slot) for slot in np.unique(slots))
        for region in np.unique(regions[inside])
    ]
    assert mean_best_overlap(regions, slots) == pytest.approx(np.mean(best))


def test_slots_that_swap_between_frames_lose_the_video_measures():
    regions = np.array([[1, 1, 2, 2]] * 2)
    assert (foreground_ari(regions, regions), mean_best_overlap(regions, regions)) == (1, 1)
    swapped = np.array([regions[0], regions[0][::-1]])
    assert foreground_ari(regions, swapped) < 0
    assert mean_best_overlap(regions, swapped) == 1 / 3


def test_the_contrastive_loss_is_info_nce_over_the_whole_batch():
    slots = torch.randn(2, 3, 4, 5, generator=torch.Generator().manual_seed(0))
    terms = []
    for clip, frame, slot in np.ndindex(2, 2, 4):
        scores = (torch.cosine_similarity(slots[clip, frame, slot], slots[:, frame + 1], dim=-1) / 0.1).exp()
        terms.append(-math.log(scores[clip, slot] / scores.sum()))
    assert float(slot_contrast(slots)) == pytest.approx(np.mean(terms), rel=1e-4)


def test_clips_may_have_any_length_and_no_frame_sees_a_later_one():
    torch.manual_seed(0)
    model, clip = SlotModel(patches=9, channels=8).eval(), torch.randn(2, 5, 9, 8)
    masks = model.masks(clip)
    assert masks.shape == (2, 5, N_OBJECT_SLOTS, 9)
    for length in (1, 2):
        assert torch.allclose(model.masks(clip[:, :length]), masks[:, :length], atol=1e-5)
        assert all(loss.isfinite() for loss in model.losses(clip[:, :length], torch.arange(9)))
    assert not torch.allclose(model.masks(clip[:, 1:])[:, 0], masks[:, 1], atol=1e-3)


def test_training_finds_the_regions(built, monkeypatch):
    figures = {}
    for steps in (0, 150):
        monkeypatch.setattr(training, "STEPS", steps)
        evaluation = compbench.evaluate_slots(built("mujoco", scenes=40), coarse_colours, seeds=1)
        figures[steps] = json.loads(pretty_json(evaluation))["losses"]
    assert evaluation.clips == 12
    assert figures[150]["with contrast"] != figures[150]["without contrast"]
    for measure in ("fg_ari", "mbo"):
        untrained, trained = (figures[steps]["with contrast"][measure]["value"] for steps in (0, 150))
        assert trained > untrained + 0.1
