"""The sources stage supplies scenes. Each source is imported only when a recipe names it."""

from pkgutil import resolve_name

from compbench.generators.sources.interface import Source
from compbench.utils.errors import CompbenchError, unknown_name_message
from compbench.utils.plugins import import_subclass, is_import_path

SOURCES = {
    "mujoco": "compbench.generators.sources.mujoco:MujocoSource",
    "mujoco-objects": "compbench.generators.sources.mujoco:ObjectsSource",
    "furniture": "compbench.generators.sources.mujoco.furniture:FurnitureSource",
    "mjcf": "compbench.generators.sources.mujoco.mjcf:MjcfSource",
    "shapes3d": "compbench.generators.sources.shapes3d:Shapes3dSource",
    "coco": "compbench.generators.sources.coco:CocoSource",
}


def source_type(kind: str) -> type[Source]:
    """Return the class of a source, given a built-in kind or a plugin's `module:attribute`."""
    if is_import_path(kind):
        return import_subclass(kind, Source)
    if kind not in SOURCES:
        raise CompbenchError(f"{unknown_name_message('source kind', kind, SOURCES)}, or module:attribute.")
    found: type[Source] = resolve_name(SOURCES[kind])
    return found
