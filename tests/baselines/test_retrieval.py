"""Few-shot retrieval, and its captions."""

import numpy as np
import pytest
import torch

import compbench
from compbench.baselines.companions.retrieval import models
from compbench.baselines.companions.retrieval.captions import side_by_side
from helpers import cli, error_of

CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"


def blind(images):
    """Its tokens say nothing of the label."""
    noise = [torch.randn(4, 8, generator=torch.Generator().manual_seed(int(1e3 * image.sum()))) for image in images]
    return torch.stack(noise)


def placed_colours(images):
    colours = torch.nn.functional.avg_pool2d(images, 8).flatten(2).mT
    return torch.cat([0.05 * colours, torch.eye(64, device=images.device).expand(len(images), -1, -1)], dim=-1)


@pytest.fixture
def oracle(built, monkeypatch):
    """In place of the captioner, one that knows each picture's cell and keeps what it is asked."""
    dataset, prompts = built("shapes3d"), []
    pair_of_picture = {
        side_by_side(pair.source, pair.edited).tobytes(): (split, dataset.grid.cells[cell], pair.id)
        for split in ("train", "test")
        for pair, cell in zip(dataset.pairs(split), dataset.pairs(split).cells, strict=True)
    }

    class Oracle:
        def __init__(self, *_):
            pass

        def reply(self, pictures, prompt):
            prompts.append(([pair_of_picture[picture.tobytes()] for picture in pictures], prompt))
            return prompts[-1][0][-1][1].replace("-", " ") if pictures else prompt.split(": ")[1].splitlines()[0]

    monkeypatch.setattr(models, "Captioner", Oracle)
    return prompts


def retrieved(dataset, encoder=blind, **options):
    return compbench.score(compbench.run(dataset, encoder, compbench.Retrieval(**options), seeds=1, folds=["wall-hue"]))


def test_captions_are_joined_to_the_images(built, oracle):
    assert retrieved(built("shapes3d")).seen < 0.4
    assert oracle == []
    result = retrieved(built("shapes3d"), captioner="oracle", captions="plain", shots=2)
    assert result.seen > 0.7
    assert result.about["readout"] == "retrieval (2-shot, plain captions by oracle)"
    gallery = [pictures[0][1] for pictures, _ in oracle if pictures[0][0] == "train"]
    assert sorted(gallery) == sorted(2 * [cell for cell in built("shapes3d").grid.cells if cell != "wall-hue"])


@pytest.mark.parametrize(("level", "count"), [("structured", 0), ("random-references", 4), ("similar-references", 4)])
def test_references_are_other_gallery_pairs_of_different_seen_cells(level, count, built, oracle):
    retrieved(built("shapes3d"), placed_colours, captioner="oracle", captions=level, shots=3)
    assert [len(pictures) for pictures, _ in oracle] == [count + 1, 1, 0] * (24 + 54)
    own_cell_is_shown = []
    for (*references, target), prompt in oracle[::3]:
        assert len({cell for _, cell, _ in references} - {"wall-hue"}) == count
        assert all(split == "train" and pair_id != target[2] for split, _, pair_id in references)
        assert not any(word in prompt for word in ("floor", "wall", "object", "hue", "invert", "pattern"))
        own_cell_is_shown.append(target[1] in {cell for _, cell, _ in references})
    assert (np.mean(own_cell_is_shown) > 0.65) == (level == "similar-references")


def test_a_real_captioner_sees_the_picture_and_its_replies_are_kept(monkeypatch):
    monkeypatch.setattr(models, "MAX_REPLY_TOKENS", 6)
    captioner, question = models.Captioner(CAPTIONER, torch.device("cpu")), "What colour is this? Answer in one word."
    red, blue = (np.full((64, 64, 3), colour, np.uint8) for colour in ((255, 0, 0), (0, 0, 255)))
    replies = [captioner.reply([picture], question) for picture in (red, blue)]
    assert [reply.lower().strip(" .") for reply in replies] == ["red", "blue"]
    monkeypatch.setattr(captioner, "_generate", None)
    assert captioner.reply([blue], question) == replies[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shots", 4], "--shots is for --readout retrieval"),
        (["--readout", "retrieval", "--shots", 0], "at least 1"),
        (["--readout", "retrieval", "--captions", "plain"], "Name one with --captioner"),
        (["--readout", "retrieval", "--fold", "wall-hew"], "Did you mean 'wall-hue'"),
    ],
)
def test_a_bad_request_is_explained(options, message, built):
    assert message in error_of(cli("run", built("shapes3d").folder, "--encoder", "pixels", *options))
