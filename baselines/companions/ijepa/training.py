"""`pretrain`: from a dataset's training sources to a folder that `--encoder` takes."""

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

from compbench.baselines.companions.ijepa.collapse import Spread, spread_of
from compbench.baselines.companions.ijepa.model import HEAD_WIDTH, PATCH_PX, Jepa
from compbench.baselines.companions.ijepa.views import draw_masks, random_crop
from compbench.baselines.companions.schedule import warm_cosine
from compbench.baselines.encoders.repository import quietly
from compbench.baselines.hardware import choose_device, fastest_precision, isolated_torch_state
from compbench.benchmark.datasets.catalog import as_dataset
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.images import Image, as_uint8, decode_image
from compbench.benchmark.datasets.pairs import Pairs
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike, pretty_json, replacing, write_whole
from compbench.utils.progress import progress_bar

logger = logging.getLogger(__name__)

BATCH = 16
LEARNING_RATE = 1e-3
WEIGHT_DECAY = (0.04, 0.4)
MOMENTUM = (0.996, 1.0)
STEPS_PER_CHECKPOINT = 100
MEASURED_IMAGES = 64
MIN_SIDE = 4
SETTINGS_FILE, CHECKPOINT_FILE, RESULT_FILE = "settings.json", "checkpoint.pt", "pretraining.json"


class Settings(msgspec.Struct, frozen=True):
    fingerprint: str
    steps: int
    width: int
    depth: int
    seed: int


class Pretrained(msgspec.Struct, frozen=True):
    settings: Settings
    images: int
    losses: list[float]
    """The mean over each stretch between checkpoints."""
    before: Spread
    after: Spread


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
        out: The folder to write, which `load_encoder` then takes.
        steps: The number of batches of 16 images. With 0, the untrained model is saved.
        width: The ViT's number of channels, a multiple of 32.
        depth: Its number of blocks.
        seed: Sets the initial weights, the crops and the masks.
        data: The folder of datasets.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
    """
    dataset, out = as_dataset(dataset, data), Path(out)
    if not (steps >= 0 and seed >= 0 and 1 <= depth <= 64 and 0 < width <= 4096 and width % HEAD_WIDTH == 0):
        raise CompbenchError(
            f"steps and seed cannot be negative, depth is 1 to 64, and width a multiple of {HEAD_WIDTH} up to 4,096."
        )
    settings, where = Settings(dataset.fingerprint, steps, width, depth, seed), choose_device(device)
    _claim(out, settings)
    try:
        with FileLock(out / ".lock", timeout=0):
            if not _is_finished(out):
                _train(dataset, settings, out, where)
            (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    except Timeout:
        raise CompbenchError(f"another run is writing {out}. Wait for it, or use another --out.") from None
    return msgspec.json.decode((out / RESULT_FILE).read_bytes(), type=Pretrained)


def _claim(out: Path, settings: Settings) -> None:
    if out.is_file():
        raise CompbenchError(f"{out} is a file. Give the name of a folder.")
    if not (out.exists() and any(out.iterdir())):
        write_whole(out / SETTINGS_FILE, pretty_json(settings))
    elif not (out / SETTINGS_FILE).is_file() or (out / SETTINGS_FILE).read_bytes() != pretty_json(settings):
        raise CompbenchError(f"{out} is not from a run with this dataset and these settings. Use another --out.")


def _is_finished(out: Path) -> bool:
    """Whether the folder holds a whole model and result. Damaged ones are made again, as training is repeatable."""
    try:
        msgspec.json.decode((out / RESULT_FILE).read_bytes(), type=Pretrained)
        for file in ("config.json", "preprocessor_config.json"):
            msgspec.json.decode((out / file).read_bytes())
        with safetensors.safe_open(out / "model.safetensors", "pt"):
            return True
    except (FileNotFoundError, msgspec.DecodeError, safetensors.SafetensorError):
        return False


def _read_checkpoint(path: Path, device: torch.device) -> dict[str, Any] | None:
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
    sources, side = train.select(train.one_of_each_scene()), max(MIN_SIDE, round(dataset.manifest.size / PATCH_PX))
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
            stretch = []
            for step in range(start, min(start + STEPS_PER_CHECKPOINT, settings.steps)):
                stretch.append(_step(model, optimiser, sources, side, settings, step))
                bar.update()
            losses.append(float(torch.stack(stretch).mean()))
            with replacing(out / CHECKPOINT_FILE) as temporary, temporary.open("wb") as file:
                torch.save({"model": model.state_dict(), "optimiser": optimiser.state_dict(), "losses": losses}, file)

    with quietly():
        model.target.save_pretrained(out)
    write_whole(out / "preprocessor_config.json", pretty_json({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    after = _measure(model, sources, side, device)
    write_whole(out / RESULT_FILE, pretty_json(Pretrained(settings, len(sources), losses, before, after)))


def _step(
    model: Jepa, optimiser: torch.optim.Optimizer, sources: Pairs, side: int, settings: Settings, step: int
) -> Tensor:
    """All its randomness comes from its own number, so a run that is resumed equals one that is not."""
    rng, progress, device = np.random.default_rng([settings.seed, step]), step / settings.steps, model.positions.device
    crops = [random_crop(rng, _source(sources, n), side * PATCH_PX) for n in rng.integers(len(sources), size=BATCH)]
    masks = (torch.from_numpy(patches).to(device) for patches in draw_masks(rng, side, BATCH))
    with torch.autocast(device.type, torch.bfloat16, fastest_precision(device) == "bfloat16"):
        loss: Tensor = model(_as_batch(crops, device), *masks)
    for group in optimiser.param_groups:
        group["lr"] = LEARNING_RATE * warm_cosine(step, settings.steps)
    optimiser.param_groups[0]["weight_decay"] = float(np.interp(progress, (0, 1), WEIGHT_DECAY))
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
    model.follow(float(np.interp(progress, (0, 1), MOMENTUM)))
    return loss.detach().float()


@torch.no_grad()
def _measure(model: Jepa, sources: Pairs, side: int, device: torch.device) -> Spread:
    shape = (side * PATCH_PX,) * 2
    images = [as_uint8(cv2.resize(_source(sources, n), shape)) for n in range(min(MEASURED_IMAGES, len(sources)))]
    return spread_of(
        torch.cat([model.target(part).last_hidden_state for part in torch.split(_as_batch(images, device), BATCH)])
    )


def _source(sources: Pairs, position: int) -> Image:
    return decode_image(sources.stored(position, "source.png")[0])


def _as_batch(images: list[Image], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 127.5 - 1
