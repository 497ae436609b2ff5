"""Which of a model's geoms are drawn."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

VIEWER_GROUPS = (0, 1, 2)  # Those that MuJoCo draws by default.
MIN_VISUAL_SIZE = 0.5  # Of a body's collision geoms. Smaller visual geoms are decoration, such as eyes.


def rendered_geoms(model: mujoco.MjModel, groups: Sequence[int] | None) -> NDArray[np.bool_]:
    """Mark the geoms of these groups. By default, mark those of MuJoCo's viewer, apart from collision stand-ins."""
    in_groups: NDArray[np.bool_] = np.isin(model.geom_group.clip(0, mujoco.mjNGROUP - 1), groups or VIEWER_GROUPS)
    return in_groups if groups else in_groups & ~redundant_collision_geoms(model)


def redundant_collision_geoms(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Mark the colliding geoms of group 0 whose body has visual geoms of a similar size in group 1 or 2.

    That is how robosuite and URDF files give a body one shape to collide with and another to be seen.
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
