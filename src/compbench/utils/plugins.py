"""Users' own code, named as `module:attribute`."""

import inspect
import re
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

T = TypeVar("T")


def is_import_path(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name))


def import_object(path: str) -> Any:
    """The module may be installed, or lie in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise CompbenchError(f"cannot import {path}: {error}") from None


def import_subclass(path: str, base: type[T]) -> type[T]:
    found = import_object(path) if is_import_path(path) else None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise CompbenchError(f"{path} must name a subclass of compbench.{base.__name__}, as module:attribute.")
    return found


def code_digest(path: str) -> str:
    """Of the whole module that defines the object, so that a change to a helper beside it counts too."""
    try:
        return digest(inspect.getsource(sys.modules[import_object(path).__module__]))
    except (OSError, TypeError):
        raise CompbenchError(f"{path} has no source file for workers to import. Put it in a module.") from None
