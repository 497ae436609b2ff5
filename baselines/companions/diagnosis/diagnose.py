"""`diagnose`: running an encoder on a sample of pairs, and measuring its tokens."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from compbench.baselines.companions.diagnosis.findings import Diagnosis, Discovery, Energy, Example, Findings
from compbench.baselines.companions.diagnosis.lost import CORLOC_THRESHOLD, box_iou, discover, mask_iou
from compbench.baselines.companions.diagnosis.outliers import summarise_norms
from compbench.baselines.companions.diagnosis.probes import run_probes
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.encoders.encoder import Encoder
from compbench.baselines.encoders.layout import grid_side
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
N_EXAMPLES = 6
BATCH_SIZE = 4
PROBED_PATCH_PX = 8  # The pixel probe reconstructs each patch at this size.


class _Encoded(NamedTuple):
    """The encoder's outputs for images that alternate between a source and its edit.

    Attributes:
        tokens: The chosen layer's tokens, of shape (images, patches, channels).
        patch_embeddings: A ViT's patch embeddings, or else each patch's centred pixels.
        norms: Each layer's token norms, of shape (images, patches). A CNN's layers differ in their number of patches.
    """

    tokens: Tensor
    patch_embeddings: Tensor
    norms: list[Tensor]


@isolated_torch_state()
def diagnose(
    dataset: Dataset | PathLike, encoder: EncoderLike, *, scenes: int = 120, data: PathLike = "data"
) -> Diagnosis:
    """Look for high-norm artefact tokens in an encoder, and measure where an edit changes its tokens.

    Args:
        dataset: A dataset, its folder, or its name in `data`.
        encoder: Anything that `load_encoder` takes or returns.
        scenes: The most training scenes to read, from 3 to 1,000. One pair of each is used, spread over the cells.
        data: The folder that holds the datasets.

    Returns:
        A diagnosis, which `write_diagnosis` turns into a page. Its `findings` have the token norms of the `layers`, the
        linear `probes`, object discovery with `lost`, and the shares of the change's `energy`.

    Raises:
        CompbenchError: The number of scenes is out of range, or the grid has more than 64 × 64 patches.

    Example:
        >>> findings = compbench.diagnose("mujoco", "pixels", scenes=4).findings
        >>> findings.scenes, list(findings.energy)
        (4, ['inside', 'outside', 'outliers'])
    """
    dataset, loaded = as_dataset(dataset, data), as_encoder(encoder)
    train = dataset.pairs("train")
    sample = train.select(train.one_per_scene()[:scenes])
    if not MIN_SCENES <= len(sample) <= scenes <= MAX_SCENES:
        raise CompbenchError(f"a diagnosis needs from {MIN_SCENES} to {MAX_SCENES:,} training scenes.")
    pairs = list(sample)
    encoded = _encode([image for pair in pairs for image in (pair.source, pair.edited)], loaded)
    side = grid_side(encoded.tokens.shape[1], loaded.name)
    layers = [summarise_norms(layer.numpy()) for layer in encoded.norms]
    norms = encoded.norms[-1].numpy().reshape(len(pairs), 2, side, side)
    outliers = norms > layers[-1].cutoff
    source, edited = encoded.tokens[::2], encoded.tokens[1::2]  # (pairs, patches, channels)

    # The probes read the edited images, because only those have a class to predict: their cell.
    is_outlier, pixels = torch.from_numpy(outliers[:, 1]).flatten(1), _patch_pixels([p.edited for p in pairs], side)
    kinds = {"normal": ~is_outlier, "outlier": is_outlier}
    probes = run_probes(edited, encoded.patch_embeddings[1::2], pixels, torch.from_numpy(sample.cells), kinds, side)

    size, groups = dataset.manifest.size, [sample.metadata(n)["group"] for n in range(len(sample))]
    discovered = [_resized(discover(tokens.numpy(), side), size, cv2.INTER_NEAREST_EXACT) for tokens in source]
    lost = {
        name: _discovery(discovered, [region_mask(pair.regions, support) for pair in pairs], groups)
        for support, name in enumerate(dataset.grid.supports)
    }
    change = (edited - source).square().sum(dim=-1).view(-1, side, side).numpy()  # ‖Δz‖²: (pairs, rows, columns)
    findings = Findings(
        dataset.name,
        loaded.display_name,
        len(pairs),
        len(dataset.grid.cells),
        layers,
        probes,
        lost,
        _energy(change, _coverage(sample, side), outliers[:, 0] | outliers[:, 1], groups),
    )
    shown = np.unique(np.linspace(0, min(len(pairs), findings.cells) - 1, N_EXAMPLES).round().astype(int))
    examples = [
        Example(
            dataset.grid.cells[sample.cells[n]],
            pairs[n].source,
            pairs[n].edited,
            norms[n, 0],
            discovered[n],
            change[n],
            sample.credit(n),
        )
        for n in shown.tolist()
    ]
    return Diagnosis(findings, norms, outliers, examples)


def _encode(images: list[Image], encoder: Encoder) -> _Encoded:
    tokens, embeddings, norms = [], [], []
    with progress_bar("encoding", len(images), "images") as bar:
        for batch in itertools.batched(images, BATCH_SIZE, strict=False):
            states = encoder.hidden_states(batch)
            side = grid_side(states.tokens.shape[1], encoder.name)
            if side > MAX_GRID_SIDE:
                raise CompbenchError(
                    f"a diagnosis takes grids of up to {MAX_GRID_SIDE} × {MAX_GRID_SIDE} patches, "
                    f"and {encoder.display_name} has {side} × {side}. Choose a later layer."
                )
            patches = states.patch_embeddings
            tokens.append(states.tokens)
            embeddings.append((_patch_pixels(batch, side) - 127.5 if patches is None else patches).half())
            norms.append([layer.norm(dim=-1) for layer in states.layers])
            bar.update(len(batch))
    return _Encoded(torch.cat(tokens), torch.cat(embeddings), [torch.cat(each) for each in zip(*norms, strict=True)])


def _patch_pixels(images: Sequence[Image], side: int) -> Tensor:
    """Return each patch's pixels from 0 to 255, of shape (images, patches, 3 × PROBED_PATCH_PX²)."""
    small = torch.from_numpy(np.stack([_resized(image, side * PROBED_PATCH_PX, cv2.INTER_AREA) for image in images]))
    return torch.nn.functional.pixel_unshuffle(small.permute(0, 3, 1, 2), PROBED_PATCH_PX).flatten(2).mT.float()


