"""A plain MuJoCo script that makes a suite of furniture datasets, on all cores.

Usage: plain_furniture.py SUITE SCENES OUT

It draws and poses the rooms with compbench's own code, which favours it. The rest is as a researcher would write it:
one `mujoco.Renderer` at MuJoCo's default quality, and `webdataset.TarWriter` with PIL images.
"""

import itertools
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
import PIL.Image

sys.modules["torch"] = None  # webdataset would import it where it is installed, and the seconds would flatter us.
os.environ.setdefault("MUJOCO_GL", "egl")
import mujoco  # noqa: E402
import webdataset  # noqa: E402

import compbench  # noqa: E402
from compbench.generators.editing.edits import edit_scene  # noqa: E402
from compbench.generators.sources.mujoco.furniture import renderer  # noqa: E402


class PlainView:
    """Takes the place of compbench's `View`."""

    def __init__(self, model, size):
        default = mujoco.MjModel.from_xml_string("<mujoco/>").vis.quality
        for setting in ("shadowsize", "offsamples", "numslices", "numstacks", "numquads"):
            setattr(model.vis.quality, setting, getattr(default, setting))
        self.model, self.renderer = model, mujoco.Renderer(model, size, size)

    def show(self, data, camera):
        self.renderer.update_scene(data, camera)
        return {geom.objid: geom for geom in self.renderer.scene.geoms[: self.renderer.scene.ngeom]}

    def upload(self, texture, colours):
        self.model.texture(texture).data[..., :3] = colours
        mujoco.mjr_uploadTexture(self.model, self.renderer._mjr_context, texture)

    def frame(self):
        return self.renderer.render()

    def regions(self, labels):
        self.renderer.enable_segmentation_rendering()
        geoms = self.renderer.render()[..., 0]
        self.renderer.disable_segmentation_rendering()
        return np.array([labels.get(geom, 0) for geom in range(self.model.ngeom + 1)], np.uint8)[geoms]


def work(suite, numbers, out):
    renderer.View = PlainView
    for name in compbench.load_suite(suite).datasets:
        recipe = compbench.load_recipe(name)
        candidates = recipe.settings.open(recipe, compbench.Input()).candidates
        with webdataset.TarWriter(str(Path(out, f"{name}-{numbers.start}.tar"))) as tar:
            for candidate in itertools.islice(candidates, numbers.start, numbers.stop, numbers.step):
                scene = candidate.load()
                for cell, pair in enumerate(edit_scene(scene, candidate.key, recipe)):
                    images = {
                        "source.png": scene.image,
                        "regions.png": scene.regions,
                        "edited.png": pair.frame.image,
                        "edited_regions.png": pair.frame.regions,
                    }
                    tar.write(
                        {member: PIL.Image.fromarray(array) for member, array in images.items()}
                        | {"__key__": f"{candidate.key}-{cell}", "cell.cls": cell, "json": scene.details}
                    )


if __name__ == "__main__":
    suite, scenes, out = sys.argv[1:]
    Path(out).mkdir(parents=True)
    cores = min(len(os.sched_getaffinity(0)), int(scenes))
    with multiprocessing.Pool(cores) as pool:
        pool.starmap(work, [(suite, range(core, int(scenes), cores), out) for core in range(cores)])
