"""The script that a researcher would write to make the pairs, on all cores.

Usage: plain_generate.py mujoco|coco|shapes3d SCENES OUT [INPUT]
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path
from random import Random

import cv2
import numpy as np
import PIL.Image

sys.modules["torch"] = None  # webdataset would import it where it is installed, and the seconds would flatter us.
import webdataset  # noqa: E402

SIZE = 224


def edit(image, operation, rng):
    if operation == 0:
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0].astype(int) + rng.integers(30, 60)) % 180
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    if operation == 1:
        return 255 - image
    rows, columns = np.indices(image.shape[:2])
    angle = rng.uniform(0, np.pi)
    stripes = np.sin((columns * np.cos(angle) + rows * np.sin(angle)) * 2 * np.pi / rng.uniform(8, 20)) > 0
    return (0.6 * image + 0.4 * 255 * stripes[..., None]).astype(np.uint8)


def mujoco_scenes(numbers, _):
    os.environ.setdefault("MUJOCO_GL", "egl")
    import mujoco

    from compbench.generators.sources.mujoco.layout import SURFACES, draw_layout
    from compbench.generators.sources.mujoco.renderer import pose_room, room_model

    model = room_model(draw_layout(Random(0)), SIZE, textured=False)
    model.vis.quality.shadowsize = mujoco.MjModel.from_xml_string("<mujoco/>").vis.quality.shadowsize
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, SIZE, SIZE)

    def render():
        renderer.update_scene(data, "view")
        return renderer.render()

    def repaint(support, operation, rng):
        colour = model.material(SURFACES[support]).rgba[:3]
        before = colour.copy()
        colour[:] = edit((255 * before).astype(np.uint8)[None, None], operation, rng)[0, 0] / 255
        image = render()
        colour[:] = before
        return image

    for number in numbers:
        pose_room(model, data, room := draw_layout(Random(number)))
        for surface, colour in room.colours.items():
            model.material(surface).rgba[:3] = np.array(colour) / 255
        renderer.enable_segmentation_rendering()
        regions = (model.geom_matid[render()[..., 0]] + 1).astype(np.uint8)
        renderer.disable_segmentation_rendering()
        yield render(), regions, repaint


def coco_scenes(numbers, folder):
    from pycocotools.coco import COCO

    coco = COCO(Path(folder, "annotations/instances_val2017.json"))
    for info in list(coco.imgs.values())[numbers.start :: numbers.step]:
        regions = np.full((info["height"], info["width"]), 3, np.uint8)
        for annotation in sorted(coco.imgToAnns[info["id"]], key=lambda each: -each["area"]):
            regions[coco.annToMask(annotation) > 0] = 1 if annotation["category_id"] == 1 else 2
        regions = cv2.resize(regions, (SIZE, SIZE), interpolation=cv2.INTER_NEAREST)
        if np.bincount(regions.ravel(), minlength=4)[1:].min() >= 0.01 * SIZE**2:
            image = PIL.Image.open(Path(folder, "val2017", info["file_name"])).convert("RGB").resize((SIZE, SIZE))
            yield np.asarray(image), regions, None


def shapes3d_scenes(numbers, path):
    import h5py

    images, hues = h5py.File(path)["images"], np.array([0, 108, 252])
    geometries = len(images) // 1000
    for number in numbers:
        row = Random(number).randrange(len(images))
        hsv = cv2.cvtColor(images[37 * geometries + row % geometries].astype(np.float32), cv2.COLOR_RGB2HSV)
        nearest = np.abs((hsv[..., :1] - hues + 180) % 360 - 180).argmin(axis=-1)
        regions = np.where(hsv[..., 1] < 0.5, 0, nearest + 1).astype(np.uint8)
        yield cv2.resize(images[row], (SIZE, SIZE)), cv2.resize(regions, (SIZE, SIZE), interpolation=0), None


def work(source, numbers, out, given):
    scenes = {"mujoco": mujoco_scenes, "coco": coco_scenes, "shapes3d": shapes3d_scenes}[source](numbers, given)
    rng, made = np.random.default_rng(numbers.start), 0
    with webdataset.TarWriter(str(Path(out, f"{numbers.start}.tar"))) as tar:
        for image, regions, repaint in scenes:
            edits = {}
            for support, operation in np.ndindex(3, 3):
                if repaint and operation < 2:
                    edits[support, operation] = repaint(support, operation, rng)
                else:
                    inside = (regions == support + 1)[..., None]
                    edits[support, operation] = np.where(inside, edit(image, operation, rng), image)
            changes = (
                np.abs(e.astype(int) - image).max(axis=2)[regions == s + 1].mean() for (s, _), e in edits.items()
            )
            if min(changes) < 8:
                continue
            for (support, operation), edited in edits.items():
                images = {"source.png": image, "edited.png": edited, "regions.png": regions}
                tar.write(
                    {name: PIL.Image.fromarray(array) for name, array in images.items()}
                    | {"__key__": f"{made}-{support}{operation}", "support.cls": support, "operation.cls": operation}
                    | {"json": json.dumps({"scene": made})}
                )
            if (made := made + 1) == len(numbers):
                return


if __name__ == "__main__":
    source, scenes, out, given = [*sys.argv[1:], None][:4]
    Path(out).mkdir(parents=True)
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.Pool(cores) as pool:
        pool.starmap(work, [(source, range(core, int(scenes), cores), out, given) for core in range(cores)])
