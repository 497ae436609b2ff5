"""This module decides which of a model's geoms are rendered."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

VIEWER_GROUPS = (0, 1, 2)  # The groups that MuJoCo renders by default.
MIN_VISUAL_SIZE = 0.5  # Relative to a body's collision geoms. Smaller visual geoms are decoration, such as eyes.


def rendered_geoms(model: mujoco.MjModel, groups: Sequence[int] | None) -> NDArray[np.bool_]:
    """Return a mask of the geoms in the given groups.

    By default these are the geoms that MuJoCo's viewer shows, apart from redundant collision geoms.
    """
    in_groups: NDArray[np.bool_] = np.isin(model.geom_group.clip(0, mujoco.mjNGROUP - 1), groups or VIEWER_GROUPS)
    return in_groups if groups else in_groups & ~redundant_collision_geoms(model)


def redundant_collision_geoms(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Return a mask of the collision geoms in group 0 whose body has visual geoms of similar size in group 1 or 2.

    That is how robosuite and URDF files give a body one shape for collisions and another for rendering.
    """
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    is_visual = ~collides & np.isin(model.geom_group, VIEWER_GROUPS[1:]) & (model.geom_rgba[:, 3] > 0)
    is_plain = collides & (model.geom_group == 0)
    stand_ins = np.zeros(model.ngeom, np.bool_)
    for body in set(model.geom_bodyid[is_visual]) & set(model.geom_bodyid[is_plain]) - {0}:
        visual, plain = (kind & (model.geom_bodyid == body) for kind in (is_visual, is_plain))
        if model.geom_rbound[visual].max() >= MIN_VISUAL_SIZE * model.geom_rbound[plain].max():
            stand_ins |= plain
    return stand_ins
