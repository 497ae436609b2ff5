"""This module renders images and regions of a MuJoCo model. Call `gl.choose_backend` before importing it."""

import threading
from collections.abc import Callable, Hashable, Mapping

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from compbench.benchmark.datasets.images import Image, Regions, as_uint8
from compbench.generators.operations import Operation
from compbench.generators.operations.operation import apply_checked
from compbench.generators.sources.mujoco.gl import gl_context

SPARE_GEOMS = 2_000  # For tendons, skins and the like.
HIDDEN_GROUP = mujoco.mjNGROUP - 1  # Geoms in this group are not rendered.
_GEOM = int(mujoco.mjtObj.mjOBJ_GEOM)
_SEGMENTATION = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]


_per_thread = threading.local()  # A GL context belongs to the thread that made it.


def cached_renderer[T](key: Hashable, make: Callable[[], T]) -> T:
    """Return this thread's renderer for `key`, and create it with `make` the first time.

    Renderers are never closed, because closing one can turn another's frames into noise.
    """
    renderers: dict[Hashable, T] = vars(_per_thread).setdefault("renderers", {})
    if key not in renderers:
        renderers[key] = make()
    return renderers[key]


def edited_colours(colours: NDArray[np.floating], operation: Operation) -> Image:
    """Apply an operation to one colour or to a texture, with values from 0 to 255."""
    swatch = np.atleast_2d(colours[..., 0]).shape
    image = colours.reshape(*swatch, 3).round().clip(0, 255).astype(np.uint8)
    return apply_checked(operation, image, np.ones(swatch, np.uint8)).reshape(colours.shape)


class View:
    """An offscreen renderer of one model.

    Edits are made to the geoms that `show` returns and never to the model, so a shared material cannot spread an edit
    to another region.
    """

    def __init__(self, model: mujoco.MjModel, size: int) -> None:
        model.vis.global_.offwidth = model.vis.global_.offheight = size
        self._model, self._viewport = model, mujoco.MjrRect(0, 0, size, size)
        self._scene = mujoco.MjvScene(model, model.ngeom + SPARE_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False  # A mirror would show an edit far away.
        self._gl = gl_context(size)
        self._gl.make_current()
        self._context = self._make_context()
        # Multisampling would blend the ids of neighbouring geoms, so regions have a plain buffer of their own.
        quality = model.vis.quality
        saved = quality.offsamples, quality.shadowsize
        quality.offsamples = quality.shadowsize = 0
        self._region_context = self._make_context()
        quality.offsamples, quality.shadowsize = saved
        self._shown: dict[int, mujoco.MjvGeom] = {}

    def show(self, data: mujoco.MjData, camera: mujoco.MjvCamera) -> dict[int, mujoco.MjvGeom]:
        """Set up the next frame, and return the geoms that it will render, by their ids in the model."""
        mujoco.mjv_updateScene(self._model, data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        drawn = self._scene.geoms[: self._scene.ngeom]
        self._shown = {geom.objid: geom for geom in drawn if geom.objtype == _GEOM}
        return self._shown

    @property
    def lights(self) -> list[mujoco.MjvLight]:
        """The lights of the next frame."""
        return list(self._scene.lights[: self._scene.nlight])

    def paint(self, geom: mujoco.MjvGeom, texture: int) -> None:
        """Give a geom a texture, with no tint."""
        geom.texid, geom.rgba[:3] = texture, 1

    def upload(self, texture: int, colours: Image) -> None:
        """Replace the pixels of a texture."""
        self._model.texture(texture).data[..., :3] = colours
        self._gl.make_current()
        mujoco.mjr_uploadTexture(self._model, self._context, texture)

    def frame(self) -> Image:
        """Render the image that `show` has set up."""
        return self._render(self._context)

    def regions(self, labels: Mapping[int, int]) -> Regions:
        """Render the regions of the frame. `labels` gives the region value of each geom that has one, by its id."""
        by_segment = np.zeros(self._scene.ngeom + 1, np.uint8)  # Segment 0 is empty space.
        for number, geom in self._shown.items():
            if (segment := geom.segid) >= 0:
                by_segment[segment + 1] = labels.get(number, 0)
        self._scene.flags[_SEGMENTATION] = True
        colours = self._render(self._region_context)
        self._scene.flags[_SEGMENTATION] = False
        segments = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
        return as_uint8(by_segment.take(segments))

    def _make_context(self) -> mujoco.MjrContext:
        return mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)

    def _render(self, context: mujoco.MjrContext) -> Image:
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        mujoco.mjr_render(self._viewport, self._scene, context)
        mujoco.mjr_readPixels(pixels, None, self._viewport, context)
        return pixels[::-1].copy()
