"""This module draws a pose, a viewpoint and colours for the user's model."""

import math
from random import Random

import msgspec
import mujoco
import numpy as np
from numpy.typing import NDArray

from compbench.generators.seeding import between
from compbench.generators.sources.mujoco.layout import SATURATION, VALUE
from compbench.generators.sources.mujoco.mjcf import MjcfSource, ModelShift
from compbench.generators.sources.mujoco.mjcf.parts import match_names
from compbench.generators.sources.mujoco.room import Colour, draw_colour

AZIMUTH_DEG, ELEVATION_DEG = (0.0, 360.0), (15.0, 45.0)
FITTING_DISTANCES = (0.85, 1.1)  # Relative to the distance at which a sphere around the supports fits the frame.
POSE_VARIATION = 0.5
SHIFT_AZIMUTH_DEG, SHIFT_ELEVATION_DEG, SHIFT_DISTANCE = 20, 8, 0.1  # The largest changes. The last is relative.
SHIFT_LIGHT_DEG, SHIFT_LIGHT_GAIN = 45, (0.7, 1.3)


class Shot(msgspec.Struct, frozen=True):
    """The pose, camera and colours of one scene."""

    qpos: list[float]
    azimuth_deg: float
    elevation_deg: float
    distance: float
    target: list[float]
    colours: list[Colour]
    """The colour of each region. The list is empty if the model keeps its own colours."""


def draw_shot(
    rng: Random, model: mujoco.MjModel, data: mujoco.MjData, settings: MjcfSource, labels: dict[int, int]
) -> Shot:
    """Draw a shot, and leave `data` in its pose."""
    _pose(rng, model, data, settings)
    centre, radius = _bounding_sphere(model, data, list(labels))
    if settings.look_at is not None:
        centre = data.xpos[match_names("body", settings.look_at, [model.body(n).name for n in range(model.nbody)])[0]]
    fitting = radius / math.sin(math.radians(model.vis.global_.fovy / 2))
    return Shot(
        data.qpos.round(6).tolist(),
        between(rng, *(settings.azimuth_deg or AZIMUTH_DEG)),
        between(rng, *(settings.elevation_deg or ELEVATION_DEG)),
        round(rng.uniform(*(settings.distance or [share * fitting for share in FITTING_DISTANCES])), 5),
        centre.round(5).tolist(),
        [draw_colour(rng, SATURATION, VALUE) for _ in set(labels.values()) if settings.random_colours],
    )


def draw_shift(rng: Random, shot: Shot, settings: MjcfSource) -> ModelShift:
    """Draw a camera near the shot's, and within any ranges that the recipe gives."""

    def near(value: float, step: float, limits: tuple[float, float] | None) -> float:
        low, high = sorted(limits or (-math.inf, math.inf))
        return round(rng.uniform(max(low, value - step), min(high, value + step)), 5)

    return ModelShift(
        near(shot.azimuth_deg, SHIFT_AZIMUTH_DEG, settings.azimuth_deg),
        near(shot.elevation_deg, SHIFT_ELEVATION_DEG, settings.elevation_deg),
        near(shot.distance, SHIFT_DISTANCE * shot.distance, settings.distance),
        between(rng, -SHIFT_LIGHT_DEG, SHIFT_LIGHT_DEG),
        between(rng, *SHIFT_LIGHT_GAIN),
    )


def _pose(rng: Random, model: mujoco.MjModel, data: mujoco.MjData, settings: MjcfSource) -> None:
    mujoco.mj_resetData(model, data)
    if settings.keyframe is not None:
        names = [model.key(number).name for number in range(model.nkey)]
        mujoco.mj_resetDataKeyframe(model, data, match_names("keyframe", settings.keyframe, names)[0])
    variation = POSE_VARIATION if settings.pose_variation is None else settings.pose_variation
    is_scalar = np.isin(model.jnt_type, [int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)])
    for joint in np.flatnonzero(is_scalar & (model.jnt_limited > 0)):
        place = model.jnt_qposadr[joint]
        data.qpos[place] += variation * (rng.uniform(*model.jnt_range[joint]) - data.qpos[place])
    mujoco.mj_fwdKinematics(model, data)


def _bounding_sphere(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> tuple[NDArray[np.float64], float]:
    """Return the centre and radius of a sphere around some geoms.

    Geoms of the world body, such as floors and walls, are ignored unless there are no others.
    """
    bounded = [geom for geom in geoms if model.geom_rbound[geom] > 0]
    chosen = [geom for geom in bounded if model.geom_bodyid[geom] > 0] or bounded
    if not chosen:
        return model.stat.center, model.stat.extent / 2
    places, radii = data.geom_xpos[chosen], model.geom_rbound[chosen, None]
    centre = ((places - radii).min(axis=0) + (places + radii).max(axis=0)) / 2
    return centre, float((np.linalg.norm(places - centre, axis=1) + radii[:, 0]).max())
