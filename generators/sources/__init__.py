"""Scene sources. Each is imported only when a recipe names it."""

from pkgutil import resolve_name

from compbench.benchmark.errors import CompbenchError, unknown_name
from compbench.generators.scene import Source

SOURCES = {
    "mujoco": "compbench.generators.sources.mujoco:MujocoSource",
    "shapes3d": "compbench.generators.sources.shapes3d:Shapes3dSource",
    "coco": "compbench.generators.sources.coco:CocoSource",
}


def source_type(kind: str) -> type[Source]:
    if kind not in SOURCES:
        raise CompbenchError(unknown_name("source kind", kind, SOURCES))
    found: type[Source] = resolve_name(SOURCES[kind])
    return found
