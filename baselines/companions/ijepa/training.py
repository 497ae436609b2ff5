"""`pretrain`: training I-JEPA on a dataset's source images, and saving a folder that `load_encoder` takes."""

import logging
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
import safetensors
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from compbench.baselines.companions.ijepa.collapse import CollapseMetrics, measure_collapse
from compbench.baselines.companions.ijepa.model import HEAD_WIDTH, PATCH_PX, Jepa
from compbench.baselines.companions.ijepa.sampling import draw_masks, random_crop
from compbench.baselines.companions.schedule import warmup_cosine
from compbench.baselines.encoders.repository import quietly
from compbench.baselines.hardware import choose_device, fastest_precision, isolated_torch_state
from compbench.benchmark.datasets.catalog import as_dataset
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import Image, as_uint8, decode_image
from compbench.benchmark.datasets.pairs import Pairs
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike, atomic_path, pretty_json, write_atomically
from compbench.utils.progress import progress_bar

logger = logging.getLogger(__name__)

BATCH_SIZE = 16
LEARNING_RATE = 1e-3
WEIGHT_DECAY, MOMENTUM = (0.04, 0.4), (0.996, 1.0)  # Each rises linearly over training.
STEPS_PER_CHECKPOINT = 100
MEASURED_IMAGES = 64
MIN_SIDE = 4
MAX_DEPTH, MAX_WIDTH = 64, 4096
SETTINGS_FILE, CHECKPOINT_FILE, RESULT_FILE = "settings.json", "checkpoint.pt", "pretraining.json"


class Settings(msgspec.Struct, frozen=True):
    """The settings of a run, which must be the same for it to be resumed. `fingerprint` is the dataset's."""

    fingerprint: str
    steps: int
    width: int
    depth: int
    seed: int


class Pretrained(msgspec.Struct, frozen=True):
    """The result of `pretrain`.

    Attributes:
        settings: The settings of the run.
        images: The number of training images.
        losses: The mean loss over the steps between each two checkpoints.
        before: The measures of collapse before training.
        after: The same measures after training.
    """

    settings: Settings
    images: int
    losses: list[float]
    before: CollapseMetrics
    after: CollapseMetrics


