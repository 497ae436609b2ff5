"""Imports of users' own code, which is named by an import path of the form `module:attribute`."""

import inspect
import re
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest


def is_import_path(name: str) -> bool:
    """Return whether a name has the form `module:attribute`."""
    return bool(re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", name))


def import_object(path: str) -> Any:
    """Import `module:attribute`. The module may be installed, or be in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise CompbenchError(f"cannot import {path}: {error}") from None


def import_subclass[T](path: str, base: type[T]) -> type[T]:
    """Import `module:attribute`, and check that it is a subclass of `base`."""
    found = import_object(path) if is_import_path(path) else None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise CompbenchError(f"{path} must name a subclass of compbench.{base.__name__}, as module:attribute.")
    return found


def code_digest(path: str) -> str:
    """Return a hash of the source code of the module that defines an object.

    The whole module is hashed, so that a change to one of its helper functions is noticed too.
    """
    try:
        return digest(inspect.getsource(sys.modules[import_object(path).__module__]))
    except OSError, TypeError:
        raise CompbenchError(f"{path} has no source file for workers to import. Put it in a module.") from None
