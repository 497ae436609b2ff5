"""Naming local models in files that will be published."""

import os
from pathlib import Path

from compbench.utils.files import PathLike, digest


def public_name(model: PathLike) -> str:
    """Return a name that tells a local file or folder from others without revealing where on the machine it is.

    That is its path from the current folder. If it lies elsewhere, it is its last part and a short hash of its path.
    Anything that is not a local path, such as a Hub name, is returned unchanged.
    """
    if not Path(model).exists():
        return os.fspath(model)
    path, here = Path(os.path.abspath(model)), Path.cwd()  # noqa: PTH100 (`resolve` would follow links)
    if here in path.parents and here.name:
        return path.relative_to(here).as_posix()
    return f"{path.name}@{digest(os.fsencode(path))[:8]}"