@isolated_torch_state()
def pretrain(
    dataset: Dataset | PathLike,
    out: PathLike,
    *,
    steps: int = 1500,
    width: int = 128,
    depth: int = 4,
    seed: int = 0,
    data: PathLike = "data",
    device: str | None = None,
) -> Pretrained:
    """Pretrain a small ViT with I-JEPA on the source images of `train`, or resume from the checkpoint in `out`.

    Args:
        dataset: A dataset, its folder, or its name in `data`.
        out: The folder to write, which can then be passed to `load_encoder`.
        steps: The number of batches of 16 images. With 0, the untrained model is saved.
        width: The ViT's number of channels, a multiple of 32.
        depth: The ViT's number of blocks.
        seed: The seed of the initial weights, the crops and the masks.
        data: The folder that holds the datasets.
        device: A torch device, such as `cpu` or `cuda:1`. The default is a GPU if there is one.

    Returns:
        A record with the run's `settings`, its number of `images`, its `losses`, and measures of representation
        collapse `before` and `after` training.

    Raises:
        CompbenchError: A setting is out of range, or `out` holds anything but a run with the same settings.
    """
    dataset, out = as_dataset(dataset, data), Path(out)
    if not (
        steps >= 0 and seed >= 0 and 1 <= depth <= MAX_DEPTH and 0 < width <= MAX_WIDTH and width % HEAD_WIDTH == 0
    ):
        raise CompbenchError(
            f"steps and seed must not be negative, depth must be from 1 to {MAX_DEPTH}, "
            f"and width must be a multiple of {HEAD_WIDTH} up to {MAX_WIDTH:,}."
        )
    settings, chosen_device = Settings(dataset.fingerprint, steps, width, depth, seed), choose_device(device)
    _prepare_folder(out, settings)
    try:
        with FileLock(out / ".lock", timeout=0):
            if not _is_finished(out):
                _train(dataset, settings, out, chosen_device)
            (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    except Timeout:
        raise CompbenchError(f"another run is writing {out}. Wait for it, or use another --out.") from None
    return msgspec.json.decode((out / RESULT_FILE).read_bytes(), type=Pretrained)


def _prepare_folder(out: Path, settings: Settings) -> None:
    """Record the settings in an empty folder, or check that a folder in use has the same ones."""
    if out.is_file():
        raise CompbenchError(f"{out} is a file. Give the name of a folder.")
    if not (out.exists() and any(out.iterdir())):
        write_atomically(out / SETTINGS_FILE, pretty_json(settings))
    elif not (out / SETTINGS_FILE).is_file() or (out / SETTINGS_FILE).read_bytes() != pretty_json(settings):
        raise CompbenchError(f"{out} is not from a run with this dataset and these settings. Use another --out.")


def _is_finished(out: Path) -> bool:
    """Return whether the folder holds an intact model and result. Damaged ones can be made again by training."""
    try:
        msgspec.json.decode((out / RESULT_FILE).read_bytes(), type=Pretrained)
        for file in ("config.json", "preprocessor_config.json"):
            msgspec.json.decode((out / file).read_bytes())
        with safetensors.safe_open(out / "model.safetensors", "pt"):
            return True
    except FileNotFoundError, msgspec.DecodeError, safetensors.SafetensorError:
        return False


def _read_checkpoint(path: Path, device: torch.device) -> dict[str, Any] | None:
    """Return the saved training state, or None if it is missing or damaged."""
    if not path.exists():
        return None
    # torch.load does not verify the checksums in its archives.
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            return dict(torch.load(path, map_location=device, weights_only=True))
    logger.warning("%s is damaged, so pretraining starts again from its first step.", path)
    return None


def _train(dataset: Dataset, settings: Settings, out: Path, device: torch.device) -> None:
    train = dataset.pairs("train")
    sources, side = train.select(train.one_per_scene()), max(MIN_SIDE, round(dataset.manifest.size / PATCH_PX))
    torch.default_generator.manual_seed(settings.seed)
    model = Jepa(side, settings.width, settings.depth).to(device)
    before = _measure(model, sources, side, device)
    learned = [each for each in model.parameters() if each.requires_grad]
    groups = [{"params": [each for each in learned if (each.ndim > 1) == decays]} for decays in (True, False)]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    losses: list[float] = []
    if saved := _read_checkpoint(out / CHECKPOINT_FILE, device):
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        losses = saved["losses"]

    starts = range(0, settings.steps, STEPS_PER_CHECKPOINT)[len(losses) :]
    with progress_bar("pretraining", max(0, settings.steps - starts.start), "steps") as bar:
        for start in starts:
            step_losses = []
            for step in range(start, min(start + STEPS_PER_CHECKPOINT, settings.steps)):
                step_losses.append(_step(model, optimiser, sources, side, settings, step))
                bar.update()
            losses.append(float(torch.stack(step_losses).mean()))
            with atomic_path(out / CHECKPOINT_FILE) as temporary, temporary.open("wb") as file:
                torch.save({"model": model.state_dict(), "optimiser": optimiser.state_dict(), "losses": losses}, file)

    with quietly():
        model.target.save_pretrained(out)
    write_atomically(out / "preprocessor_config.json", pretty_json({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    after = _measure(model, sources, side, device)
    write_atomically(out / RESULT_FILE, pretty_json(Pretrained(settings, len(sources), losses, before, after)))


def _step(
    model: Jepa, optimiser: torch.optim.Optimizer, sources: Pairs, side: int, settings: Settings, step: int
) -> Tensor:
    """Take one training step. Its randomness is seeded by its number, so resuming a run does not change the result."""
    rng, progress, device = np.random.default_rng([settings.seed, step]), step / settings.steps, model.positions.device
    crops = [
        random_crop(rng, _source(sources, int(n)), side * PATCH_PX) for n in rng.integers(len(sources), size=BATCH_SIZE)
    ]
    masks = (torch.from_numpy(patches).to(device) for patches in draw_masks(rng, side, BATCH_SIZE))
    with torch.autocast(device.type, torch.bfloat16, fastest_precision(device) == "bfloat16"):
        loss: Tensor = model(_as_batch(crops, device), *masks)
    for group in optimiser.param_groups:
        group["lr"] = LEARNING_RATE * warmup_cosine(step, settings.steps)
    optimiser.param_groups[0]["weight_decay"] = float(np.interp(progress, (0, 1), WEIGHT_DECAY))
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
    model.update_target(float(np.interp(progress, (0, 1), MOMENTUM)))
    return loss.detach().float()


@torch.no_grad()
def _measure(model: Jepa, sources: Pairs, side: int, device: torch.device) -> CollapseMetrics:
    shape = (side * PATCH_PX,) * 2
    images = [as_uint8(cv2.resize(_source(sources, n), shape)) for n in range(min(MEASURED_IMAGES, len(sources)))]
    return measure_collapse(
        torch.cat([model.target(part).last_hidden_state for part in torch.split(_as_batch(images, device), BATCH_SIZE)])
    )


def _source(sources: Pairs, position: int) -> Image:
    return decode_image(sources.read_bytes(position, "source.png")[0])


def _as_batch(images: list[Image], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 127.5 - 1
