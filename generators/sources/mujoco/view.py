"""Drawing a MuJoCo model. Call `gl.choose_backend` first."""

import os
import threading
from collections.abc import Callable, Hashable
from importlib import import_module
from typing import TypeVar

import mujoco
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.images import Image, Regions
from compbench.generators.operations import Operation

SPARE_GEOMS = 2_000  # For tendons, skins and the like.

T = TypeVar("T")

_per_thread = threading.local()  # A GL context belongs to the thread that made it.


def kept(key: Hashable, make: Callable[[], T]) -> T:
    """Renderers are kept, never closed: closing one can turn another's frames to noise."""
    renderers: dict[Hashable, T] = vars(_per_thread).setdefault("renderers", {})
    if key not in renderers:
        renderers[key] = make()
    return renderers[key]


def edited_colours(colours: NDArray[np.floating], operation: Operation) -> Image:
    """Do an operation to one colour or to a texture, given from 0 to 255."""
    swatch = np.atleast_2d(colours[..., 0]).shape
    image = colours.reshape(*swatch, 3).round().clip(0, 255).astype(np.uint8)
    return operation.checked_apply(image, np.ones(swatch, np.uint8)).reshape(colours.shape)


class View:
    """Edits are made to what `show` gives, and never to the model. So no shared material can carry one further."""

    def __init__(self, model: mujoco.MjModel, size: int) -> None:
        model.vis.global_.offwidth = model.vis.global_.offheight = size
        self._model, self._viewport = model, mujoco.MjrRect(0, 0, size, size)
        self._scene = mujoco.MjvScene(model, model.ngeom + SPARE_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False  # A mirror would show an edit far away.
        # Not `mujoco.GLContext`: a plugin may have imported MuJoCo before the back end was chosen.
        self._gl = import_module(f"mujoco.{os.environ['MUJOCO_GL']}").GLContext(size, size)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def show(self, data: mujoco.MjData, camera: mujoco.MjvCamera) -> dict[int, mujoco.MjvGeom]:
        """Set the next frame up, and give the geoms that it will draw, by their ids in the model."""
        mujoco.mjv_updateScene(self._model, data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        return self._geoms()

    def paint(self, geom: mujoco.MjvGeom, texture: int) -> None:
        """Have a texture alone give a geom its colours."""
        geom.texid, geom.rgba[:3] = texture, 1

    def upload(self, texture: int, colours: Image) -> None:
        self._model.texture(texture).data[..., :3] = colours
        self._gl.make_current()
        mujoco.mjr_uploadTexture(self._model, self._context, texture)

    def frame(self) -> Image:
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels[::-1].copy()

    def regions(self, labels: dict[int, int]) -> Regions:
        """`labels` has each support's geoms, with its value in the regions."""
        by_segment = np.zeros(self._scene.ngeom + 1, np.uint8)  # Segment 0 is empty space.
        for number, geom in self._geoms().items():
            by_segment[geom.segid + 1] = labels.get(number, 0) * (geom.segid >= 0)
        flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
        self._scene.flags[flags] = True
        segments = self.frame() @ np.array([1, 2**8, 2**16], np.int32)
        self._scene.flags[flags] = False
        regions: Regions = by_segment[segments]
        return regions

    def _geoms(self) -> dict[int, mujoco.MjvGeom]:
        drawn = self._scene.geoms[: self._scene.ngeom]
        return {geom.objid: geom for geom in drawn if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM}
