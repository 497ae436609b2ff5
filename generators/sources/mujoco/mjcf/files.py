"""This module loads the user's model, and identifies the files that it is made from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from compbench.utils.errors import CompbenchError
from compbench.utils.files import checksum, digest

_ASSET_ARRAYS = ("mesh_vert", "mesh_face", "mesh_texcoord", "tex_data", "hfield_data", "skin_vert", "flex_vert")


def load_model(path: Path) -> mujoco.MjModel:
    """Load and compile a model."""
    with _load_errors(path):
        return mujoco.MjModel.from_xml_path(str(path))


def load_spec(path: Path) -> mujoco.MjSpec:
    """Load a model as an editable specification.

    `MjSpec` chooses its parser by the file's extension, so the file is passed under a name that ends in .xml.
    """
    alias = f"{path}.compbench.xml"
    with _load_errors(path):
        return mujoco.MjSpec.from_file(alias, include={alias: path.read_bytes()})


def content_digest(path: Path, model: mujoco.MjModel) -> str:
    """Return a digest of a model's file and of all that it includes, whatever their paths and line endings."""
    with _load_errors(path):
        # Neither list is complete: the first lacks a URDF's meshes and can misplace assets, and the second has no XML.
        names = [path, *mujoco.mju_getXMLDependencies(str(path)), *filter(None, model.paths.decode().split("\0"))]
        files = {(path.parent / name).resolve() for name in names}
        found = set(filter(Path.is_file, files))
        parts = sorted(
            digest(file.read_bytes().splitlines())
            if file.suffix == ".xml" or file == path.resolve()
            else checksum(file)
            for file in found
        )
    if {file.name for file in files} - {file.name for file in found}:
        # MuJoCo does not say where it found an asset. The arrays cover it, though they can vary with MuJoCo's version.
        parts.append(digest([getattr(model, name).tobytes() for name in _ASSET_ARRAYS]))
    return digest(parts)


@contextmanager
def _load_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, mujoco.FatalError) as error:
        raise CompbenchError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}") from None
