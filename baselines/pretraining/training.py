"""`pretrain`: from a dataset's training sources to a folder that `--encoder` takes."""

from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from compbench.baselines.encoders.huggingface import quietly
from compbench.baselines.hardware import choose_device, fastest_precision
from compbench.baselines.pretraining.collapse import Spread, spread_of
from compbench.baselines.pretraining.model import HEAD_WIDTH, PATCH_PX, Jepa
from compbench.baselines.pretraining.views import draw_masks, random_crop
from compbench.baselines.schedule import warm_cosine
from compbench.benchmark.catalog import as_dataset
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike, pretty_json, replacing, write_whole
from compbench.benchmark.images import Image, as_uint8, decode_image
from compbench.benchmark.pairs import Pairs
from compbench.benchmark.progress import progress_bar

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
    """Train on the source images of `train`, or go on from the checkpoint in `out`. No steps gives the random start."""
    dataset, out = as_dataset(dataset, data), Path(out)
    if not (steps >= 0 and seed >= 0 and 1 <= depth <= 64 and 0 < width <= 4096 and width % HEAD_WIDTH == 0):
        raise CompbenchError(
            f"steps and seed cannot be negative, depth is 1 to 64, and width a multiple of {HEAD_WIDTH} up to 4,096."
        )
    settings, where = Settings(dataset.fingerprint, steps, width, depth, seed), choose_device(device)
    _claim(out, settings)
    try:
        with FileLock(out / ".lock", timeout=0):
            if not (out / RESULT_FILE).exists():
                _train(dataset, settings, out, where)
            (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    except Timeout:
        raise CompbenchError(f"another run is writing {out}. Wait for it, or use another --out.") from None
    return msgspec.json.decode((out / RESULT_FILE).read_bytes(), type=Pretrained)


def _claim(out: Path, settings: Settings) -> None:
    if not (out.exists() and any(out.iterdir())):
        write_whole(out / SETTINGS_FILE, pretty_json(settings))
    elif not (out / SETTINGS_FILE).is_file() or (out / SETTINGS_FILE).read_bytes() != pretty_json(settings):
        raise CompbenchError(f"{out} is not from a run with this dataset and these settings. Use another --out.")


def _train(dataset: Dataset, settings: Settings, out: Path, device: torch.device) -> None:
    train = dataset.pairs("train")
    sources, side = train.select(train.one_of_each_scene()), max(MIN_SIDE, round(dataset.manifest.size / PATCH_PX))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = Jepa(side, settings.width, settings.depth).to(device)
    before = _measure(model, sources, side, device)
    learned = [each for each in model.parameters() if each.requires_grad]
    groups = [{"params": [each for each in learned if (each.ndim > 1) == decays]} for decays in (True, False)]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    losses: list[float] = []
    if (out / CHECKPOINT_FILE).exists():
        saved: dict[str, Any] = torch.load(out / CHECKPOINT_FILE, map_location=device)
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