def _resized(array: NDArray[np.uint8], side: int, interpolation: int) -> NDArray[np.uint8]:
    return as_uint8(cv2.resize(array, (side, side), interpolation=interpolation))


def _discovery(discovered: list[Mask], regions: list[Mask], groups: list[str]) -> Discovery:
    """Score LOST's masks against one support's regions."""
    boxes, masks = (np.array(list(map(measure, discovered, regions, strict=True))) for measure in (box_iou, mask_iou))
    return Discovery(mean_over_scenes(boxes >= CORLOC_THRESHOLD, groups), mean_over_scenes(masks, groups))


def _coverage(sample: Pairs, side: int) -> NDArray[np.float64]:
    """Return the fraction of each patch that the edited support covers in either image: (pairs, rows, columns)."""
    masks = (
        region_mask(pair.regions, pair.support) | region_mask(sample.edited_regions(position), pair.support)
        for position, pair in enumerate(sample)
    )
    return np.array([_resized(255 * mask, side, cv2.INTER_AREA) for mask in masks]) / 255


def _energy(
    change: NDArray[np.float32], coverage: NDArray[np.float64], outliers: NDArray[np.bool_], groups: list[str]
) -> dict[str, Energy]:
    """Split ‖Δz‖² among the edited region, the rest of the image and the outliers.

    The arrays have the shape (pairs, rows, columns). An outlier counts only as an outlier, so the shares add up to 1.
    """
    shares = change / change.sum(axis=(1, 2), keepdims=True).clip(min=np.finfo(np.float32).tiny)
    parts = {"inside": coverage * ~outliers, "outside": (1 - coverage) * ~outliers, "outliers": outliers}
    return {
        name: Energy(mean_over_scenes((shares * part).sum(axis=(1, 2)), groups), float(part.mean()))
        for name, part in parts.items()
    }
