"""Running an encoder over a sample of pairs, and putting the findings together."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.companions.diagnosis.findings import Diagnosis, Discovery, Energy, Example, Findings
from compbench.baselines.companions.diagnosis.lost import FOUND_AT_IOU, box_iou, discover, mask_iou
from compbench.baselines.companions.diagnosis.outliers import summarise
from compbench.baselines.companions.diagnosis.probes import run_probes
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.features.patches import grid_side
from compbench.baselines.hardware import isolated_torch_state
from compbench.benchmark.datasets.catalog import as_dataset
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import Image, Mask, as_uint8, region_mask
from compbench.benchmark.datasets.pairs import Pairs
from compbench.benchmark.scoring.estimates import mean_over_scenes
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike
from compbench.utils.progress import progress_bar

MIN_SCENES, MAX_SCENES = 3, 1000
MAX_GRID_SIDE = 64  # LOST compares every patch with every other.
EXAMPLES = 6
BATCH_SIZE = 4
PROBED_PIXELS = 8  # Each patch is reconstructed at this many a side.


class _Encoded(NamedTuple):
    """Each is (images, patches, …), with a pair's edit after its source."""

    tokens: Tensor
    patch_embeddings: Tensor
    norms: list[Tensor]
    """The tokens' norms in each layer. A CNN's layers differ in their number of patches."""


@isolated_torch_state()
def diagnose(
    dataset: Dataset | PathLike, encoder: EncoderLike, *, scenes: int = 120, data: PathLike = "data"
) -> Diagnosis:
    """Look for artefact tokens in an encoder, and measure where the change in its tokens lies.

    Args:
        dataset: A dataset, its folder, or its name in `data`.
        encoder: Anything that `load_encoder` takes or returns.
        scenes: The number of training scenes to read. One pair of each is used, and the cells take turns.
        data: The folder of datasets.
    """
    dataset, loaded = as_dataset(dataset, data), as_encoder(encoder)
    train = dataset.pairs("train")
    sample = train.select(train.one_of_each_scene()[:scenes])
    if not MIN_SCENES <= len(sample) <= scenes <= MAX_SCENES:
        raise CompbenchError(f"a diagnosis takes {MIN_SCENES} to {MAX_SCENES:,} training scenes.")
    pairs = list(sample)
    encoded = _encode([image for pair in pairs for image in (pair.source, pair.edited)], loaded)
    side = grid_side(encoded.tokens.shape[1], loaded.name)
    layers = [summarise(layer.numpy()) for layer in encoded.norms]
    norms = encoded.norms[-1].numpy().reshape(len(pairs), 2, side, side)
    outliers, source, edited = norms > layers[-1].cutoff, encoded.tokens[::2], encoded.tokens[1::2]

    # The probes read the edits, which unlike the sources have a class: their cell.
    is_outlier, pixels = torch.from_numpy(outliers[:, 1]).flatten(1), _patch_pixels([p.edited for p in pairs], side)
    kinds = {"normal": ~is_outlier, "outlier": is_outlier}
    probes = run_probes(edited, encoded.patch_embeddings[1::2], pixels, torch.from_numpy(sample.cells), kinds, side)

    size, groups = dataset.manifest.size, [sample.metadata(n)["group"] for n in range(len(sample))]
    found = [_resized(discover(tokens.numpy(), side), size, cv2.INTER_NEAREST_EXACT) for tokens in source]
    lost = {
        name: _discovery(found, [region_mask(pair.regions, support) for pair in pairs], groups)
        for support, name in enumerate(dataset.grid.supports)
    }
    change = (edited - source).square().sum(dim=-1).view(-1, side, side).numpy()
    findings = Findings(
        dataset.name,
        loaded.label,
        len(pairs),
        len(dataset.grid.cells),
        layers,
        probes,
        lost,
        _energy(change, _coverage(sample, side), outliers[:, 0] | outliers[:, 1], groups),
    )
    examples = [
        Example(
            dataset.grid.cells[sample.cells[n]],
            pairs[n].source,
            pairs[n].edited,
            norms[n, 0],
            found[n],
            change[n],
            sample.credit(n),
        )
        for n in np.unique(np.linspace(0, min(len(pairs), findings.cells) - 1, EXAMPLES).round().astype(int)).tolist()
    ]
    return Diagnosis(findings, norms, outliers, examples)


def _encode(images: list[Image], encoder: Encoder) -> _Encoded:
    tokens, embeddings, norms = [], [], []
    with progress_bar("encoding", len(images), "images") as bar:
        for start in range(0, len(images), BATCH_SIZE):
            batch = images[start : start + BATCH_SIZE]
            states = encoder.hidden_states(batch)
            side = grid_side(states.tokens.shape[1], encoder.name)
            if side > MAX_GRID_SIDE:
                raise CompbenchError(
                    f"a diagnosis takes grids of up to {MAX_GRID_SIDE} × {MAX_GRID_SIDE} patches, and {encoder.label} "
                    f"has {side} × {side}. Choose a later layer."
                )
            patches = states.patch_embeddings
            tokens.append(states.tokens)
            embeddings.append((_patch_pixels(batch, side) - 127.5 if patches is None else patches).half())
            norms.append([layer.norm(dim=-1) for layer in states.layers])
            bar.update(len(batch))
    return _Encoded(torch.cat(tokens), torch.cat(embeddings), [torch.cat(each) for each in zip(*norms, strict=True)])


def _patch_pixels(images: list[Image], side: int) -> Tensor:
    small = torch.from_numpy(np.stack([_resized(image, side * PROBED_PIXELS, cv2.INTER_AREA) for image in images]))
    return torch.nn.functional.pixel_unshuffle(small.permute(0, 3, 1, 2), PROBED_PIXELS).flatten(2).mT.float()


def _resized(array: NDArray[np.uint8], side: int, interpolation: int) -> NDArray[np.uint8]:
    return as_uint8(cv2.resize(array, (side, side), interpolation=interpolation))


def _discovery(found: list[Mask], regions: list[Mask], groups: list[str]) -> Discovery:
    boxes, masks = (np.array(list(map(measure, found, regions))) for measure in (box_iou, mask_iou))
    return Discovery(mean_over_scenes(boxes >= FOUND_AT_IOU, groups), mean_over_scenes(masks, groups))


def _coverage(sample: Pairs, side: int) -> NDArray[np.float64]:
    """How much of each patch the edited support covers, before or after."""
    masks = (
        region_mask(pair.regions, pair.support) | region_mask(sample.edited_regions(position), pair.support)
        for position, pair in enumerate(sample)
    )
    return np.array([_resized(255 * mask, side, cv2.INTER_AREA) for mask in masks]) / 255


def _energy(
    change: NDArray[np.float32], coverage: NDArray[np.float64], outliers: NDArray[np.bool_], groups: list[str]
) -> dict[str, Energy]:
    """A patch that is an outlier in either image counts as that alone, so the three shares add up to 1."""
    shares = change / change.sum(axis=(1, 2), keepdims=True).clip(min=np.finfo(np.float32).tiny)
    parts = {"inside": coverage * ~outliers, "outside": (1 - coverage) * ~outliers, "outliers": outliers}
    return {
        name: Energy(mean_over_scenes((shares * part).sum(axis=(1, 2)), groups), float(part.mean()))
        for name, part in parts.items()
    }
