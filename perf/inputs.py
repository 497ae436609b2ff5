"""Inputs of full size, made once."""

import importlib.resources
import itertools
import json
import math
import shutil
import zlib
from pathlib import Path

import cv2
import h5py
import numpy as np

import compbench

HUES = np.arange(10) / 10
SHAPES_PER_CHUNK = 15_000
TRAIN2017_IMAGES, TRAIN2017_ANNOTATIONS = 118_000, 860_000


def write_shapes3d(path: Path, scale: float) -> None:
    """480,000 images in the official order and chunk layout, shaded so that they inflate about as slowly.

    With a `scale` below 1, only that share of the 480 geometries is kept.
    """
    geometries = list(itertools.product(np.linspace(0.75, 1.25, 8), range(4), np.linspace(-30, 30, 15)))
    geometries = geometries[: math.ceil(scale * len(geometries))]
    triples = np.array(list(itertools.product(HUES, repeat=3)))
    regions = np.zeros((len(geometries), 64, 64), np.uint8)
    for mask, (size, shape, orientation) in zip(regions, geometries, strict=True):
        cv2.fillPoly(mask, [np.array([[0, 14], [63, 14 + int(orientation / 6)], [63, 63], [0, 63]])], 2)
        mask[40:] = 1
        cv2.ellipse(mask, (32, 40), (int((7 + shape) * size), int(11 * size)), 0, 0, 360, 3, -1)
    shade = np.where(regions > 0, np.random.default_rng(0).integers(240, 256, regions.shape), 255).astype(np.uint16)
    hsv = np.stack([triples * 360, np.ones_like(triples), np.full_like(triples, 255)], axis=-1).astype(np.float32)
    palettes = np.insert(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), 0, (153, 226, 249), axis=1).astype(np.uint16)
    with h5py.File(path, "w") as file:
        file["labels"] = [(*triple, *geometry) for triple in triples for geometry in geometries]
        count = len(file["labels"])
        chunks = min(count, SHAPES_PER_CHUNK), 4, 4, 1
        images = file.create_dataset("images", (count, 64, 64, 3), np.uint8, chunks=chunks, compression="gzip")
        for top, left, channel in itertools.product(range(0, 64, 4), range(0, 64, 4), range(3)):
            tile = np.s_[:, top : top + 4, left : left + 4]
            values = (palettes[..., channel].take(regions[tile], axis=1) * shade[tile] // 255).astype(np.uint8)
            for block, chunk in enumerate(values.reshape(-1, *chunks)):
                images.id.write_direct_chunk((block * len(chunk), top, left, channel), zlib.compress(chunk, 4))


def _real_coco(folder: Path) -> tuple[dict, dict[int, list[dict]]]:
    document = json.loads((folder / "annotations/instances_val2017.json").read_text())
    annotations: dict[int, list[dict]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    return document, annotations


def write_coco(out: Path, real: Path, count: int) -> None:
    """Real photographs and masks. Each copy is rolled by its own amount, so that it is no duplicate."""
    document, annotations_of = _real_coco(real)
    rng, images, annotations = np.random.default_rng(0), [], []
    for folder in ("val2017", "annotations"):
        (out / folder).mkdir(parents=True)
    for number, image in zip(range(count), itertools.cycle(document["images"])):
        pixels = cv2.imread(str(real / "val2017" / image["file_name"]))
        cv2.imwrite(str(out / f"val2017/{number}.jpg"), np.roll(pixels, rng.integers(pixels.shape[:2]), (0, 1)))
        images.append(image | {"id": number, "file_name": f"{number}.jpg"})
        annotations += [each | {"image_id": number} for each in annotations_of[image["id"]]]
    _write_document(out / "annotations/instances_val2017.json", document, images, annotations)


def write_train2017(out: Path, real: Path, scale: float) -> None:
    """As many images and annotations as train2017 has, times `scale`, repeating the real ones."""
    document, annotations_of = _real_coco(real)
    images = list(itertools.islice(itertools.cycle(document["images"]), round(scale * TRAIN2017_IMAGES)))
    annotations = [each | {"image_id": n} for n, image in enumerate(images) for each in annotations_of[image["id"]]]
    kept = np.sort(np.random.default_rng(0).permutation(len(annotations))[: round(scale * TRAIN2017_ANNOTATIONS)])
    (out / "annotations").mkdir(parents=True)
    (out / "train2017").symlink_to((real / "val2017").absolute())
    images = [image | {"id": number} for number, image in enumerate(images)]
    _write_document(out / "annotations/instances_train2017.json", document, images, [annotations[n] for n in kept])


def _write_document(path: Path, document: dict, images: list[dict], annotations: list[dict]) -> None:
    annotations = [each | {"id": number} for number, each in enumerate(annotations)]
    path.write_text(json.dumps(document | {"images": images, "annotations": annotations}, separators=(",", ":")))


def write_submissions(out: Path, data: Path, count: int, seeds: int) -> None:
    """From near chance to near perfect. Every third launders: two operations mostly share a slot."""
    dataset = compbench.open_dataset(data)
    test, rng = dataset.pairs("test"), np.random.default_rng(0)
    for number in range(count):
        submission, accuracy = compbench.Submission(dataset, f"method-{number}"), rng.uniform(0.05, 0.95)
        target = test.cells - (number % 3 == 0) * (test.operations == 1)
        for fold, seed in itertools.product(dataset.grid.cells, range(seeds)):
            cells = np.where(rng.random(len(test)) < accuracy, target, rng.integers(9, size=len(test)))
            submission.add(fold, dataset.test_ids, *np.divmod(cells, 3), seed=seed)
        submission.save(out / f"{number}.json")


def write_ant(out: Path) -> None:
    """The model and the recipe of the tutorial."""
    out.mkdir()
    shutil.copy(str(importlib.resources.files("gymnasium") / "envs/mujoco/assets/ant.xml"), out)
    tutorial = (Path(__file__).parents[1] / "docs/how-to/own-model.md").read_text("utf-8")
    (out / "ant.toml").write_text(tutorial.split("```toml")[1].split("```")[0])
